"""A plan with what it needs from outside: readers for typed text, and the knowledge store."""

from collections.abc import Collection, Iterable, Sequence
from itertools import repeat

from solvi_engine.core.catalog import Catalog, Lookup
from solvi_engine.core.conditions import Condition
from solvi_engine.core.decision import Case, DecisionTrace, to_person
from solvi_engine.core.inputs import Readers
from solvi_engine.core.plan import Plan
from solvi_engine.core.questions import Question
from solvi_engine.core.wording import listed
from solvi_engine.errors import DefinitionError
from solvi_engine.knowledge.facts import Facts
from solvi_engine.knowledge.reading import KnowledgeView, LookUp
from solvi_engine.tables.columns import Column
from solvi_engine.tables.documents.original import UNREADABLE, why_unreadable


class Runner(Plan):
    """With `columns`, which are a built system's, its one question is left open for the model."""

    def __init__(
        self,
        catalog: Catalog,
        questions: Sequence[Question],
        conditions: Sequence[Condition],
        lookups: Sequence[Lookup],
        knowledge: Facts | None,
        columns: Sequence[Column] = (),
        inputs: Collection[str] | None = None,
    ) -> None:
        readers = Readers(columns)
        inputs = [column.name for column in columns] or inputs
        super().__init__(
            catalog.with_lookups(lookups, inputs or ()),
            questions,
            conditions,
            comparer=readers.for_clause,
            text_reader=readers.for_step,
            learned=questions[0].name if columns else None,
            inputs=inputs,
        )
        if self.reads_knowledge and knowledge is None:
            raise DefinitionError("A step reads `knowledge`, so the system needs knowledge= or storage=.")
        self._knowledge = knowledge

    def run_all(self, cases: Sequence[Case], look_ups: Iterable[LookUp] | None = None) -> list[DecisionTrace]:
        """`look_ups` gives each case another knowledge than today's."""
        reads = self.reads_knowledge and self._knowledge
        traces = self._run_reading(cases, look_ups) if reads else super().run_all(cases)
        for trace in traces:
            if UNREADABLE in trace.input and (why := why_unreadable(trace.input)):
                trace.answers = {name: to_person("missing", why) for name in self.question_names}
        return traces

    def _run_reading(self, cases: Sequence[Case], look_ups: Iterable[LookUp] | None) -> list[DecisionTrace]:
        assert self._knowledge
        traces = []
        for case, look_up in zip(cases, look_ups or repeat(self._knowledge.look_up), strict=False):
            reading = KnowledgeView(look_up)
            trace = self.run(case, reading)
            trace.reads = tuple(reading.reads.values())
            if disputed := [read for read in trace.reads if read.disputed]:
                why = f"It reads a fact that a person has yet to settle: {listed(disputed)}."
                trace.answers = {name: to_person("dispute", why) for name in self.question_names}
            traces.append(trace)
        return traces
