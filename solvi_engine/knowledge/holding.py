"""Values that were taken back before, and that a table or a list gives again."""

from collections.abc import Sequence

from solvi_engine.knowledge.imported import BringBack, HeldOutFact
from solvi_engine.knowledge.records import Hold
from solvi_engine.knowledge.standing import Ground, Key, grounds_of, hashed, said, same, standing, value_text
from solvi_engine.knowledge.telling import Triple
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.views import column

_SUBJECTS_A_QUERY = 500


class ToldIds(list[str]):
    """The ids of a list's items, in its order, and which of their values had been taken back before."""

    def __init__(self) -> None:
        self.held_out: list[HeldOutFact] = []  # recorded, and they do not count
        self.brought_back: list[HeldOutFact] = []  # they count again


def alike(one: str, other: str) -> bool:
    """Whether two values in JSON read the same, as 900 and "900" do."""
    return same(one, other) or ((one[0] == '"') != (other[0] == '"') and same(said(one), said(other)))


def hold_on(
    connection: Connection, grounds: list[Ground], value: str, teller: str, bring_back: BringBack
) -> tuple[Hold, int] | None:
    """Why this value stays out, with the item that had it. Once its teller has moved on, it is news again."""
    if bring_back == "all" or any(same(ground.value, value) for ground in standing(grounds)):
        return None
    for ground in reversed(grounds):
        own = ground.teller == teller
        if not alike(ground.value, value):
            if own and ground.live and ground.place == ground.seq:
                break
            continue
        sql = "SELECT withdrawals, retracted, imported FROM facts WHERE seq = ? AND held = 0"
        named, retracted, imported = connection.execute(sql, (ground.seq,)).fetchone() or (0, 0, None)
        if named and (imported or (own and ground.place == ground.seq)):
            return "retracted", ground.seq
        if retracted and not named and bring_back == "none":
            return "its import was retracted", ground.seq
        later = (other for other in grounds if other.seq > ground.seq and other.live)
        if own and ground.live and any(other.supersede and not same(other.value, value) for other in later):
            return "overruled", ground.seq
    return None


def taken_back_before(
    connection: Connection, facts: Sequence[Triple], teller: str, bring_back: BringBack
) -> tuple[dict[int, tuple[Hold, int]], ToldIds]:
    """The holds by their place in the list, and a result that lacks only the ids."""
    holds, result, doubted = {}, ToldIds(), _ever_taken_back(connection, facts)
    for place, (subject, relation, packed) in enumerate(facts if doubted else ()):
        if (subject, relation) in doubted:
            claim = (connection, grounds_of(connection, (subject, relation)), value := value_text(packed), teller)
            if hold := hold_on(*claim, bring_back):
                holds[place] = hold
                result.held_out.append(HeldOutFact(subject, relation, said(value), hold[0]))
            elif hold := hold_on(*claim, "none"):
                result.brought_back.append(HeldOutFact(subject, relation, said(value), hold[0]))
    return holds, result


def _ever_taken_back(connection: Connection, facts: Sequence[Triple]) -> set[Key]:
    """Few facts have a retracted or an overruled value, so a long list is sifted by the index alone."""
    known = set(column(connection, "SELECT relation FROM relations"))
    subjects = {hashed(subject): subject for subject, relation, _ in facts if relation in known}
    hashes, found = sorted(subjects), set[Key]()
    for start in range(0, len(hashes), _SUBJECTS_A_QUERY):
        some = hashes[start : start + _SUBJECTS_A_QUERY]
        sql = f"SELECT subject, relation FROM facts WHERE subject IN ({', '.join('?' * len(some))})"
        rows = connection.execute(f"{sql} AND retracted + supersede > 0", some)
        found.update((subjects[subject], relation) for subject, relation in rows)
    return found
