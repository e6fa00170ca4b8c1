"""Takes cases in, and tells the new ones from those that were decided before, so that nothing is decided twice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from solvi_engine.core.decision import Case
from solvi_engine.core.inputs import guessed
from solvi_engine.core.wording import shown, suggestion
from solvi_engine.errors import InputError
from solvi_engine.ledger.cases import closing_of, decided_under
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody, files_of_size
from solvi_engine.ledger.values import unpack_fields
from solvi_engine.review.queue import PRIORITIES
from solvi_engine.tables.values import is_blank

Alongside = Callable[[Connection, list[str]], None]


@dataclass(frozen=True, slots=True)
class Intake:
    """Cases that arrive together. The mappings go by a case's place among them."""

    cases: Sequence[Case]
    source: str | None = None  # None for a single case, the name of a file, or "" for any other batch
    typed: dict[int, dict[str, str]] = field(default_factory=dict)  # the cells that were typed otherwise than read
    priorities: dict[int, int] = field(default_factory=dict)  # places in PRIORITIES, where they are not normal
    again: bool = False  # decide even the cases that are known
    backlog: dict[int, int] = field(default_factory=dict)  # the waiting decision that each case is taken from
    alongside: Alongside | None = None  # runs in the transaction, with the ids of all the cases' decisions

    def only(self, places: Sequence[int]) -> "Intake":
        if len(places) == len(self.cases):
            return self
        typed = {new: self.typed[old] for new, old in enumerate(places) if old in self.typed}
        ranks = {new: self.priorities[old] for new, old in enumerate(places) if old in self.priorities}
        return replace(self, cases=[self.cases[place] for place in places], typed=typed, priorities=ranks)


class Earlier(NamedTuple):
    """A decision of the same case: a stored one, or that of an earlier case of this intake."""

    seq: int | None = None
    place: int | None = None


class Admission(NamedTuple):
    """What becomes of an intake's cases, by their places. Those that are in neither mapping are simply new."""

    repeats: dict[int, Earlier]  # they get this decision back
    replaces: dict[int, Earlier]  # their new decision closes this one


def ranks_of(priorities: Sequence[str]) -> dict[int, int]:
    """An intake's `priorities`, from each case's in words."""
    ranks = {place: each for place, each in enumerate(priorities) if each != "normal"}
    for unknown in set(map(str, ranks.values())).difference(PRIORITIES):
        raise InputError(f"There is no priority {shown(unknown)}. {suggestion(unknown, PRIORITIES)}")
    return {place: PRIORITIES.index(each) for place, each in ranks.items()}


def key_of(case: Case, column: str | None) -> str | None:
    """The caller's id of a case, as text, so that 17, 17.0 and "17" are one case. None where it has none."""
    value = None if column is None else case.get(column)
    if value is None or is_blank(value):
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def admit(connection: Connection, system: str, column: str | None, intake: Intake) -> Admission:
    """A file that was seen before is known as a whole. Any other case is known by its key in `column`."""
    admission = Admission({}, {place: Earlier(seq) for place, seq in intake.backlog.items()})
    if intake.backlog:
        return admission
    known = _same_file(connection, system, intake.cases) if intake.source else {}
    if not intake.again:
        admission.repeats.update({place: Earlier(seq) for place, seq in known.items()})
    keys = [key_of(case, column) for case in intake.cases] if column else []
    last = {key: place for place, key in enumerate(keys)}
    history: dict[str, list[Earlier]] = {}

    def is_same(earlier: Earlier, case: Case) -> bool:
        return _alike(
            intake.cases[earlier.place] if earlier.place is not None else _input(connection, earlier.seq), case
        )

    for place, key in enumerate(keys):
        if key is None or place in admission.repeats:
            continue
        if key not in history:
            history[key] = [Earlier(seq) for seq in decided_under(connection, system, key)]
        # A file may hold a case's whole history. Only its last row there says how the case stands now.
        rivals = history[key][-1:] if place == last[key] else history[key]
        rivals = [each for each in rivals if each.place is not None or not intake.again]
        if same := next((each for each in rivals if is_same(each, intake.cases[place])), None):
            admission.repeats[place] = same
            continue
        if history[key]:
            admission.replaces[place] = history[key][-1]
        history[key].append(Earlier(place=place))
    for place, seq in known.items() if intake.again else ():
        if place not in admission.replaces and place not in admission.repeats:
            admission.replaces[place] = Earlier(seq)
    return admission._replace(
        repeats={place: _standing(connection, each, column) for place, each in admission.repeats.items()},
        replaces={place: _standing(connection, each, column) for place, each in admission.replaces.items()},
    )


def _standing(connection: Connection, earlier: Earlier, column: str | None) -> Earlier:
    """Where the same case was decided again, as a backlog is, the decision that took this one's place."""
    seq = earlier.seq
    while seq and (closing := closing_of(connection, seq)):
        if column and not _alike(_input(connection, closing.by), _input(connection, seq) or {}):
            break
        seq = closing.by
    return Earlier(seq) if seq else earlier


def _same_file(connection: Connection, system: str, cases: Sequence[Case]) -> dict[int, int]:
    """For each case, its decision in the latest file that had just these cases. Erased ones are left out."""
    for batch in files_of_size(connection, system, len(cases)):
        found = {}
        for place, case in enumerate(cases):
            if (stored := _input(connection, batch + 1 + place)) is not None:
                if not _alike(stored, case):
                    break
                found[place] = batch + 1 + place
        else:
            if found:
                return found
    return {}


def _input(connection: Connection, seq: int | None) -> Case | None:
    record = fetch_seq(connection, seq or 0)
    return None if record.body is None else unpack_fields(record.read(DecisionBody).input)


def _alike(one: Case | None, other: Case) -> bool:
    """Whether two cases are the same, however they came: "42" is 42, and a blank is as good as a missing value."""
    return one is not None and (one == other or _as_read(one) == _as_read(other))


def _as_read(case: Case) -> Case:
    return {
        name: guessed(value.strip()) if isinstance(value, str) else value
        for name, value in case.items()
        if not is_blank(value)
    }
