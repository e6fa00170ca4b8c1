"""Old against new, before a version goes live."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from solvi_engine.core.decision import Case, Verdict
from solvi_engine.core.questions import Option
from solvi_engine.ledger.records import seq_of
from solvi_engine.review.records import SampleBody
from solvi_engine.systems.candidates import is_held_out
from solvi_engine.systems.registry import Registry
from solvi_engine.training.report import Report

MOST_COMPARED = 1_000  # the latest decisions: enough to tell shares a few points apart, and quick enough for a page


class Change(NamedTuple):
    decision_id: str
    input: Case
    old: Verdict
    new: Verdict
    reviewed: Option | None  # what a person answered


@dataclass(frozen=True)
class Comparison:
    report: Report  # of the new version
    compared: int
    changed: list[Change]  # both answer, differently
    now_alone: list[Change]
    now_handed: list[Change]
    unseen: int  # the decisions that the two shares are counted on: the new version did not learn from them
    old_share: float
    new_share: float


def compare(registry: Registry, name: str, version: int) -> Comparison:
    system = registry.built(name, version)
    questions, sample_id = [question.name for question in system.questions], system.report.fit.sample
    answers = {question.name: question.answer for question in system.questions}
    stored = [d for d in registry.storage.records.latest(name, MOST_COMPARED) if questions[0] in d.trace.answers]
    traces = system.try_on([decision.trace for decision in stored])
    changes, different = [], []
    for (decision, trace), question in product(zip(stored, traces, strict=True), questions):
        if final := decision.final.get(question):
            old, new = decision.trace.answers[question], trace.answers[question]
            changes.append(Change(decision.id, trace.input, old, new, final.answer if final.reviewer else None))
            if old.answer != new.answer and (
                None in (old.answer, new.answer) or not answers[question].concurs(old.answer, new.answer)
            ):
                different.append(changes[-1])
    unseen = changes
    if held_reviews := system.report.fit.held_reviews:
        seqs = [seq_of(change.decision_id) for change in changes]
        held = (seq >= held_reviews[0].place and is_held_out(system.spec.settings.seed, seq) for seq in seqs)
        unseen = [c for c, seq, out in zip(changes, seqs, held, strict=True) if out or seq > seq_of(system.save())]
    elif sample_id and (record := registry.storage.records.get(sample_id)).kind == SampleBody.kind:
        sample = record.read(SampleBody)
        drawn, made = set(sample.drawn), seq_of(system.save())
        unseen = [c for c in changes if seq_of(c.decision_id) in drawn or seq_of(c.decision_id) > made]
    return Comparison(
        system.report,
        len(changes),
        changed=[change for change in different if "human" not in (change.old.by, change.new.by)],
        now_alone=[change for change in different if change.old.by == "human"],
        now_handed=[change for change in different if change.new.by == "human"],
        unseen=len(unseen),
        old_share=sum(change.old.by != "human" for change in unseen) / max(len(unseen), 1),
        new_share=sum(change.new.by != "human" for change in unseen) / max(len(unseen), 1),
    )
