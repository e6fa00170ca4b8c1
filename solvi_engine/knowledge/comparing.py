"""Holding a table against what is known: what is new, changed, gone, or was taken back before."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any
from unicodedata import normalize

from solvi_engine.core.wording import shown
from solvi_engine.errors import InputError
from solvi_engine.knowledge.holding import alike, hold_on
from solvi_engine.knowledge.imported import BringBack, Changed, Gone, HeldOutFact, Imported
from solvi_engine.knowledge.items import key_at
from solvi_engine.knowledge.records import Hold, ImportBody, runs_by_hold, runs_of
from solvi_engine.knowledge.standing import NOTHING, Ground, Key, grounds_of, hashed, said, same, standing, value_text
from solvi_engine.knowledge.telling import Triple
from solvi_engine.knowledge.view import items_of_import
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.values import unpack
from solvi_engine.ledger.views import column, scalar


@dataclass(frozen=True)
class OfferedTable:
    """A table's facts, and what the user has said about them."""

    facts: Mapping[Key, Any]  # packed values
    relations: Collection[str]
    teller: str  # without who passes it on
    retyped: Collection[str]  # the relations whose kind the user has set
    gone: Gone
    bring_back: BringBack


class TableComparison:
    def __init__(self, connection: Connection, offer: OfferedTable) -> None:
        self._connection, self._offer = connection, offer
        self.result = Imported()
        self.news: list[Triple] = []  # to be recorded; a value of None ends a fact
        self.outdated: dict[Key, list[Ground]] = {}  # the teller's own items that those replace
        self._confirmed: list[int] = []
        self._differs: list[int] = []
        self._gone: list[int] = []
        self._held: list[tuple[Hold, int]] = []
        known, seen = set(column(connection, "SELECT relation FROM relations")), set[int]()
        for key, packed in offer.facts.items():
            key, grounds = self._look_up(key) if key[1] in known else (key, [])
            if grounds:
                seen.update(ground.seq for ground in grounds)
                self._compare(key, packed, grounds)
            else:
                self.news.append(fact := (*key, packed))
                self.result.add(fact)
        self._find_gone(known.intersection(offer.relations), seen)
        if not self.news:
            self.result.repeats = self._same_import()

    def header(self, name: str | None) -> ImportBody:
        header = ImportBody(len(self.news), name, runs_of(self._confirmed), self.result.unchanged)
        header.differs, header.gone = runs_of(self._differs), runs_of(self._gone)
        header.held = runs_by_hold(self._held)
        return header

    def _look_up(self, key: Key) -> tuple[Key, list[Ground]]:
        """Programs write a letter such as “ü” in two ways, and a known subject is found in either."""
        subject, relation = key
        forms = () if subject.isascii() else (normalize("NFC", subject), normalize("NFD", subject))
        for form in (subject, *(form for form in forms if (form, relation) not in self._offer.facts)):
            if grounds := grounds_of(self._connection, (form, relation)):
                return (form, relation), grounds
        return key, []

    def _compare(self, key: Key, packed: Any, grounds: list[Ground]) -> None:
        result, teller, value, stands = self.result, self._offer.teller, value_text(packed), standing(grounds)
        own = [ground for ground in stands if ground.teller == teller]
        # One odd cell can turn a column of numbers into text. That changes no other cell's fact.
        if own and (same(own[0].value, value) or (key[1] not in self._offer.retyped and alike(own[0].value, value))):
            result.unchanged += 1
            self._confirmed += [ground.seq for ground in own]
            return
        if own and isinstance(packed, int | float) and key[1] not in self._offer.retyped and _is_date(own[0].value):
            raise InputError(
                f"The {key[1]} of {shown(key[0])} was a date, and is now the number {packed}. Set the column's kind: "
                "date if these are a spreadsheet's dates, or else number."
            )
        others = [ground for ground in stands if not same(ground.value, value)]
        if held := hold_on(self._connection, grounds, value, teller, self._offer.bring_back):
            result.held_out.append(HeldOutFact(*key, said(value), held[0]))
            self._held.append(held)
            return
        self.news.append((*key, packed))
        if own:
            self.outdated[key] = own
        if not others:
            result.add((*key, packed))
            return
        old = min(others, key=lambda ground: ground.teller == teller)
        change = Changed(*key, said(old.value), said(value), old.teller)
        (result.changed if old.teller == teller else result.disputed).append(change)
        self._differs.append(old.seq)

    def _find_gone(self, relations: set[str], seen: set[int]) -> None:
        """The facts in these columns that the teller's earlier tables gave, and this one does not."""
        teller, sql = (
            self._offer.teller,
            "SELECT seq, relation FROM facts WHERE teller = ? AND live = 1 AND imported > 0",
        )
        rows = self._connection.execute(sql, (hashed(teller),)) if relations else ()
        for seq in sorted(seq for seq, relation in rows if seq not in seen and relation in relations):
            if seq in seen:
                continue
            grounds = grounds_of(self._connection, key := key_at(self._connection, seq))
            seen.update(ground.seq for ground in grounds)
            if own := [ground for ground in standing(grounds) if ground.teller == teller]:
                self.result.gone.append(Changed(*key, said(own[0].value), "", teller))
                self._gone.append(own[0].seq)
                if self._offer.gone == "end":
                    self.result.ended, self.outdated[key] = True, own
                    self.news.append((*key, None))

    def _same_import(self) -> str | None:
        """The import in force whose facts are exactly those that this table confirms."""
        connection, confirmed = self._connection, set(self._confirmed)
        sql = (
            "SELECT seq FROM imports WHERE withdrawals = 0 AND seq IN (SELECT imported FROM facts WHERE seq = :item "
            "UNION ALL SELECT import FROM confirmations WHERE fact = :item) ORDER BY seq DESC LIMIT 1"
        )
        if not (last := connection.execute(sql, {"item": max(confirmed, default=0)}).fetchone()):
            return None
        items, sql = set(items_of_import(connection, last[0])), "SELECT live FROM facts WHERE seq = ? AND value != ?"
        if confirmed - items or any(scalar(connection, sql, seq, NOTHING) for seq in items - confirmed):
            return None
        return fetch_seq(connection, last[0]).id


def _is_date(value: str) -> bool:
    return isinstance(unpack(json.loads(value)), date)


def were_read(connection: Connection, facts: list[Triple]) -> list[Triple]:
    """Those that a stored decision has looked up."""
    if not scalar(connection, "SELECT 1 FROM reads LIMIT 1"):
        return []
    sql = "SELECT 1 FROM reads WHERE subject = ? AND relation = ? LIMIT 1"
    return [fact for fact in facts if scalar(connection, sql, hashed(fact[0]), fact[1])]
