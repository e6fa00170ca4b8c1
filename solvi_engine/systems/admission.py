"""Tells the new cases of an intake from those that were decided before, so that nothing is decided twice."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from solvi_engine.core.decision import Case
from solvi_engine.core.inputs import guessed
from solvi_engine.ledger.cases import closing_of, decided_under
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import BatchBody, DecisionBody, files_of_size
from solvi_engine.ledger.values import unpack_fields
from solvi_engine.systems.intake import Intake, key_of
from solvi_engine.tables.values import is_blank


class Earlier(NamedTuple):
    """A decision of the same case: a stored one, or that of an earlier case of this intake."""

    seq: int = 0  # 0 for one of this intake
    place: int = 0


class Admission(NamedTuple):
    """What becomes of an intake's cases, by their places. Those that are in neither mapping are simply new."""

    repeats: dict[int, Earlier]  # they get this decision back
    replaces: dict[int, Earlier]  # their new decision closes this one


def admit(connection: Connection, system: str, column: str | None, intake: Intake) -> Admission:
    """A file that was seen before is known as a whole. Any other case is known by its key in `column`."""
    admission = Admission({}, {place: Earlier(seq) for place, seq in intake.backlog.items()})
    if intake.backlog:
        return admission
    known = _same_file(connection, system, column, intake.cases) if intake.source else {}
    for place, seq in () if intake.again else known.items():
        if repeated := _repeated(connection, seq, intake.cases[place]):
            admission.repeats[place] = Earlier(repeated)
    by_key = defaultdict(list)
    for place, case in enumerate(intake.cases) if column else ():
        if (key := key_of(case, column)) is not None and place not in admission.repeats:
            by_key[key].append(place)
    for key, places in by_key.items():
        seqs = decided_under(connection, system, key, 1 if len(places) == 1 or intake.again else -1)
        # The key's column may have been another one then, in which the same text meant another case.
        stored = {seq: case for seq in seqs if key_of(case := _input(connection, seq) or {}, column) == key}
        _admit_one_case(connection, intake, places, stored, admission)
    taken = set(admission.replaces.values())
    for place, seq in known.items() if intake.again else ():
        is_new = place not in admission.replaces and place not in admission.repeats
        if is_new and (last := _standing(connection, seq)) and last not in taken:
            admission.replaces[place] = last
            taken.add(last)
    return admission


def _admit_one_case(
    connection: Connection, intake: Intake, places: Sequence[int], stored: Mapping[int, Case], admission: Admission
) -> None:
    """Add the rows at `places`, which share a key, to the `admission`. `stored` has that key's earlier inputs.

    A file may hold a case's whole history. Only its last row there says how the case stands now; the others are
    repeats if the case has ever been so.
    """
    history: dict[Hashable, Earlier] = {}
    if len(places) > 1 and not intake.again:
        history = {_content(case): Earlier(seq) for seq, case in stored.items()}
    latest = _standing(connection, max(stored)) if stored else None
    current = None
    if latest and not intake.again:
        current = stored.get(latest.seq) or _input(connection, latest.seq)
    for place in places:
        case = intake.cases[place]
        content = _content(case) if place != places[-1] else None
        if latest and _alike(current, case):
            admission.repeats[place] = latest
        elif content in history:
            admission.repeats[place] = history[content]
        else:
            if latest:
                admission.replaces[place] = latest
            latest = history[content] = Earlier(place=place)
            current = case


def _standing(connection: Connection, seq: int) -> Earlier | None:
    """The decision that stands for this one's case now, which may be itself. None if the case was withdrawn."""
    while closing := closing_of(connection, seq):
        if closing.how == "withdrawn":
            return None
        seq = closing.by
    return Earlier(seq)


def _repeated(connection: Connection, seq: int, case: Case) -> int | None:
    """The last decision of this unchanged case, as after a backlog. None if that is withdrawn or erased."""
    while closing := closing_of(connection, seq):
        if closing.how == "withdrawn" or (later := _input(connection, closing.by)) is None:
            return None
        if not _alike(later, case):
            break
        seq = closing.by
    return seq


def _same_file(connection: Connection, system: str, column: str | None, cases: Sequence[Case]) -> dict[int, int]:
    """For each case, its decision in the latest file that had just these cases. Erased ones are left out."""
    for batch in files_of_size(connection, system, len(cases)):
        seqs = fetch_seq(connection, batch).read(BatchBody).rows or range(batch + 1, batch + 1 + len(cases))
        found = {}
        for place, (seq, case) in enumerate(zip(seqs, cases, strict=True)):
            if (stored := _input(connection, seq)) is not None:
                if not _alike(stored, case) or key_of(stored, column) != key_of(case, column):  # 7.50 is not 7.5
                    break
                found[place] = seq
        else:
            if found:
                return found
    return {}


def _input(connection: Connection, seq: int) -> Case | None:
    record = fetch_seq(connection, seq)
    return None if record.body is None else unpack_fields(record.read(DecisionBody).input)


def _alike(one: Case | None, other: Case) -> bool:
    return one is not None and (one == other or _content(one) == _content(other))


def _content(case: Case) -> Hashable:
    """Equal for the same case, however it came: "42" is 42, and a blank is as good as a missing value."""
    return frozenset(
        (name, guessed(value.strip()) if isinstance(value, str) else _hashable(value))
        for name, value in case.items()
        if not is_blank(value)
    )


def _hashable(value: object) -> Hashable:
    if isinstance(value, Mapping):
        return frozenset((name, _hashable(each)) for name, each in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_hashable, value))
    if isinstance(value, set):
        return frozenset(value)
    return value if isinstance(value, Hashable) else repr(value)
