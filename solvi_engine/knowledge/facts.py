"""Telling facts and looking them up."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from solvi_engine.core.decision import Read
from solvi_engine.core.wording import encodable
from solvi_engine.errors import InputError
from solvi_engine.knowledge import telling
from solvi_engine.knowledge.holding import ToldIds, taken_back_before
from solvi_engine.knowledge.imported import BringBack
from solvi_engine.knowledge.index import disputed_among
from solvi_engine.knowledge.items import Items
from solvi_engine.knowledge.records import FactBody, ImportBody, runs_by_hold
from solvi_engine.knowledge.standing import (
    BODY,
    WITH_TEXT,
    Key,
    ground_of,
    grounds_of,
    key_of,
    read_of,
    source_of,
    standing,
    told,
    value_of,
    value_text,
)
from solvi_engine.knowledge.telling import Triple, check_choice, checked_fact, checked_teller
from solvi_engine.ledger.database import Connection


class Facts(Items):
    @property
    def location(self) -> object:
        """The folder or the URL of the workspace that keeps them."""
        return self._database.location

    def tell(
        self, fact: Triple, *, source: str, by: str, derived_from: Iterable[str] = (), supersede: bool = False
    ) -> str:
        """Record one claim and return its id. It replaces what the same teller said before.

        A different value from someone else is a dispute. The same value from someone else is a further ground.

        Args:
            fact: A subject, a relation and a value.
            source: "person", "outcome", "spec", or "verified" for an answer of System 2.
            by: Who says so.
            derived_from: The ids of the items that it follows from, and for "verified", of the decision. It falls when
                they do.
            supersede: Whether it replaces what anyone said before.
        """
        body = FactBody(*checked_fact(fact), *checked_teller(source, by), supersede=bool(supersede))
        with self._database.write() as connection:
            premises = [derived_from] if isinstance(derived_from, str) else derived_from or ()
            disputed = disputed_among(connection, [(body.subject, body.relation)])
            (id,) = self._ledger.append(connection, [telling.premises_of(connection, body, premises)])
            self._told(connection, id, [id], dict.fromkeys(disputed, id))
            return id

    def tell_many(
        self,
        facts: Iterable[Triple],
        *,
        source: str,
        by: str,
        name: str | None = None,
        bring_back: BringBack = "imports",
    ) -> ToldIds:
        """Record many claims as one import, which can be retracted whole. Returns their ids.

        A claim whose value was taken back before is recorded, and does not count. The result lists those in
        `held_out`, and the ones that `bring_back` lets in in `brought_back`.

        Args:
            facts: Each is a subject, a relation and a value. If one is refused, none is recorded.
            source: "person", "outcome" or "spec".
            by: Who says so.
            name: What to call the import.
            bring_back: Which values that were taken back count again: "none", those of retracted "imports", or "all".
        """
        teller = checked_teller(source, by)
        check_choice("bring_back", bring_back, BringBack)
        checked: list[Triple] = []
        try:
            checked.extend(map(checked_fact, facts))
        except InputError as error:
            raise InputError(f"Fact {len(checked) + 1:,}: {error}") from None
        if not checked:
            return ToldIds()
        with self._database.write() as connection:
            disputed = disputed_among(connection, (fact[:2] for fact in checked))
            holds, result = taken_back_before(connection, checked, source_of(teller[1]), bring_back)
            header = ImportBody(len(checked), name, held=runs_by_hold(holds.values()))
            id, ids = telling.append_import(self._ledger, connection, checked, *teller, header, held=holds)
            about = {fact[:2]: item for fact, item in zip(checked, ids, strict=True) if fact[:2] in disputed}
            self._told(connection, id, ids, about)
            result.extend(ids)
            return result

    def _told(self, connection: Connection, cause: str, items: Sequence[str], disputed: Mapping[Key, str]) -> None:
        """Runs when the record `cause` has brought these items. `disputed` has those whose fact was disputed."""

    def value(self, subject: object, relation: object, default: Any = None) -> Any:
        """The value that stands for a fact.

        Args:
            subject: What the fact is about, such as a customer's id.
            relation: Which of its properties, such as "tier".
            default: What to return if there is none, or if it is disputed.
        """
        return value_of(self.look_up(key_of(subject, relation)), default)

    def look_up(self, key: Key) -> Read:
        """A fact as a decision reads it: its value, the items behind it, and whether it is disputed.

        Args:
            key: The subject and the relation, as texts.
        """
        if not all(encodable(part) == part for part in key):  # no fact can have been told about it
            return read_of(key, [])
        return read_of(key, standing(self._ledger.query(grounds_of, key)))

    def fingerprint(self) -> str:
        """A hash of every live claim: its value, source and teller, and whether it stands. No ids, no times."""
        sql = f"SELECT f.subject, f.relation, {BODY}, f.replaced FROM {WITH_TEXT} WHERE f.live = 1 ORDER BY 1, 2, 3"
        facts = []
        with self._database.read() as connection:
            for _, rows in groupby(connection.execute(sql), itemgetter(0, 1)):
                grounds = {}
                for _, _, seq, stored, replaced in rows:
                    body = told(seq, stored)
                    grounds[ground_of(seq, body, 1, replaced)] = (body.source, body.by)
                stands, key = set(standing(grounds)), (body.subject, body.relation)
                claims: dict[tuple[str, str, str], bool] = {}
                for ground, told_by in grounds.items():
                    claim = (ground.value, *told_by)
                    claims[claim] = claims.get(claim, False) or ground in stands
                facts.append((key, value_text([key, sorted(claims.items())])))
        return hashlib.sha256("".join(text for _, text in sorted(facts)).encode()).hexdigest()
