"""A labelling job, as its lead sees it."""

from dataclasses import asdict
from typing import Protocol

import pandas as pd

from solvi_engine.audit.certificates import document_of
from solvi_engine.core.questions import Answer, Option
from solvi_engine.core.wording import MAX_NOTE, checked_text, shown
from solvi_engine.errors import Conflict, InputError, NotFound
from solvi_engine.labelling.advancing import Advancer, add_round, cases_of
from solvi_engine.labelling.certificate import Certificate, certificate_of
from solvi_engine.labelling.first_pass import FirstPass, Posed
from solvi_engine.labelling.going_live import go_live
from solvi_engine.labelling.groups import SimilarRows, groups_of
from solvi_engine.labelling.guessing import FileLearner
from solvi_engine.labelling.items import naming_of
from solvi_engine.labelling.planning import NextRound
from solvi_engine.labelling.records import JobChangeBody, LabellingBody
from solvi_engine.labelling.results import JobStatus, result_of, status_of_job
from solvi_engine.labelling.starting import checked_answer
from solvi_engine.labelling.state import JobState
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.progress import Progress, no_progress
from solvi_engine.review.records import ReopenBody
from solvi_engine.review.team_records import MAX_DEFINITION
from solvi_engine.review.teamwork import Teamwork
from solvi_engine.slow.path import Estimate, as_slow_path, charged
from solvi_engine.systems.built import BuiltSystem
from solvi_engine.systems.registry import StorageWithRegistry
from solvi_engine.systems.system import check_name

MOST_GROUPS = 200


class JobStorage(StorageWithRegistry, Protocol):
    teamwork: Teamwork

    def receipt(self, record_id: str, *, html: bool = False) -> str: ...


