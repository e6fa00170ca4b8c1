"""Tells a column that has changed its unit, such as cents for euros, from one that has merely drifted."""

from collections.abc import Sequence
from statistics import median

from solvi_engine.errors import InputError
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody, latest_answers, start_of_batch
from solvi_engine.tasks.profile import Profile
from solvi_engine.tasks.scorer import features_of

FACTOR = 8  # by which the typical value has moved; months for years is the smallest common slip
LOOKED_AT = 40  # cases


def in_other_units(
    connection: Connection, system: str, changed: Sequence[Profile], broken: tuple[str, ...], since: int
) -> tuple[tuple[str, ...], int]:
    """Which of the `changed` columns are broken in the latest cases from record `since` on, and where those begin.

    Those that are `broken` stay so until most of their values are ordinary again.
    """
    numbers = [profile for profile in changed if len(profile.edges) > 2]
    latest = latest_answers(connection, system, LOOKED_AT, since, forced=False) if numbers else []
    if not latest:
        return tuple(profile.column.name for profile in numbers if profile.column.name in broken), since
    first = max(start_of_batch(connection, latest[-1][0]), since)
    seqs = [seq for seq, _ in latest_answers(connection, system, -1, first, forced=False)]
    bodies = (fetch_seq(connection, seq).read(DecisionBody) for seq in seqs[:: max(len(seqs) // LOOKED_AT, 1)])
    cases, found = [features_of(body.trace()) for body in bodies], []
    for profile in numbers:
        name, read, edges, values = profile.column.name, profile.reader(), profile.edges, []
        for case in cases:
            try:
                if isinstance(value := read(case.get(name)), int | float) and value:
                    values.append(value)
            except InputError:
                continue
        if len(values) >= LOOKED_AT / 4:
            beyond = sum(not edges[0] <= value <= edges[-1] for value in values) / len(values)
            ratio = median(map(abs, values)) / median(abs(edge) for edge in edges if edge)
            if beyond > 0.2 if name in broken else beyond > 0.6 and not 1 / FACTOR < ratio < FACTOR:
                found.append(name)
        elif name in broken:
            found.append(name)
    return tuple(found), first
