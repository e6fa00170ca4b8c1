"""The demo's story: new topics arrive, and the ticket system copes. Every sentence is worked out from the ledger."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import solvi_engine as sv
from solvi_engine.public import Progress, Status, StoredDecision, counted, events_of, listed, part_of, seq_of
from solvi_workbench.data import tickets
from solvi_workbench.presentation import watching, wording
from solvi_workbench.showcase.demo import TICKETS, arrive, review, topic_of

WAVE, LATER = 600, 300  # tickets: before anybody reviews, and in each later scene
_QUESTION = "topic"


class Scene(NamedTuple):
    title: str
    button: str
    run: Callable[[sv.Workspace, Progress], str]


def _new_topics(workspace: sv.Workspace, progress: Progress) -> str:
    arrive(workspace, tickets.NEW_FROM, WAVE, progress)
    return f"{WAVE} more tickets came in."


def _answer(workspace: sv.Workspace, progress: Progress) -> str:
    progress("Reviewers are answering", 0.0)
    answered = review(workspace, TICKETS, topic_of)
    workspace.maintain(progress=part_of(progress, 0.1, 0.9))
    while workspace.status(TICKETS).learning:  # The server has come first.
        progress("It is learning from their answers", 0.9)
        time.sleep(0.2)
    workspace.maintain()  # Whoever learned it may not have put it live yet.
    return f"The simulated reviewers answered {counted(answered, 'case')}."


def _go_on(workspace: sv.Workspace, progress: Progress) -> str:
    arrive(workspace, tickets.NEW_FROM, LATER, part_of(progress, 0, 0.7))
    return f"{LATER} more tickets came in. {_answer(workspace, part_of(progress, 0.7, 1))}"


SCENES = (
    Scene("New topics arrive", "Let the new tickets in", _new_topics),
    Scene("Does it notice?", "Let the reviewers answer", _answer),
    Scene("Does it learn?", "Let more tickets in", _go_on),
    Scene("Does it recover?", "Let more tickets in", _go_on),
)


def is_about(workspace: sv.Workspace, name: str) -> bool:
    return name == TICKETS and [column.name for column in workspace.built(name).columns] == ["ticket_id", "message"]


def told(workspace: sv.Workspace, status: Status) -> tuple[int, str]:
    """The index of the current scene, and what has happened. It survives a restart and manual steps."""
    before, since = _tickets(workspace)
    wave, later = since[:WAVE], since[WAVE:][-LATER:]
    usual = f"{_share(before):.0%}"
    if not wave:
        return 0, (
            f"So far it has answered {usual} of {counted(len(before), 'ticket')} alone. Now the shop launches gift "
            "cards, loyalty points and an assembly service, and nobody tells the system."
        )
    events = [event for event in events_of(workspace, TICKETS) if event.since > seq_of(before[-1].id)] if before else []
    if later:
        new = [each for each in later if topic_of(each.trace.input) not in tickets.TOPICS]
        return 3, (
            f"Of the last {counted(len(later), 'ticket')} it answered {_share(later):.0%} alone, against "
            f"{_share(wave):.0%} when the new topics came and {usual} before. Of the {len(new):,} on new topics, it "
            f"answered {len(_alone(new)):,} alone. {_truth(later)} {wording.flag(status)}"
        ).strip()
    if waiting := sum(each.final[_QUESTION].waiting for each in wave):
        noticed = any(event.event in ("flag raised", "stopped") for event in events)
        return 1, (
            f"{'It noticed that the tickets had changed' if noticed else 'It raised no flag'}, and answered "
            f"{_share(wave):.0%} of the {len(wave):,} alone, against {usual} before. {_truth(wave)} "
            f"Waiting for a person: {waiting:,} of them."
        )
    finals = [final for each in wave if (final := each.final[_QUESTION]).reviewer]
    named = sorted({str(final.answer) for final in finals} - set(tickets.TOPICS))
    if learned := [event for event in events if watching.is_learned(event)]:
        then = f"From their answers the system learned version {learned[-1].version}, which went live by itself."
    elif status.candidate:
        then = f"Version {status.candidate.number} was made from their answers. It waits below to be promoted."
    else:
        then = "No version has gone live by itself."
    return 2, f"The reviewers answered {len(finals):,} of the tickets. New topics: {listed(named) or 'none'}. {then}"


def _tickets(workspace: sv.Workspace) -> tuple[list[StoredDecision], list[StoredDecision]]:
    """The first decision on each of the story's tickets, oldest first: before the new topics came, and since."""
    first: dict[int, StoredDecision] = {}
    for decision in workspace.records.latest(TICKETS, workspace.records.count()):
        if _QUESTION in decision.final and topic_of(decision.trace.input):
            first.setdefault(int(str(decision.trace.input["ticket_id"]).removeprefix("T-")), decision)
    before = [decision for number, decision in first.items() if number < tickets.NEW_FROM]
    return before, [decision for number, decision in first.items() if number >= tickets.NEW_FROM]


def _alone(decisions: Sequence[StoredDecision]) -> list[StoredDecision]:
    return [each for each in decisions if each.trace.answers[_QUESTION].by != "human"]


def _share(decisions: Sequence[StoredDecision]) -> float:
    return len(_alone(decisions)) / max(len(decisions), 1)


def _truth(decisions: Sequence[StoredDecision]) -> str:
    """The tickets are generated, so here, unlike anywhere else, every mistake is known."""
    if not (alone := _alone(decisions)):
        return ""
    wrong = sum(each.trace.answers[_QUESTION].answer != topic_of(each.trace.input) for each in alone)
    return (
        f"By the generator's own labels, {wrong:,} of its {len(alone):,} answers were wrong ({wrong / len(alone):.1%})."
    )