class LabellingJob:
    """A file that is being labelled under a promise. Get one from `Workspace.label` or `Workspace.labelling`.

    Its cases wait in the review queue under the name `queue`. With that name, `Workspace.teamwork` changes its
    instructions, and defines, renames and merges its answers.

    Args:
        storage: The workspace that keeps it.
        advancer: What this process has worked out of its rows.
    """

    def __init__(self, storage: JobStorage, advancer: Advancer) -> None:
        self._storage, self._ledger, self._seq = storage, storage.ledger, advancer.seq
        self._advancer = advancer
        body = self._ledger.query(fetch_seq, self._seq).read(LabellingBody)
        self.name, self.queue, self.question = body.system, body.queue, body.question
        self.has_scores = body.columns.scores is not None

    def advance(self, *, progress: Progress = no_progress) -> JobStatus:
        """Learn from the answers so far and queue the next cases, if few are left. A server does this by itself.

        Args:
            progress: Called with what is happening and the share that is done.
        """
        return self._ledger.query(status_of_job, self._advancer.advance(progress))

    def status(self) -> JobStatus:
        """How far it is, and about how many more labels it will take. This changes nothing."""
        with self._ledger.database.read() as connection:
            return status_of_job(connection, JobState(connection, self._seq))

    def result(self, *, typed: bool = False) -> pd.DataFrame:
        """The rows in order, with `answer`, `answered_by` and `reviewer`. Erased rows are left out.

        The machine's labels are there only while they are certified, so it can be asked for at any time.

        Args:
            typed: Give each cell as the file had it, such as 1,200.50, for writing a file again.
        """
        with self._ledger.database.read() as connection:
            return result_of(connection, JobState(connection, self._seq), typed)

    def certificate(self) -> Certificate:
        """What is promised of `result`, and on what evidence. It is a Conflict until the job is done."""
        with self._ledger.database.read() as connection:
            return certificate_of(connection, self._finished(connection))

    def certified_result(self) -> tuple[pd.DataFrame, Certificate]:
        """The `result` with its cells as they were typed, and its `certificate`, both as of the same moment."""
        with self._ledger.database.read() as connection:
            state = self._finished(connection)
            return result_of(connection, state, True), certificate_of(connection, state)

    def signed(self, certificate: Certificate) -> str:
        """The `certificate` as JSON, with the receipt that proves it. `verify_receipt` checks it anywhere."""
        return document_of(asdict(certificate), self._storage.receipt(certificate.id))

    def groups(self, count: int = 12, *, progress: Progress = no_progress) -> list[SimilarRows]:
        """Groups of similar rows, largest first, to help name the answers.

        Args:
            count: The most groups to make.
            progress: Called with what is happening and the share that is done.
        """
        if type(count) is not int or not 1 <= count <= MOST_GROUPS:
            raise InputError(f"count is a whole number from 1 to {MOST_GROUPS}; got {shown(count)}.")
        if self.has_scores:
            raise InputError("This job's answers came with its file, so it has no groups to name.")
        state = self._ledger.query(JobState, self._seq)
        learner = self._advancer.guesser(state, progress)
        assert isinstance(learner, FileLearner)
        return groups_of(state, cases_of(self._ledger, state), learner.pool, count)

    def add_answer(self, answer: Option, *, by: str | None = None, definition: str = "") -> None:
        """Offer one more answer. Reviewers can also add one as they go. Adding it again only sets its definition.

        Args:
            answer: Its name.
            by: Who does it, for the ledger.
            definition: What it means, for reviewers and for an LLM.
        """
        answer, by = checked_answer(answer), checked_text(by, "A name") if by else None
        definition = checked_text(definition, "A definition", MAX_DEFINITION) if definition else ""
        with self._ledger.database.write() as connection:
            naming = naming_of(connection, self._seq, fetch_seq(connection, self._seq).read(LabellingBody))
            if str(answer) in naming.renames:
                raise InputError(f"{shown(answer)} is now called {shown(naming(answer))}. Rename that one instead.")
            if Answer("choice", naming.answers).find(answer) is None:
                self._ledger.append(connection, [JobChangeBody(self.queue, self._seq, by, answer)])
        if definition:
            self._storage.teamwork.define(self.queue, answer, definition, by=by or "Someone")

    def reopen(self, row: int, *, by: str, why: str) -> None:
        """Have a person label a row again, or label one that the machine has. The job is not done until then.

        Args:
            row: Its number in the file, from 1.
            by: Who does it, for the ledger.
            why: Their reason, for the reviewer and the ledger.
        """
        by, why = checked_text(by, "A name"), checked_text(why, "The reason", MAX_NOTE)
        with self._ledger.database.write() as connection:
            state = self._active(connection)
            if type(row) is not int or not 1 <= row <= state.job.count or row - 1 in state.erased:
                raise NotFound(f"“{self.name}” has no row {shown(row)}.")
            if row - 1 not in state.asks:
                (id,) = add_round(self._ledger, connection, state, NextRound([row - 1], None), None)
                self._ledger.append(connection, [ReopenBody(id, self.question, self.queue, by, why)])
                return
            id = fetch_seq(connection, state.asks[row - 1]).id
        self._storage.teamwork.reopen(id, by=by, why=why)

    def estimate_first_pass(self, llm: object, *, limit: int | None = None) -> Estimate:
        """The calls, tokens and cost of a first pass over the rows that are left. No model is called.

        Args:
            llm: An LLM, a back end's name, or a function of one case.
            limit: The most rows.
        """
        return Posed(self._ledger, self._ledger.query(JobState, self._seq), limit).estimate(as_slow_path(llm))

    def first_pass(
        self,
        llm: object,
        *,
        budget: float | None = None,
        token_budget: int | None = None,
        limit: int | None = None,
        by: str | None = None,
        progress: Progress = no_progress,
    ) -> FirstPass:
        """Have an LLM label rows from the job's instructions, within one or more of three limits.

        Its labels are suggestions and hints for the model. They never count as a person's. A second call goes on
        where the first stopped.

        Args:
            llm: An LLM, a back end's name, or a function of one case.
            budget: The most that this call spends, in the currency of the model's price.
            token_budget: The most tokens that it uses.
            limit: The most rows that it sends.
            by: Who does it, for the ledger.
            progress: Called with what is happening and the share that is done.
        """
        if budget is None and token_budget is None and limit is None:
            raise InputError(
                "Give a budget, a token budget or a limit on the rows. The estimate says what all would take."
            )
        by, state = checked_text(by, "A name") if by else None, self._ledger.query(self._active)
        if state.as_certified():
            raise Conflict(f"Every row of “{self.name}” has its label, so a first pass would change nothing.")
        path = charged(as_slow_path(llm), self._storage)
        return Posed(self._ledger, state, limit).run(path, budget, token_budget, by, progress)

    def go_live(
        self,
        name: str | None = None,
        *,
        keep_learning: bool = False,
        by: str | None = None,
        progress: Progress = no_progress,
    ) -> BuiltSystem:
        """Build a system for new cases from people's labels, under the job's promise. A second call gives it again.

        Args:
            name: The system's name; by default, the job's.
            keep_learning: As in `build`.
            by: Who does it, for the ledger.
            progress: Called with what is happening and the share that is done.
        """
        if (made := self.status().system) and name in (None, made):
            return self._storage.registry.built(made, None)
        name, by = check_name(self.name if name is None else name), checked_text(by, "A name") if by else None
        go_live(self._storage, self._ledger.query(self._finished), name, keep_learning, by, progress)
        return self._storage.registry.built(name, None)

    def archive(self, *, by: str, archived: bool = True) -> None:
        """Put it away: its cases stop waiting, and its labels stay.

        Args:
            by: Who does it, for the ledger.
            archived: False brings it back as it was.
        """
        change = JobChangeBody(self.queue, self._seq, checked_text(by, "A name"), archived=bool(archived))
        with self._ledger.database.write() as connection:
            if JobState(connection, self._seq).archived != change.archived:
                self._ledger.append(connection, [change])

    def _active(self, connection: Connection) -> JobState:
        if (state := JobState(connection, self._seq)).archived:
            raise InputError(f"“{self.name}” is archived. Bring it back first.")
        return state

    def _finished(self, connection: Connection) -> JobState:
        if not (status := status_of_job(connection, state := JobState(connection, self._seq))).done:
            raise Conflict(f"“{self.name}” is not done, so it has no certificate. {status.words}")
        return state

    def __repr__(self) -> str:
        return f"<LabellingJob {self.name}>"
