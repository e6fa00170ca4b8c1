"""What the decision layer adds to the ledger: evaluations, and what was later said of them."""

from collections.abc import Sequence
from typing import Any

from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.followups import add_followups, link
from solvi_engine.ledger.records import Body, seq_of
from solvi_engine.ledger.views import Entry, View, dropping


class EvaluationBody(Body):
    """One request, with what the back end made of it. With an `error` it has no answers."""

    kind = "evaluation"
    backend: str  # its identity
    model: str  # as the server reported it
    mode: str
    questions: dict[str, Any]  # as they were sent
    state: Any = None
    decision: str | None = None  # where a system of the workspace answered: its decision, which holds the state
    readings: list[Any] = []  # each a `slow.backend.Reading`
    answers: dict[str, dict[str, Any]] = {}
    reply: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    estimated_tokens: int = 0  # those of them that are an upper bound, as the server gave no count
    cached: bool = False
    error: str | None = None


class JudgementBody(Body):
    """Which answers of an evaluation were right. It replaces any earlier judgement of that evaluation."""

    kind = "judgement"
    decision: str
    correct: dict[str, bool]
    note: str | None = None


def tenth_of(share: float) -> int:
    return min(int(share * 10 + 1e-9), 9)


def _on_evaluations(connection: Connection, entries: Sequence[Entry[EvaluationBody]]) -> None:
    for seq, _, _, body in entries:
        row = (seq, body.model, int(body.error is not None), body.input_tokens + body.output_tokens, body.cost)
        connection.execute("INSERT INTO evaluations VALUES (?, ?, ?, ?, ?, ?)", (*row, body.estimated_tokens))
        connection.executemany(
            "INSERT INTO confidences VALUES (?, ?, ?, ?, NULL)",
            [(seq, name, said["confidence"], tenth_of(said["confidence"])) for name, said in body.answers.items()],
        )
    if about_decisions := [entry for entry in entries if entry.body.decision]:
        link(connection, about_decisions)
        # And back: the caller has the evaluation's id, and erasing that must reach the state.
        add_followups(connection, ((entry.seq, seq_of(entry.body.decision or "")) for entry in about_decisions))


def _on_judgements(connection: Connection, entries: Sequence[Entry[JudgementBody]]) -> None:
    for entry in entries:
        seq = seq_of(entry.body.decision)
        connection.execute("UPDATE confidences SET correct = NULL WHERE seq = ?", (seq,))
        rows = [(int(right), seq, name) for name, right in entry.body.correct.items()]
        connection.executemany("UPDATE confidences SET correct = ? WHERE seq = ? AND question = ?", rows)
    link(connection, entries)


def _forget_judgements(connection: Connection, entries: Sequence[Entry[JudgementBody]]) -> None:
    judged = [(seq_of(entry.body.decision),) for entry in entries]
    connection.executemany("UPDATE confidences SET correct = NULL WHERE seq = ?", judged)


LAYER = View(
    revision=1,
    tables={
        "evaluations": "(seq INTEGER PRIMARY KEY, model TEXT, failed INTEGER, tokens BIGINT, cost DOUBLE PRECISION, "
        "estimated BIGINT)",
        "confidences": "(seq INTEGER, question TEXT, confidence DOUBLE PRECISION, tenth INTEGER, correct INTEGER, "
        "PRIMARY KEY (seq, question))",
    },
    on={EvaluationBody: _on_evaluations, JudgementBody: _on_judgements},
    forget={EvaluationBody: dropping("evaluations", "confidences"), JudgementBody: _forget_judgements},
)
