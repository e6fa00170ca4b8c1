"""Versions of someone else's model that a system was not calibrated for, and how their reviewed cases have gone."""

from collections import defaultdict
from typing import NamedTuple

from solvi_engine.core.questions import Option
from solvi_engine.core.wording import counted
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.decisions import DecisionBody, latest_answers
from solvi_engine.ledger.values import unpack
from solvi_engine.monitor.records import LessonBody, ModelTest, latest_lessons
from solvi_engine.review.labels import handed_over_for, standing_labels
from solvi_engine.review.team_records import renames_of
from solvi_engine.systems.spec import Spec
from solvi_engine.systems.system import Storage
from solvi_engine.tables.values import read_category

# A version is tested when so many of its first cases have been answered. The tests share `delta`.
LOOKS = (200, 400, 800, 1_600)
ANSWERED = 0.98  # of those cases: if reviewers may pass over more, the rest are no fair sample
STILL_COMES = 2_000  # decisions; a version with no case among so many has been given up
IN_USE, LESSONS_READ = 50, 200  # the latest decisions, and the latest records of learning


class NewModel(NamedTuple):
    name: str
    cases: int
    reviewed: int
    right: int  # of the reviewed ones
    sample: tuple[int, ...]  # the labelled decisions of its largest look that is complete
    next_look: int | None
    sample_right: int = 0
    failed: ModelTest | None = None  # its test on that sample, if it did not pass
    in_use: bool = True  # it has one of the latest cases

    def __str__(self) -> str:
        right = f", and it was right in {self.right / self.reviewed:.1%} of them" if self.reviewed else ""
        then = f"Of its {counted(self.cases, 'case')}, people have answered {self.reviewed:,}{right}."
        if test := self.failed:
            allows = f"only {test.alone:,}" if test.alone else "none"
            then = (
                f"It failed its test: it was right in {test.right:,} of its first {test.cases:,} answered cases, and "
                f"the promise would let it answer {allows} of them alone. {self.remedy}"
            )
        elif self.next_look:
            then += f" It is tested {'again ' * bool(self.sample)}when its first {self.next_look:,} cases are answered."
        return f"Version “{self.name}” of your model is not trusted yet, so its cases go to a person. {then}"

    @property
    def remedy(self) -> str:
        """After a failed test."""
        otherwise = "It is tested no further, unless you relearn."
        if self.next_look:
            otherwise = f"Otherwise it is tested again when its first {self.next_look:,} cases are answered."
        return (
            f"Go back to a trusted version, or build again with its labelled results and a looser promise. {otherwise}"
        )


def new_models(storage: Storage, name: str, spec: Spec) -> tuple[NewModel, ...]:
    """The one with the latest case first."""
    if not (column := spec.settings.scores and spec.settings.scores.version):
        return ()
    erasure = storage.latest_erasure()
    if storage.ledger.caches.get(key := (NewModel, name, column), (None,))[0] != erasure:
        storage.ledger.caches[key] = erasure, {}
    said: dict[int, tuple[str, Option]] = storage.ledger.caches[key][1]
    by_version: dict[str, list[int]] = defaultdict(list)
    with storage.ledger.database.read() as connection:
        items = handed_over_for(connection, name, "new_model")
        for seq, question in items:
            if seq not in said:
                body = fetch_seq(connection, seq).read(DecisionBody)
                version = body.input.get(column)
                said[seq] = (
                    "" if version is None else read_category(unpack(version)),
                    body.answers[question].candidates[0][0],
                )
            if said[seq][0] not in ("", *spec.settings.model_versions):
                by_version[said[seq][0]].append(seq)
        if not by_version:
            return ()
        labels = {seq: label for seq, _, _, label in standing_labels(connection, system=name)}
        renames = renames_of(connection, name, items[0][1])
        latest = latest_answers(connection, name, STILL_COMES)
        ended = (each for each in reversed(latest_lessons(connection, name, LESSONS_READ)) if each.result)
        lessons = [fetch_seq(connection, each.seq).read(LessonBody) for each in ended]
    failures = {each.test.last: each.test if each.result == "unproven" else None for each in lessons if each.test}
    found = []
    for version, seqs in sorted(by_version.items(), key=lambda each: -each[1][-1]):
        if latest and seqs[-1] < latest[-1][0]:
            continue
        pairs = [(said[seq][1], labels[seq]) for seq in seqs if seq in labels]
        right = [renames.get(str(given), given) == renames.get(str(label), label) for given, label in pairs]
        done = [
            size for size in LOOKS if size <= len(seqs) and sum(seq in labels for seq in seqs[:size]) >= ANSWERED * size
        ]
        size = max(done, default=0)
        sample, later = tuple(seq for seq in seqs[:size] if seq in labels), (look for look in LOOKS if look > size)
        # A case of the look that is answered late does not make it another test.
        since_last_look = seqs[max((look for look in LOOKS if look < size), default=0) : size]
        failed = next((failures[seq] for seq in reversed(since_last_look) if seq in failures), None)
        in_use = not latest or seqs[-1] >= latest[:IN_USE][-1][0]
        counts = (len(seqs), len(pairs), sum(right))
        found.append(NewModel(version, *counts, sample, next(later, None), sum(right[: len(sample)]), failed, in_use))
    return tuple(found)
