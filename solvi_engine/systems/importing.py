"""Importing a table of facts. It stands above the systems, because it runs the decisions again that it touches."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from solvi_engine.core.wording import MAX_NOTE, checked_text
from solvi_engine.knowledge.comparing import OfferedTable, TableComparison, were_read
from solvi_engine.knowledge.effects import Retraction
from solvi_engine.knowledge.imported import BringBack, Gone, Imported, Old, stored_import
from solvi_engine.knowledge.past_effects import past_effects
from solvi_engine.knowledge.records import ImportBody, ReasonBody, RetractionBody, Source, runs_of
from solvi_engine.knowledge.retractions import corrections_of, flips_of
from solvi_engine.knowledge.standing import source_of
from solvi_engine.knowledge.telling import Triple, append_import, check_choice, checked_teller, facts_of_table
from solvi_engine.ledger.chain import fetch
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import seq_of
from solvi_engine.systems.reconsidering import reconsider
from solvi_engine.systems.retractable import RetractableFacts
from solvi_engine.systems.retraction import RollBack, describe_past, learned_from
from solvi_engine.systems.system import System

if TYPE_CHECKING:
    from solvi_engine.tables.columns import Kind


class ImportableFacts(RetractableFacts):
    def import_table(
        self,
        table: Any,
        key: str,
        columns: Sequence[str] | None = None,
        *,
        source: str,
        by: str,
        name: str | None = None,
        preview: bool = False,
        kinds: "Mapping[str, Kind] | None" = None,
        gone: Gone = "keep",
        old: Old = "outdated",
        why: str = "",
        bring_back: BringBack = "none",
        systems: Sequence[System] = (),
    ) -> Imported:
        """Record one fact for each filled cell of a table. What the same teller already said is not added again.

        Cases that wait for a person take the new values. A value that was taken back before is held out.

        Args:
            table: A DataFrame, or a table that was read from a file.
            key: The column that holds each row's subject.
            columns: The columns to take, whose names are the relations; by default, all others.
            source: "person", "outcome" or "spec".
            by: Who says so.
            name: What to call the import.
            preview: Whether to only report what would happen.
            kinds: For a column's name, its kind: "number", "category", "text", "date" or "id". Others are detected.
            gone: For facts in these columns that this teller's earlier tables gave and this one lacks: "keep" them,
                or "end" them.
            old: The values that it changes or ends are "outdated", or were "wrong". Wrong ones are retracted, and the
                finished decisions that they changed go to review.
            why: With old="wrong": the reason, for the ledger.
            bring_back: Which values that were taken back to import all the same: "none", those of retracted
                "imports", or "all".
            systems: Systems whose code is needed to run their decisions again, and is not loaded yet.
        """
        teller = checked_teller(source, by)
        for choice in (("gone", gone, Gone), ("old", old, Old), ("bring_back", bring_back, BringBack)):
            check_choice(*choice)
        why = checked_text(why or "A newer table corrects it.", "The reason (why)", MAX_NOTE)
        facts, relations, notes = facts_of_table(table, key, columns, kinds or {}, self.relations())
        retyped = {relation for column, relation in relations.items() if column in (kinds or ())}
        offer = OfferedTable(facts, relations.values(), source_of(teller[1]), retyped, gone, bring_back)
        systems = [systems] if isinstance(systems, System) else systems
        with self._database.read() if preview else self._database.write() as connection:
            found = TableComparison(connection, offer)
            result, header = found.result, found.header(name)
            result.notes, result.wrong = notes, old == "wrong" and bool(found.outdated)
            if not preview:
                if not result.repeats:
                    result.effects = self._record(
                        connection, found, header, found.news, teller, result.wrong, why, systems
                    )
                result.id = result.repeats or result.effects.id
                return result
            touched = were_read(connection, found.news)

        def tried(wrong: bool) -> Retraction:
            """Only the facts that were looked up are written, so that other writers hardly wait."""
            effects = Retraction()
            if touched or wrong:
                with suppress(RollBack), self._database.write() as connection:
                    effects = self._record(
                        connection, found, ImportBody(len(touched)), touched, teller, wrong, why, systems
                    )
                    effects.id = None
                    raise RollBack
            return effects

        result.effects = tried(result.wrong)
        result.if_wrong = tried(True) if found.outdated and not result.wrong else None
        return result

    def imported(self, import_id: str) -> Imported:
        """What an earlier import changed, among the facts and among the decisions.

        Args:
            import_id: The import's id.
        """
        with self._database.read() as connection:
            record = fetch(connection, import_id, ImportBody.kind)
            result = stored_import(connection, record)
            result.effects = past_effects(connection, record, record.seq + record.read(ImportBody).count)
        result.effects.learned = learned_from(self.storage.registry, result.effects)
        return result

    def retracted(self, retraction_id: str) -> Retraction:
        """What an earlier retraction, correction or undo changed among the facts, decisions and agents' steps.

        Args:
            retraction_id: Its id.
        """
        with self._database.read() as connection:
            record = fetch(connection, retraction_id, RetractionBody.kind)
            result = past_effects(connection, record, max([record.seq, *corrections_of(connection, record.seq)]))
            describe_past(connection, record, self._find_steps, result)
        result.learned = learned_from(self.storage.registry, result)
        return result

    def _record(
        self,
        connection: Connection,
        found: TableComparison,
        header: ImportBody,
        news: list[Triple],
        teller: tuple[Source, str],
        wrong: bool,
        why: str,
        systems: Sequence[System],
    ) -> Retraction:
        ledger, registry = self._ledger, self.storage.registry
        fallen, places, reason = [], {}, None
        if wrong:
            items = runs_of([ground.seq for own in found.outdated.values() for ground in own])
            (retraction,) = ledger.append(connection, [RetractionBody(items)])
            reason = seq_of(ledger.append(connection, [ReasonBody(retraction, teller[1], why)])[0])
            header.corrects, fallen = seq_of(retraction), [*flips_of(connection, seq_of(retraction))[0]]
            places = {key: min(ground.place for ground in own) for key, own in found.outdated.items()}
        id, _ = append_import(ledger, connection, news, *teller, header, places)
        first = seq_of(id) + 1
        changed = [*fallen, *range(first, first + len(news))]
        outcome = reconsider(registry, connection, changed, catch_up="all", systems=systems)
        outcome.send_back(seq_of(id), reason or first)
        effects = outcome.effects
        effects.id, effects.count = id, len(fallen)
        effects.learned = learned_from(registry, effects)
        return effects
