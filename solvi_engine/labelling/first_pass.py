"""An LLM labels the rows from the written instructions. That helps the model and the reviewers, and proves nothing."""

import random
from math import inf
from typing import NamedTuple

import numpy as np

from solvi_engine.core.decision import Case
from solvi_engine.core.questions import Answer, Question
from solvi_engine.core.wording import shown
from solvi_engine.errors import InputError
from solvi_engine.labelling.advancing import cases_of
from solvi_engine.labelling.records import FirstPassBody
from solvi_engine.labelling.state import JobState, first_passes, said_by_llm
from solvi_engine.ledger.chain import Ledger
from solvi_engine.progress import Progress
from solvi_engine.review.team_records import definitions_of, policy_of
from solvi_engine.slow.path import Estimate, SlowAnswer, SlowPath
from solvi_engine.slow.waiting import reporting
from solvi_engine.tables.documents.original import why_unreadable

AT_ONCE = 32  # rows between two records, and so the most that a crash loses
MARGIN = 2  # Calls are begun only if the budget would cover them at this multiple of their expected use.


class FirstPass(NamedTuple):
    labelled: int
    failed: int
    left: int  # rows without a label from a person or the LLM; the failed ones are among them
    tokens: int
    cost: float
    stopped: str | None  # why, if it did not try every row
    estimated: bool = False  # `tokens` and `cost` are an upper bound, as the server did not count every call


class Posed:
    """The job's question with its instructions, and the rows that are left, in a random order."""

    def __init__(self, ledger: Ledger, state: JobState, limit: int | None) -> None:
        job, self._ledger, self._seq = state.job, ledger, state.seq
        if job.columns.scores:
            raise InputError("This job certifies the labels that came with its file, so it takes no first pass.")
        if len(state.naming.answers) < 2:
            raise InputError("Name at least two answers first: the LLM chooses among them.")
        if limit is not None and (type(limit) is not int or limit < 1):
            raise InputError(f"limit is a whole number from 1 up; got {shown(limit)}.")
        meanings = ledger.query(definitions_of, job.queue, job.question).items()
        lines = [job.text, ledger.query(policy_of, job.queue).guidelines, *(f"{a}: {text}" for a, text in meanings)]
        self.question = Question(job.question, "\n".join(filter(None, lines)), Answer.choice(state.naming.answers))
        cases, names = cases_of(ledger, state), [column.name for column in job.columns.read]
        known = {*state.labels, *state.erased, *said_by_llm(ledger.query(first_passes, state.seq))}
        known |= {row for row, case in enumerate(cases) if why_unreadable(case)}
        left = [row for row in random.Random(job.seed).sample(range(job.count), job.count) if row not in known]
        self.left = len(left)
        self.cases: dict[int, Case] = {row: {name: cases[row].get(name) for name in names} for row in left[:limit]}

    def estimate(self, llm: SlowPath) -> Estimate:
        return llm.estimate(self.question, list(self.cases.values()))

    def run(
        self, llm: SlowPath, budget: float | None, token_budget: int | None, by: str | None, progress: Progress
    ) -> FirstPass:
        """The first call goes alone, to show what one really uses."""
        for name, value in (("budget", budget), ("token_budget", token_budget)):
            if value is not None and not (isinstance(value, int | float) and 0 < value < inf):
                raise InputError(f"{name} is a number above 0; got {shown(value)}.")
        if budget is not None and self.estimate(llm).cost is None:
            raise InputError("A budget needs the model's price. Set that, or give a budget in tokens.")
        rows, limits = list(self.cases), np.array([token_budget or inf, budget or inf])
        spent, dearest, labelled, failed, stopped = np.zeros(2), np.zeros(2), 0, 0, None  # tokens, and cost
        estimated = False

        def standing() -> tuple[str, float]:
            return f"The LLM has labelled {labelled:,} of {len(self.cases):,}", 1 - len(rows) / len(self.cases)

        while rows and not stopped:
            progress(*standing())
            expected = [llm.estimate(self.question, [self.cases[row]]) for row in rows[: AT_ONCE if labelled else 1]]
            most = MARGIN * np.maximum([(each.tokens, each.cost or 0) for each in expected], dearest).cumsum(axis=0)
            if not (some := rows[: (spent + most <= limits).all(axis=1).sum()]):
                stopped = "The budget is used up."
                break
            with reporting(progress, standing):
                replies = llm.answer_many(self.question, [self.cases[row] for row in some])
            estimated = estimated or any(reply.estimated for reply in replies)
            uses = np.array([(reply.tokens, reply.cost) for reply in replies], float)
            spent, dearest = spent + uses.sum(axis=0), np.maximum(dearest, uses.max(axis=0))
            good = self._record(llm.identity, some, replies, by)
            rows, labelled, failed = rows[len(some) :], labelled + good, failed + len(some) - good
            if not good and (len(some) > 2 or failed > 2 + labelled):
                stopped = f"The LLM gave no usable answer. {replies[-1].error or ''}".strip()
        return FirstPass(labelled, failed, self.left - labelled, int(spent[0]), float(spent[1]), stopped, estimated)

    def _record(self, model: str, rows: list[int], replies: list[SlowAnswer], by: str | None) -> int:
        """Returns how many of the replies are usable. Their texts are not kept, since they may quote a row."""
        answers = [self.question.answer.find(reply.answer) for reply in replies]
        said = tuple(zip(rows, answers, (round(float(reply.confidence), 4) for reply in replies), strict=True))
        tokens, cost = sum(reply.tokens for reply in replies), float(sum(reply.cost for reply in replies))
        self._ledger.add(FirstPassBody(self._seq, model, said, tokens, cost, by))
        return sum(answer is not None for answer in answers)
