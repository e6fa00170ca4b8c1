"""What the pages say about versions, without a browser."""

from dataclasses import replace

from refunding import build, cases, relearned

from solvi_engine.public import LEARNED, Event, Terms, TimelineStep, differences, events_of, timeline
from solvi_workbench.presentation import watching, wording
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
    assert "This version's real share answered alone is not known yet" in wording.share_in_use(
        workspace.status("refunds")
    )


def test_a_backlog_decided_again_does_not_pass_for_the_real_share(workspace):
    build(workspace).ask_many(cases(100))
    workspace.prepare("refunds", max_error=0.2).apply()
    answered, status = workspace.redecide("refunds").answered, workspace.status("refunds")
    assert answered > status.decided == 0 and "not known yet" in wording.share_in_use(status)
    assert watching.alone_lately(timeline(workspace, "refunds"))[1] == "of the last 100 answers"
    workspace.system("refunds").ask_many(cases(20, first=6_000))
    assert "Of this version's 20 answers" in wording.share_in_use(workspace.status("refunds"))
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


def test_hundreds_of_learned_versions_hide_neither_a_stop_nor_a_persons_change():
    events = [Event("", f"version {n} live", n, LEARNED, False, version=n) for n in range(1, 401)]
    events[100], events[200] = Event("", "stopped", 101, "Why"), events[200]._replace(by="Ann", why="rolled back")
    assert [each.event for each in watching.history(events)] == [
        "100 versions live in turn, from 1 to 100",
        "stopped",
        "99 versions live in turn, from 102 to 200",
        "version 201 live",
        "199 versions live in turn, from 202 to 400",
    ]
    steps = [TimelineStep(str(last), last, 10, 5, False) for last in range(10, 410, 10)]
    figure = figures.share_alone(steps, events, None)
    assert [label.text for label in figure.layout.annotations] == ["version 201 live"]
    assert [len(markers.x) for markers in figure.data[1:]] == [1, 40]
