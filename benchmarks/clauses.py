"""CUAD (The Atticus Project): 41 kinds of clause in 100 held-out contracts, at max_risk 0.03 and with no LLM."""

import gzip
import json
import random
import time
from collections import Counter
from pathlib import Path
from typing import Any

import solvi_engine as sv
from benchmarks.common import options, table

HELD_OUT = 100
Contract = tuple[str, dict[str, list[tuple[int, int]]]]


def read_contracts(folder: Path) -> list[Contract]:
    """In a fixed random order."""

    def lines(name: str) -> list[Any]:
        with gzip.open(folder / "cuad" / name) as file:
            return list(map(json.loads, file))

    contracts: dict[str, Contract] = {row["contract_id"]: (row["text"], {}) for row in lines("contracts.jsonl.gz")}
    for row in lines("labels.jsonl.gz"):
        contracts[row["contract_id"]][1][row["category"]] = [(span["start"], span["end"]) for span in row["spans"]]
    ids = sorted(contracts)
    random.Random(0).shuffle(ids)
    return [contracts[id] for id in ids]


def is_right(answer: sv.Answer, verdict: sv.Verdict, text: str, marks: list[tuple[int, int]]) -> bool:
    """A field has the first label's value. A passage overlaps labels, and is at most ten times as long as those."""
    assert verdict.quote
    start, end = verdict.quote.start, verdict.quote.end
    if answer.kind == "field":
        return bool(marks) and answer.agrees(verdict.answer, text[slice(*marks[0])])
    return end - start <= 10 * sum(last - first for first, last in marks if first < end and start < last)


def judge(system: sv.System, contracts: list[Contract]) -> Counter[str]:
    counts: Counter[str] = Counter()
    decisions = system.ask_many({"text": text} for text, _ in contracts)
    answers = {question.name: question.answer for question in system.questions}
    for decision, (text, gold) in zip(decisions, contracts, strict=True):
        for kind, verdict in decision.verdicts.items():
            counts.update(questions=1, stated=int(bool(gold[kind])), alone=int(verdict.by != "human"))
            if verdict.by == "human":
                continue
            if quote := verdict.quote:
                right = is_right(answers[kind], verdict, text, gold[kind])
                literal = text[quote.start : quote.end] == quote.text
                counts.update(quotes=1, found=int(right), literal=int(literal), characters=len(quote.text))
            else:
                counts.update(missed=int(bool(gold[kind])))
    return counts


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--develop", action="store_true", help="leave the held-out contracts unread; use the next 100")
    parser.add_argument("--seeds", type=int, default=3)
    chosen = parser.parse_args()
    contracts = read_contracts(chosen.data)[HELD_OUT * chosen.develop :]
    new, past, rows = contracts[:HELD_OUT], contracts[HELD_OUT:], []
    for seed in range(chosen.seeds):
        start = time.process_time()
        system = sv.build(list(past[0][1]), past, document="text", max_risk=0.03, seed=seed)
        seconds = time.process_time() - start
        n = judge(system, new)
        false_claims = n["quotes"] - n["found"]
        rows.append(
            [
                seed,
                f"{n['alone'] / n['questions']:.1%}",
                f"{(false_claims + n['missed']) / n['questions']:.2%}",
                f"{n['found']} of {n['stated']}",
                false_claims,
                n["missed"],
                f"{n['literal']} of {n['quotes']}",
                n["characters"] // max(n["quotes"], 1),
                f"{seconds:.0f}",
            ]
        )
    header = [
        "Seed",
        "Alone",
        "Risk",
        "Clauses found",
        "False claims",
        "Missed",
        "Literal",
        "Mean quote",
        "CPU seconds",
    ]
    table(header, rows)


if __name__ == "__main__":
    main()
