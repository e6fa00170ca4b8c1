"""Labels that look wrong: which are listed, and what reviewers' answers do to the next version."""

from collections import Counter

import pandas as pd
import pytest
from money.payments import build, payments, work

import solvi_engine as sv
from solvi_engine.errors import InputError, ReviewConflict

WHO = {"by": "Lead", "why": "asked"}


def sizes(count=1_200, first=0):
    """Synthetic."""
    numbers = range(first, first + count)
    frame = pd.DataFrame({"risk": [n % 50 for n in numbers], "payer": [f"P-{n:05}" for n in numbers]})
    return frame.assign(verdict=frame["risk"].map(lambda risk: "fraud" if risk > 25 else "fine"))


def with_slips():
    frame = sizes()
    slips = frame.index % 61 == 60
    frame.loc[slips, "verdict"] = frame.loc[slips, "verdict"].map({"fine": "fraud", "fraud": "fine"})
    return frame


def truth(claim):
    return "fraud" if claim.input["risk"] > 25 else "fine"


def labels(workspace, numbers, version=None):
    return [row.label for row in workspace.built("payments", version).examples(numbers).rows]


def test_a_rare_class_is_not_listed_for_being_rare():
    system = build(None, payments(6_000, 3), max_error=0.05)
    use, listed = system.model.use, Counter(each.label for each in system.report.suspects)
    frauds = (use.labels[use.held_out] == system.model.task.classes.index("fraud")).sum()
    assert listed["fine"] >= listed["fraud"] and 0 < listed["fraud"] <= 0.03 * frauds + 1


def test_answers_correct_the_next_version_until_they_are_taken_back(workspace):
    build(workspace, with_slips(), max_error=0.1)
    doubts, found = workspace.doubts, workspace.doubts.of("payments")
    assert len(found) >= 4 and {each.number % 61 for each in found} == {0}
    with pytest.raises(InputError, match="Not among the labels"):
        doubts.send("payments", [found[0].number, 1], by="Lead")
    assert doubts.send("payments", [found[0].number], by="Lead") == 1
    assert [doubts.send("payments", by="Lead") for _ in range(2)] == [len(found) - 1, 0]
    assert workspace.reviews.answer_all("Ann", sv.Filter(), "fine") == []
    assert workspace.reviews.other_queues() == []

    (claim, _), (review, _) = work(workspace, 2, truth)
    assert (claim.verdict.cause, claim.verdict.candidates, set(claim.input)) == ("doubted", (), {"risk", "payer"})
    work(workspace, 1, lambda claim: found[2].label)
    assert [each.state for each in doubts.of("payments")[:4]] == ["corrected", "corrected", "confirmed", "waiting"]
    assert doubts.unlearned("payments") == 2
    assert workspace.status("payments").cost._asdict().items() >= {("doubted", 3), ("for_relearning", 0)}

    one, before = [found[0].number], [found[0].label]
    change = workspace.prepare("payments", corrections=True)
    assert list(map(str, change.differences)) == ["Examples: as they are → with 2 labels changed"]
    change.apply(by="Lead")
    assert labels(workspace, one) == [truth(claim)] != before == labels(workspace, one, 1)
    assert doubts.unlearned("payments") == 0 and not workspace.prepare("payments", corrections=True).differences

    # The same rows in a file that has gained a line at the top, under the system's new name and back.
    workspace.rename("payments", "p", by="Lead")
    workspace.rename("p", "payments", by="Lead")
    rebuilt = build(workspace, pd.concat([sizes(1, 5_000), with_slips()]))
    assert labels(workspace, [one[0] + 1]) == [truth(claim)]
    assert "Reviewers corrected 2 labels that looked wrong." in rebuilt.explain()

    workspace.reviews.undo(review, reviewer="Ann")
    assert doubts.unlearned("payments") == 1
    workspace.prepare("payments", corrections=True).apply(by="Lead")
    assert labels(workspace, [one[0] + 1]) == before
    assert workspace.verify().ok


def test_relearning_has_the_corrections_and_a_reviewed_label_is_reopened(workspace):
    system = build(workspace, with_slips(), max_error=0.1, spot_checks=1)
    first = workspace.doubts.of("payments")[0]
    workspace.doubts.send("payments", [first.number], by="Lead")
    system.ask_many(sizes(600, 2_000))

    def careless(claim):
        slips = int(claim.input["payer"][2:]) % 43 == 0 and claim.verdict.cause != "doubted"
        return {"fine": "fraud", "fraud": "fine"}[truth(claim)] if slips else truth(claim)

    work(workspace, 1_000, careless)
    workspace.promote("payments", workspace.relearn("payments").version)
    assert labels(workspace, [first.number]) == [first.likelier]
    reviewed = next(each for each in workspace.doubts.of("payments") if each.number > 1_200)
    assert [workspace.doubts.send("payments", [reviewed.number], by="Lead") for _ in range(2)] == [1, 0]
    (claim,) = workspace.reviews.claim("Bob")
    assert (claim.decision_id, claim.verdict.cause) == (reviewed.item, "reopened")
    workspace.reviews.answer(claim, truth(claim))
    now = next(each for each in workspace.doubts.of("payments") if each.number == reviewed.number)
    assert (now.state, now.answer, now.reviewer) == ("corrected", reviewed.likelier, "Bob")


def test_an_erased_example_leaves_the_queue_with_its_answers(workspace):
    build(workspace, with_slips(), max_error=0.1)
    sent = workspace.doubts.send("payments", by="Lead")
    answered, waiting, last = workspace.reviews.claim("Ann", 3)
    review = workspace.reviews.answer(answered, truth(answered), note="as on her last payment")
    for claim in (answered, waiting):
        assert claim.decision_id in workspace.erase_value(claim.input["payer"], **WHO).records
    assert workspace.records.get(review).body is None
    assert len(workspace.reviews.peek(limit=100)) == len(workspace.doubts.of("payments")) == sent - 2
    assert workspace.doubts.unlearned("payments") == 0 and workspace.verify().ok
    workspace.archive("payments", by="Lead")
    assert workspace.reviews.backlog().waiting == 0 and workspace.reviews.other_queues() == []
    with pytest.raises(ReviewConflict, match="archived"):
        workspace.reviews.answer(last, "fine")
