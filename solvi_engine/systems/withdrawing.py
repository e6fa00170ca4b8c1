"""What withdrawing a batch would do, so that it can be said before it is done."""

from dataclasses import dataclass

from solvi_engine.core.wording import counted
from solvi_engine.ledger.cases import closing_of
from solvi_engine.ledger.changes import replaced_by
from solvi_engine.ledger.decisions import BatchBody
from solvi_engine.systems.system import Storage


@dataclass(frozen=True)
class WithdrawalEffects:
    decisions: int = 0  # none, if the batch is withdrawn already
    waiting: int = 0
    reviewed: int = 0
    replaced: int = 0  # earlier decisions that the batch had replaced

    def lines(self) -> list[str]:
        if not self.decisions:
            return ["This batch is withdrawn already."]
        effects = [
            (self.decisions, "decision", "will have no final answer, and will leave the counts and relearning."),
            (self.waiting, "waiting case", "will leave the review queue."),
            (self.reviewed, "reviewed case", "will no longer count."),
            (self.replaced, "earlier decision", "that it replaced will stand again, unless a later one has followed."),
        ]
        return [
            *(f"{counted(count, noun)} {effect}" for count, noun, effect in effects if count),
            "The records stay in the ledger. A withdrawal cannot be undone, but the file can be decided anew.",
        ]


def withdrawal_effects(storage: Storage, batch_id: str) -> WithdrawalEffects:
    record = storage.ledger.get(batch_id, BatchBody.kind)
    count = record.read(BatchBody).count
    first, last = record.seq + 1, record.seq + count
    if (closing := storage.ledger.query(closing_of, first)) and closing.how == "withdrawn":
        return WithdrawalEffects()
    finals = [stored.final.values() for stored in storage.records.decisions(first=first, last=last)]
    return WithdrawalEffects(
        count,
        sum(any(final.waiting for final in each) for each in finals),
        sum(any(final.reviewer for final in each) for each in finals),
        sum(seq < first for seq in storage.ledger.query(replaced_by, first, last)),
    )
