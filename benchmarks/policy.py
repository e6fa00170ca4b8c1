"""Policy to rules: what becomes of faulty drafts, and how a small local model drafts.

The cases are synthetic, and the faithful rules model-labelled. Each fault is put into every faithful rule that it fits.
"""

import operator
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from statistics import median
from threading import Thread
from typing import Any, NamedTuple

import pandas as pd

import solvi_engine as sv
from benchmarks.common import options, table
from solvi_engine.public import PolicyRule
from solvi_workbench.data import refunds

ROOT = Path(__file__).parent.parent
sys.path.append(str(ROOT / "tests"))
bookings, drafters, mock_llm = map(import_module, ("policy.bookings", "policy.drafters", "layer.mock_llm"))

Draft = dict[str, Any]
OPPOSITE = {"gt": "lte", "lte": "gt", "eq": "neq", "in": "not_in"}
OTHER_SIDE = {"gt": "gte", "lte": "lt"}
TESTS: dict[str, Callable[[Any, Any], Any]] = {
    **{"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le},
    **{"eq": operator.eq, "neq": operator.ne, "in": pd.Series.isin, "not_in": lambda cells, some: ~cells.isin(some)},
}


class Subject(NamedTuple):
    name: str
    text: str
    examples: pd.DataFrame
    faithful: dict[str, list[Draft]]  # by some words of their sentence


def changed(draft: Draft, field: str, change: Callable[[Any], Any]) -> list[Draft]:
    """One draft for each clause whose `field` the `change` applies to. Where it does not, it gives None."""
    when = draft["when"]
    return [
        draft | {"when": [*when[:at], clause | {field: new}, *when[at + 1 :]]}
        for at, clause in enumerate(when)
        if (new := change(clause[field])) is not None
    ]


def faults(draft: Draft, sentence: str, answers: list[str]) -> dict[str, list[Draft]]:
    when, words = draft["when"], sentence.split()
    return {
        "A number invented": [
            *changed(draft, "value", lambda value: value + 1 if isinstance(value, int) else None),
            *changed(draft, "value", lambda value: 10 * value + 10 if isinstance(value, int) else None),
        ],
        "The sentence cut or reworded": [
            draft | {"sentence": " ".join(quote)} for quote in (words[2:], words[:-2], ["Usually", *words])
        ],
        "Another answer": [draft | {"then": answer} for answer in answers if answer != draft["then"]],
        "A test inverted": changed(draft, "op", OPPOSITE.get),
        "A test left out, so that it overlaps": [
            draft | {"when": when[:at] + when[at + 1 :]} for at in range(len(when)) if len(when) > 1
        ],
        "The limit on the wrong side": changed(draft, "op", OTHER_SIDE.get),
        "None": [draft],
    }


def contradicted(rule: sv.Condition, examples: pd.DataFrame) -> int:
    """Counted with pandas, apart from the engine."""
    matching = examples
    for clause in rule.when:
        matching = matching[TESTS[clause.op](matching[clause.column], clause.value)]
    return 0 if rule.then is None else int((matching["decision"] != rule.then).sum())


@contextmanager
def policy_of(subject: Subject) -> Iterator[sv.WrittenPolicy]:
    with tempfile.TemporaryDirectory() as folder, sv.Workspace(folder) as workspace:
        sv.build("decision", subject.examples, max_error=0.1, name=subject.name, storage=workspace)
        (policy := workspace.policy(subject.name)).prepare_edition(subject.text).apply()
        yield policy


def is_flagged(rule: PolicyRule) -> bool:
    """A disagreement with other drafts does not count, so each is judged as if it were the only one."""
    return bool(rule.trial and {concern.kind for concern in rule.trial.concerns} - {"disagrees"})


def scripted(subjects: list[Subject]) -> None:
    counts, shares, passed = dict[str, Counter[str]](), dict[str, list[float]](), []
    for subject in subjects:
        with policy_of(subject) as policy, mock_llm.MockLLM() as server:
            answers, drafts = sorted(set(subject.examples["decision"])), dict[str, dict[str, list[Draft]]]()
            for words, some in subject.faithful.items():
                (sentence,) = (each.text for each in policy.sentences() if words in each.text)
                for fault, made in (each for draft in some for each in faults(draft, sentence, answers).items()):
                    known = drafts.setdefault(fault, {}).setdefault(words, [])
                    known += [each for each in made if each not in known]
            for fault, script in drafts.items():
                server.usual = drafters.scripted(script)
                policy.draft(sv.LLM("scripted", base_url=server.url), again=True)
                rules = [rule for rule in policy.rules() if rule.trial]
                count = counts.setdefault(fault, Counter())
                count.update(drafts=sum(map(len, script.values())), stored=len(rules))
                for rule in rules:
                    assert rule.trial
                    against = contradicted(rule.condition, subject.examples)
                    assert against == rule.trial.contradicts, rule
                    count.update(["flagged" if is_flagged(rule) else "missed" if against else "uncontradicted"])
                    shares.setdefault(fault, []).extend([against / (against + rule.trial.agrees)] if against else [])
                    passed += [f"{fault}: if {rule.condition}, {rule.condition.then}"] * (not is_flagged(rule))
                    policy.reject(rule.number)
    header = ["Fault", "Drafts", "Refused", "Flagged", "Unflagged", "Of those, contradicted by an example"]
    rows = [
        [
            *(fault, n["drafts"], n["drafts"] - n["stored"], n["flagged"], n["missed"] + n["uncontradicted"]),
            *(n["missed"], f"{median(shares[fault]):.0%}" if shares.get(fault) else "–"),
        ]
        for fault, n in counts.items()
    ]
    table([*header, "Median share of answers contradicted, where any is"], rows)
    print("Unflagged:", *passed, sep="\n  ", end="\n\n")


@contextmanager
def llama(folder: Path) -> Iterator[sv.LLM]:
    subprocess.run([sys.executable, ROOT / "scripts/install-llama", folder], check=True)
    settings = "--host 127.0.0.1 --port 0 -c 2048 -t 1 -np 1 --cache-ram 0 --offline --no-ui --seed 1"
    command = [str(folder / "llama-server"), "-m", str(folder / "model.gguf"), *settings.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            assert server.stdout
            address = next(found[1] for line in server.stdout if (found := re.search(r"listening on (http\S+)", line)))
            Thread(target=server.stdout.read, daemon=True).start()  # or its log would fill the pipe
            yield sv.LLM("local", base_url=f"{address}/v1", timeout=600)
        finally:
            server.kill()


def real(subjects: list[Subject], model: sv.LLM) -> None:
    rows = []
    for subject in subjects:
        with policy_of(subject) as policy:
            drafted, rules = policy.draft(model), policy.rules()
            wanted = [(words, draft) for words, some in subject.faithful.items() for draft in some]
            found = sum(any(is_same(rule.condition, *each) for rule in rules) for each in wanted)
            blocked = sum(bool(rule.trial and rule.trial.blocked) for rule in rules)
            flagged = sum(map(is_flagged, rules))
            counts = (drafted.sentences, drafted.refused, blocked, flagged - blocked, len(rules) - flagged)
            rows.append([subject.name, *counts, f"{found} of {len(wanted)}"])
            for rule in rules:
                kinds = [concern.kind for concern in rule.trial.concerns] if rule.trial else []
                print(f"Sentence {rule.sentence}: if {rule.condition}, {rule.condition.then} {kinds}")
            print(
                *(f"Sentence {each.sentence.number}: {each.refused}" for each in policy.refusals()),
                sep="\n",
                flush=True,
            )
    table(
        ["Policy", "Sentences", "Refusals", "Cannot be accepted", "Flagged", "Unflagged", "Faithful rules found"], rows
    )


def is_same(rule: sv.Condition, words: str, draft: Draft) -> bool:
    wanted = {(c["column"], c["op"], tuple(v) if isinstance(v := c["value"], list) else v) for c in draft["when"]}
    tests = {(clause.column, clause.op, clause.value) for clause in rule.when}
    return words in (rule.sentence or "") and (rule.then, tests) == (draft["then"], wanted)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--llama", type=Path, help="draft with the model that scripts/install-llama puts there")
    parser.add_argument("--only", choices=["refunds", "airline"])
    parser.add_argument("--section", help='of the airline policy, such as "Cancel flight"; by default, all of it')
    arguments = parser.parse_args()
    airline = (arguments.data / "tau_bench/airline_policy.md").read_text()
    if arguments.section:
        (airline,) = (part for part in re.split("(?m)^(?=## )", airline) if part.startswith(f"## {arguments.section}"))
    faithful = {words: some for words, some in bookings.RULES.items() if words in airline}
    subjects = [
        Subject("refunds", refunds.POLICY, refunds.examples(2_000), drafters.FAITHFUL),
        Subject("airline", airline, bookings.examples(2_000), faithful),
    ]
    subjects = [each for each in subjects if arguments.only in (None, each.name)]
    if not arguments.llama:
        return scripted(subjects)
    with llama(arguments.llama.absolute()) as model:
        return real(subjects, model)


if __name__ == "__main__":
    main()
