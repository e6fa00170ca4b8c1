"""What knowledge adds to the ledger."""

from collections.abc import Collection
from typing import Any, Literal

from solvi_engine.ledger.records import Body

Source = Literal["person", "outcome", "spec", "verified"]
Hold = Literal["retracted", "its import was retracted", "overruled"]  # why an import leaves a value out
Runs = tuple[tuple[int, int], ...]  # record numbers, as (first, last) pairs


class FactBody(Body):
    """One item: somebody's claim that `subject` has `value` for `relation`."""

    kind = "fact"
    subject: str
    relation: str
    value: Any  # packed; None says that the teller's earlier value no longer holds
    source: Source
    by: str
    derived_from: tuple[str, ...] = ()
    supersede: bool = False  # it replaces what anyone said before, not only what `by` said
    imported: int | None = None  # the number of its import record
    place: int | None = None  # a correction counts as known from the record that it corrects on
    decision: str | None = None  # the System 2 answer behind a verified item
    review: str | None = None  # the answer that settled a dispute
    held: bool = False  # a list repeated a value that was taken back before, so this item never counts


class ImportBody(Body):
    """Stands right before the `count` facts that were told together."""

    kind = "import"
    count: int
    name: str | None = None
    confirms: Runs = ()  # earlier items that it repeats: they stay for as long as either import does
    # How a table differed from what was known. A plain list of facts has only `held`.
    unchanged: int | None = None
    differs: Runs = ()  # the items whose value it changes or disputes
    gone: Runs = ()  # the teller's items that it lacks
    held: dict[Hold, Runs] = {}  # the items, taken back before, whose value it left out
    corrects: int | None = None  # the retraction of the values that it replaces; that counts only while this does


class RetractionBody(Body):
    """Holds numbers only, so that no erasure ever has to take it and bring a retracted fact back."""

    kind = "retraction"
    items: Runs = ()
    imports: tuple[int, ...] = ()
    undoes: int | None = None  # an earlier retraction, which no longer counts


class ReasonBody(Body):
    kind = "reason"
    retraction: str
    by: str
    why: str


def runs_of(seqs: list[int]) -> Runs:
    runs: list[tuple[int, int]] = []
    for seq in sorted(set(seqs)):
        if runs and runs[-1][1] == seq - 1:
            runs[-1] = (runs[-1][0], seq)
        else:
            runs.append((seq, seq))
    return tuple(runs)


def runs_by_hold(holds: Collection[tuple[Hold, int]]) -> dict[Hold, Runs]:
    return {why: runs_of([seq for each, seq in holds if each == why]) for why in dict(holds)}


def seqs_of(runs: Runs, before: int) -> list[int]:
    if any(not 0 < first <= last < before for first, last in runs):
        raise ValueError("it names records that do not come before it")
    return [seq for first, last in runs for seq in range(first, last + 1)]
