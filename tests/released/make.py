"""Made `stored/` from synthetic data, with the code of commit 541fb1d. Never make it again to get a test to pass.

With that commit installed, and from a folder outside any checkout:

    PYTHONPATH=CHECKOUT/tests python -m released.make CHECKOUT_OF_541FB1D

`receipt_pages.json.xz` holds that commit's HTML receipts for records of this workspace, and one for a case with a set.
"""

import json
import lzma
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from released.answers import CLAUSES, QUESTIONS, decide, load, verdicts
from released.slow_function import second_look

import solvi_engine as sv
from solvi_workbench.data import contracts, products, refunds, tickets

STORED = Path(__file__).parent / "stored"


def cases(frame, *labels):
    return json.loads(json.dumps(frame.drop(columns=list(labels)).to_dict("records"), default=str))


def with_customers(frame):
    return frame.assign(customer=[f"C-{number % 20}" for number in range(len(frame))])


def build_table(workspace):
    """Version 2 is relearned from reviews, and is live."""
    facts = [(f"C-{number}", "standing", "blocked" if number == 7 else "good") for number in range(20)]
    workspace.knowledge.tell_many(facts, source="person", by="CRM export")
    blocked = {"when": [{"column": "standing", "op": "eq", "value": "blocked"}], "then": "refuse"}
    system = sv.build(
        "decision",
        with_customers(refunds.examples(1_000)),
        max_error=0.1,
        conditions=[*refunds.CONDITIONS, blocked],
        lookups=[sv.Lookup("customer", "standing")],
        spot_checks=0.2,
        name="table",
        storage=workspace,
    )
    first = decide(system, cases(with_customers(refunds.examples(20, first=4_000)), "decision"))
    system.ask_many(with_customers(refunds.examples(400, first=5_000)).drop(columns="decision"))
    while (result := workspace.relearn("table", by="Lead")).waiting:
        for claim in workspace.reviews.claim("Ann", 1_000):
            workspace.reviews.answer(claim, second_look(claim.input)[0])
    workspace.promote("table", result.version, by="Lead")
    return first


def build_others(workspace):
    sv.build("topic", tickets.examples(500), max_risk=0.05, name="encoded_text", storage=workspace)
    os.environ["SOLVI_ENCODER"] = "off"
    sv.build("topic", tickets.examples(700), max_error=0.1, gate=True, name="text", storage=workspace)
    del os.environ["SOLVI_ENCODER"]
    sv.build("same", products.pairs(120)[:-60], max_risk=0.02, one_counterpart=True, name="pairs", storage=workspace)
    sv.build(
        CLAUSES,
        contracts.contracts(160),
        document="text",
        max_risk=0.03,
        spot_checks=0.5,
        name="clauses",
        storage=workspace,
    )
    sv.build(
        "decision", refunds.examples(2_000), max_error=0.05, slow=second_look, name="second_look", storage=workspace
    )


def new_cases():
    """For each system, a first half to decide in the stored workspace, and a second half to decide on a copy."""
    claims = cases(with_customers(refunds.examples(60, first=9_000)), "decision")
    texts = cases(tickets.examples(40, first=9_000), "topic")
    offers = cases(products.pairs(120)[-60:], "same")
    documents = [{"text": text} for text in contracts.contracts(16, seed=1).text]
    for start in (0, 30):
        claims[start + 1]["amount"] = "a lot"
        claims[start + 2]["reason"] = "a gift"
        claims[start + 3]["days_since_delivery"] = 120
        claims[start + 4]["amount"] = 650
        claims[start + 5]["earlier_refunds"] = 400
    for start in (0, 20):
        texts[start + 1]["message"] = "Где моя посылка?"
        texts[start + 2]["message"] = "What is a good recipe for plum jam?"
    matches = [offer for offer, same in zip(offers, products.pairs(120)[-60:].same, strict=True) if same == "yes"]
    for place, match in zip((14, 29, 31, 59), matches, strict=False):  # A left record gets a second counterpart.
        offers[place] = match | {"right_name": match["right_name"] + " new"}
    return dict(zip(QUESTIONS, [claims, texts, texts, offers, documents, claims], strict=True))


def main(release):
    folder, expected, new = Path(tempfile.mkdtemp(), "workspace"), {}, new_cases()
    with sv.Workspace(folder) as workspace:
        earlier = {"table": build_table(workspace)}
        build_others(workspace)
        for name, some in new.items():
            decisions = [*earlier.get(name, []), *decide(load(workspace, name), some[: len(some) // 2])]
            claims = workspace.reviews.claim("Ann", 2, filter=sv.Filter(system=name))
            assert claims, name
            for claim in claims:
                answer = "not stated" if name == "clauses" else next(d.answer for d in decisions if d.by == "s1")
                workspace.reviews.answer(claim, answer, note="checked")
            question = QUESTIONS[name][0]
            alone = next(decision for decision in decisions if decision[question].by == "s1")
            workspace.outcomes.attach(alone.id, alone[question].answer, by="Bo", sample="other", question=question)
            expected[name] = {"ids": [decision.id for decision in decisions], "stored": verdicts(name, decisions)}
        (STORED / "checkpoint.json").write_text(workspace.checkpoint())
        (STORED / "receipt.json").write_text(workspace.receipt(expected["table"]["ids"][0]))
        key = workspace.public_key()
        assert workspace.verify().ok
        assert workspace.replay().ok
    (STORED / "workspace.db.xz").write_bytes(lzma.compress((folder / "workspace.db").read_bytes()))

    with sv.Workspace(shutil.copytree(folder, folder.with_name("copy"))) as copy:
        for name, some in new.items():
            further = some[len(some) // 2 :]
            expected[name] |= {"cases": further, "further": verdicts(name, decide(load(copy, name), further))}
    shutil.rmtree(folder.parent)
    write("expected.json", {"key": key, "systems": expected})

    pages = sorted([*release.glob("*.md"), *release.glob("docs/*.md")])
    examples = {page.name: re.findall(r"```python\n(.*?)```", page.read_text(), re.S) for page in pages}
    write("examples.json", {name: found for name, found in examples.items() if found})


def write(name, value):
    (STORED / name).write_text(json.dumps(value, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
