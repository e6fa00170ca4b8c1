import shutil

import pytest

import solvi_engine as sv
from solvi_engine.systems.changes import what_changed
from solvi_workbench.data import refunds, tickets


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    with sv.Workspace(folder) as workspace:
        sv.build("decision", refunds.examples(3_000), max_error=0.05, name="refunds", storage=workspace)
        sv.build("topic", tickets.examples(1_200), max_error=0.05, name="tickets", storage=workspace)
    return folder


@pytest.fixture
def workspace(template, copy_workspace):
    with copy_workspace(template) as opened:
        yield opened


def requests(count, first=10_000, cents=False):
    cases = [refunds.request(number)[0] for number in range(first, first + count)]
    return [case | {"amount": case["amount"] / 100} for case in cases] if cents else cases


def refund_of(case):
    return refunds.request(int(case["request_id"][2:]))[1]


def messages(count, first):
    return [tickets.ticket(number)[0] for number in range(first, first + count)]


def answer_all(workspace, truth, **chosen):
    for claim in workspace.reviews.claim("Ann", 10_000, filter=sv.Filter(**chosen)):
        workspace.reviews.answer(claim, truth(claim.input), new_label=True)


def topic_of(case):
    return tickets.true_topic(case["ticket_id"])


def test_a_long_unchanged_stream_raises_no_flag():
    system = sv.build("decision", refunds.examples(1_000), max_error=0.1)
    assert not any(system.ask(case).drift for case in requests(10_000))


def test_a_batch_is_judged_as_a_set(workspace):
    system = workspace.system("refunds")
    assert not system.ask_many(sorted(requests(2_000), key=lambda case: case["amount"]))[0].drift
    assert not workspace.system("tickets").ask_many(sorted(messages(400, 10_000), key=topic_of))[0].drift
    assert workspace.replay().ok


def test_a_change_of_unit_stops_the_system_until_a_person_acts(workspace):
    system = workspace.system("refunds")
    assert not any(system.preview(case).drift for case in requests(100, cents=True))
    decisions = [system.ask(case) for case in requests(100, cents=True)]
    assert not decisions[0].drift
    assert (decisions[-1].drift, decisions[-1].by) == (True, "human")
    assert "amount" in decisions[-1].why
    (change,), _ = what_changed(workspace, workspace.status("refunds"))
    assert change.column == "amount"
    with sv.Workspace(workspace.folder) as restarted:
        again = restarted.system("refunds")
        assert {decision.by for decision in again.ask_many(requests(500))} == {"human"}
        with pytest.raises(sv.SolviError, match="Relearn first"):
            again.revise(max_error=0.2)
        again.resume(by="Ann", why="the export is back in euros")
    assert "s1" in {decision.by for decision in system.ask_many(requests(50))}
    assert workspace.replay().ok


def test_processes_that_take_turns_share_one_monitor(workspace, template, tmp_path):
    cases = requests(300) + requests(80, cents=True)
    with sv.Workspace(workspace.folder) as other, sv.Workspace(shutil.copytree(template, tmp_path / "solo")) as solo:
        systems = [workspace.system("refunds"), other.system("refunds")]
        shared = [systems[turn % 3 == 0].ask(case) for turn, case in enumerate(cases)]
        single = list(map(solo.system("refunds").ask, cases))
    assert [(d.drift, d.verdicts) for d in shared] == [(d.drift, d.verdicts) for d in single]
    assert shared[-1].drift
    assert workspace.replay().ok


def test_the_gate_tightens_for_new_topics_names_them_and_relaxes(workspace):
    system = workspace.system("tickets")
    calm = system.mode().threshold
    shifted = [system.ask(case) for case in messages(300, tickets.NEW_FROM)]
    alone = [d for d in shifted if d.by == "s1"]
    assert (shifted[-1].drift, workspace.status("tickets").health) == (True, "tightened")
    assert system.mode().threshold > calm
    assert len(alone) > 60
    assert sum(d.answer != topic_of(d.input) for d in alone) <= 0.05 * len(alone)
    _, groups = what_changed(workspace, workspace.status("tickets"))
    assert {"gift", "points"} <= {word for group in groups for word in group.words}
    assert not [system.ask(case) for case in messages(300, 10_000)][-1].drift
    assert system.mode().unfamiliar < 0.05
    assert workspace.replay().ok


def test_spot_checks_are_blind_recorded_and_measured(workspace):
    decisions = workspace.system("refunds").ask_many(requests(3_000))
    drawn = [d for d in decisions if d["decision"].spot_check]
    assert 0.02 < len(drawn) / sum(d.by == "s1" for d in decisions) < 0.04
    assert {(d.by, d["decision"].spot_check) for d in drawn} == {("s1", 0.03)}
    spot_checks = sv.Filter(cause="spot_check")
    assert workspace.reviews.answer_all("Ann", spot_checks, "refund") == []
    (claim,) = workspace.reviews.peek(spot_checks, 1)
    assert (claim.verdict.answer, claim.verdict.candidates, claim.verdict.trust) == (None, (), None)
    answer_all(workspace, refund_of, cause="spot_check")
    status = workspace.status("refunds")
    assert (status.checked.count, status.checked.wrong) == (
        len(drawn),
        sum(d.answer != refund_of(d.input) for d in drawn),
    )
    assert status.health == "holding"


def test_a_spot_check_hides_the_labels_that_were_left_in_the_file(workspace):
    workspace.system("refunds").ask_many([case | {"Decision": refund_of(case)} for case in requests(400)])
    hidden = {(claim.verdict.cause == "spot_check", claim.hidden) for claim in workspace.reviews.claim("Ann", 400)}
    assert hidden == {(True, ("Decision",)), (False, ())}


