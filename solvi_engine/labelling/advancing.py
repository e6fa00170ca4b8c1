"""Takes a job one step on. Planning holds no lock, and is thrown away if another process was quicker."""

import threading
from typing import NamedTuple

import numpy as np

from solvi_engine.core.decision import Case
from solvi_engine.labelling.certificate import with_statement
from solvi_engine.labelling.guessing import Guesser, Guesses, guesser_for
from solvi_engine.labelling.planning import NextRound, least_stock, next_round, wanted_by_draft
from solvi_engine.labelling.records import BLIND_SAMPLE, TO_LABEL, RoundBody, RowBody, last_step
from solvi_engine.labelling.state import JobState, first_passes, rows_of_job, said_by_llm
from solvi_engine.ledger.chain import Ledger, fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.erasures import last_erasure
from solvi_engine.ledger.followups import followups_of
from solvi_engine.ledger.values import unpack_fields
from solvi_engine.progress import Progress, no_progress, part_of
from solvi_engine.review.records import AskBody, ReopenBody, ReviewBody


class _Prepared(NamedTuple):
    erased: set[int]
    guesser: Guesser


class Advancer:
    """One for each job in a process. It keeps the rows' vectors while the job needs them."""

    def __init__(self, ledger: Ledger, seq: int, guesser: Guesser | None = None) -> None:
        self._ledger, self.seq = ledger, seq
        self._read = _Prepared(set(), guesser) if guesser else None
        self._lock = threading.RLock()

    def advance(self, progress: Progress) -> JobState:
        with self._lock:
            while True:
                state = self._ledger.query(JobState, self.seq)
                if state.archived or state.as_certified():
                    self._read = None
                    return state if state.archived else self._settle(state)
                if not _needs_cases(state):
                    return state
                self._add_round(state, progress)

    def guesser(self, state: JobState, progress: Progress) -> Guesser:
        with self._lock:
            if self._read is None or self._read.erased != state.erased:
                self._read = _Prepared(state.erased, guesser_for(state.job, cases_of(self._ledger, state), progress))
            return self._read.guesser

    def keep_ahead(self) -> bool:
        """For a server: the rows are read before the stock runs low. Returns whether nothing is left to do."""
        state = self.advance(no_progress)
        if state.unasked and not state.archived and not state.as_certified():
            self.guesser(state, no_progress)
        return state.done and not state.waiting

    def _add_round(self, state: JobState, progress: Progress) -> None:
        guesser = self.guesser(state, part_of(progress, 0, 0.8))
        progress("Learning from the answers", 0.8)
        rng = np.random.default_rng([state.job.seed, len(state.items), state.job.count])
        guesses = guesser.guess(state, said_by_llm(self._ledger.query(first_passes, self.seq)), rng)
        progress("Choosing the next cases", 0.9)
        planned = next_round(state, guesser, guesses, rng)
        with self._ledger.database.write() as connection:
            if state.stamp == (last_step(connection, self.seq), last_erasure(connection)):
                add_round(self._ledger, connection, state, planned, guesses)

    def _settle(self, state: JobState) -> JobState:
        """Take back the cases that are not needed, and record the certificate unless it is there."""
        if not self._ledger.query(_unneeded, state) and (state.done or not self._ledger.query(is_finished, state)):
            return state
        with self._ledger.database.write() as connection:
            state = JobState(connection, self.seq)
            if withdrawn := _unneeded(connection, state):
                self._ledger.append(connection, [RoundBody(self.seq, withdrawn=withdrawn)])
            if not state.done and is_finished(connection, state) and (certificate := state.as_certified()):
                self._ledger.append(connection, [with_statement(certificate, state)])
            return JobState(connection, self.seq)


def cases_of(ledger: Ledger, state: JobState) -> list[Case]:
    """An erased row is empty."""
    rows = ledger.query(rows_of_job, state.seq, state.job.count)
    return [unpack_fields(rows[row].input) if row in rows else {} for row in range(state.job.count)]


def add_round(
    ledger: Ledger, connection: Connection, state: JobState, planned: NextRound, guesses: Guesses | None
) -> list[str]:
    """Returns the ids of the cases."""
    job, cause, asks = state.job, BLIND_SAMPLE if planned.draft else TO_LABEL, []
    for row in planned.rows:
        case = fetch_seq(connection, state.seq + 1 + row).read(RowBody).input
        suggestions = guesses.suggestions(row) if guesses and not planned.draft else ()
        language = guesses.strays.get(row, "") if guesses else ""
        asks.append(AskBody(job.queue, job.question, state.seq, row, case, cause, suggestions, language))
    expected = state.round.expected if state.round else None
    if planned.to_come is not None:
        expected = len(state.items) + round(planned.to_come)
    ledger.append(connection, [planned.draft] if planned.draft else [])
    ledger.append(connection, [RoundBody(state.seq, len(asks), expected)])
    return ledger.append(connection, asks)


def is_finished(connection: Connection, state: JobState) -> bool:
    """Whether every row has its label, and nobody has called one of them into doubt."""
    return bool(state.as_certified()) and not any(_is_doubted(connection, state.asks[row]) for row in state.waiting)


def _is_doubted(connection: Connection, ask: int) -> bool:
    return any(record.kind in (ReviewBody.kind, ReopenBody.kind) for record in followups_of(connection, ask))


def _unneeded(connection: Connection, state: JobState) -> tuple[tuple[int, str], ...]:
    """A case that a reviewer has in hand stays there."""
    asks = (state.asks[row] for row, item in state.waiting.items() if row in state.machine and not item.held)
    return tuple((ask, state.job.question) for ask in asks if not _is_doubted(connection, ask))


def _needs_cases(state: JobState) -> bool:
    is_stocked = sum(item.is_free for item in state.waiting.values()) >= least_stock(state)
    return not is_stocked and bool(wanted_by_draft(state) if state.draft else state.unasked)
