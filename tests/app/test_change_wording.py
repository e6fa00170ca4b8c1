"""What the pages say about versions, without a browser."""

from dataclasses import replace

from refunding import build, cases, relearned

from solvi_engine.public import Event, Terms, TimelineStep, differences, events_of, timeline
from solvi_workbench.presentation import wording
from solvi_workbench.ui import figures


def test_a_slow_path_goes_by_its_name_and_a_hidden_difference_is_still_told():
    def told(old, new):
        return [str(each) for each in differences(Terms((), (), None, slow=old), Terms((), (), None, slow=new))]

    first, second = (f"openai small (verbalized) {digit * 16}" for digit in "ab")
    assert told(None, first) == ["System 2: none → small (openai)"]
    assert told(first, second) == ["System 2: small (openai) → small (openai) (set up differently)"]
    assert told("function 12ab", "our own") == ["System 2: a Python function → our own"]


def test_a_new_version_has_its_author_in_history_and_no_share_of_other_versions(workspace):
    build(workspace).ask_many(cases(100))
    workspace.prepare("refunds", max_error=0.2).apply(by="Ann")
    first, second = events_of(workspace, "refunds")
    assert (first.changed, second.by, [each.term for each in second.changed]) == ((), "Ann", ["promise"])
    assert wording.alone_lately(workspace.status("refunds"), timeline(workspace, "refunds")) == "–"


def test_a_backlog_decided_again_does_not_pass_for_the_real_share(workspace):
    build(workspace).ask_many(cases(100))
    workspace.prepare("refunds", max_error=0.2).apply()
    answered, status = workspace.redecide("refunds").answered, workspace.status("refunds")
    assert answered > status.decided == 0 and "not known yet" in wording.share_in_use(status)
    assert wording.alone_lately(status, timeline(workspace, "refunds")) == "–"
    workspace.system("refunds").ask_many(cases(20, first=6_000))
    assert "Of its 20 answers" in wording.share_in_use(workspace.status("refunds"))
    assert sum(step.decided for step in timeline(workspace, "refunds")) == 120
    workspace.withdraw(workspace.records.batches()[1].id, by="Ann", why="too early")
    assert sum(workspace.records.routes("refunds").values()) == 120 and workspace.verify().ok


def test_no_share_is_given_of_no_cases(workspace):
    build(workspace)
    comparison = workspace.compare("refunds", relearned(workspace))
    assert "No recent case is left" in wording.compared(replace(comparison, unseen=0))[1]


def test_the_labels_of_events_do_not_cover_each_other():
    steps = [TimelineStep(str(last), last, 10, 5, False) for last in range(10, 100, 10)]
    events = [Event("", f"version {seq} live", seq, None, False) for seq in (1, 11, 12, 21, 31, 41, 51)]
    labels = [each for each in figures.share_alone(steps, events, 0.8).layout.annotations if "live" in each.text]
    assert len({label.y for label in labels}) == len(labels) == 5