def test_labels_that_change_unseen_are_caught_by_spot_checks(workspace):
    system = workspace.system("refunds")
    system.ask_many(requests(3_000))
    answer_all(workspace, refund_of, cause="spot_check")
    system.ask_many(requests(1_500, 20_000))
    answer_all(workspace, lambda case: "refuse", cause="spot_check")
    decision = system.ask(requests(1)[0])
    assert (decision.by, decision.drift, workspace.status("refunds").health) == ("human", True, "stopped")
    assert "promise is broken" in decision.why
    with pytest.raises(sv.SolviError, match="Only further reviews"):
        system.resume(by="Ann", why="hope")
    assert workspace.replay().ok


def test_outcomes_count_only_as_a_random_or_complete_sample(workspace):
    alone = [d for d in workspace.system("refunds").ask_many(requests(800)) if d.by == "s1"]
    complaints = [(d.id, refund_of(d.input)) for d in alone if d.answer != refund_of(d.input)]
    workspace.outcomes.attach_many(complaints, by="support")
    assert workspace.status("refunds").checked.count == 0
    with pytest.raises(sv.SolviError, match="Outcome 2"):
        workspace.outcomes.attach_many([(alone[0].id, "refund"), ("9-0", "refund")], by="books", sample="complete")
    workspace.outcomes.attach_many([(d.id, refund_of(d.input)) for d in alone], by="books", sample="complete")
    checked = workspace.status("refunds").checked
    assert (checked.count, checked.wrong) == (len(alone), len(complaints))


def test_relearning_follows_a_renamed_label(workspace):
    old = workspace.system("tickets")
    former = old.questions[0].answer.options[0]
    forced = sv.Condition((sv.Clause("message", "contains", "zzz"),), former)
    old.revise(conditions=[forced]).ask_many(messages(200, 5_000))
    workspace.relearn("tickets")
    answer_all(workspace, topic_of)
    answer_all(workspace, topic_of, drawn=True)
    workspace.teamwork.rename("tickets", former, "Renamed", by="Ann")
    new = workspace.relearn("tickets").system
    assert "Renamed" in new.questions[0].answer.options and former not in new.questions[0].answer.options
    assert new.ask({"message": "zzz"}).answer == "Renamed"


def test_relearning_recovers_the_share_and_can_be_rolled_back(workspace):
    old = workspace.system("tickets")
    with pytest.raises(sv.SolviError, match="needs 150 decisions"):
        workspace.relearn("tickets")
    old.ask_many(messages(600, tickets.NEW_FROM))
    answer_all(workspace, topic_of)
    waiting = workspace.relearn("tickets")
    assert (waiting.version, waiting.waiting) == (None, waiting.asked)
    assert workspace.status("tickets").next_action[0] == "label"
    assert workspace.relearn("tickets") == waiting
    answer_all(workspace, topic_of, drawn=True)

    assert workspace.relearn("tickets").version == workspace.relearn("tickets").version == 2
    assert workspace.versions.find("tickets").number == 1
    comparison = workspace.compare("tickets", 2)
    assert comparison.new_share > comparison.old_share + 0.2
    assert any(change.new.answer == "Gift card" for change in comparison.now_alone)

    workspace.promote("tickets", 2, by="Ann")
    fresh = workspace.system("tickets").ask_many(messages(500, tickets.NEW_FROM + 10_000))
    alone = [d for d in fresh if d.by == "s1"]
    assert not fresh[0].drift
    assert len(alone) > 350
    assert sum(d.answer != topic_of(d.input) for d in alone) <= 0.05 * len(alone)
    workspace.promote("tickets", 1)
    assert workspace.system("tickets").ask({"message": "Does my gift card expire?"}).by == "human"
    assert (workspace.replay().ok, workspace.verify().ok) == (True, True)


def test_the_measured_error_follows_each_kind_of_label_as_a_fresh_reading_does(workspace, workspace_location):
    options = {"max_error": 0.2, "name": "refunds", "storage": workspace, "spot_checks": 0.1}
    system = sv.build("decision", refunds.examples(1_000), **options)
    decisions = system.ask_many(refunds.examples(4_500, first=5_000))  # more than one span
    alone = [one for one in decisions if one.by == "s1" and not one["decision"].spot_check]
    wrong = [(one.id, {"refund": "refuse", "refuse": "refund"}[one.answer]) for one in (alone[0], alone[-1])]

    def measured():
        checked = workspace.status("refunds").checked
        with sv.Workspace(workspace_location) as fresh:
            assert checked == fresh.status("refunds").checked
        return checked.count, checked.wrong

    assert measured() == (0, 0)
    workspace.outcomes.attach_many(wrong, by="CRM", sample="random")
    assert measured() == (2, 2)
    workspace.outcomes.attach(alone[-1].id, alone[-1].answer, by="CRM", sample="random")
    assert measured() == (2, 1)
    (claim,) = workspace.reviews.claim("Ann", filter=sv.Filter(cause="spot_check"))
    review = workspace.reviews.answer(claim, "refund")
    assert measured()[0] == 3
    workspace.reviews.undo(review, reviewer="Ann")
    assert measured() == (2, 1)
    workspace.reviews.answer(claim, "refund")
    assert measured()[0] == 3
    workspace.teamwork.reopen(claim.decision_id, by="Lead", why="a doubt")
    assert measured() == (2, 1)
    workspace.erase(alone[0].id, by="Ann", why="Asked")
    assert measured() == (1, 0)
