"""Confidence against what turned out to be right, for recorded outcomes and for labelled examples alike."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from solvi_engine.audit.store import Store
from solvi_engine.layer.records import tenth_of
from solvi_engine.ledger.database import where


class Bucket(NamedTuple):
    tenth: int
    size: int
    confidence: float
    accuracy: float

    def as_json(self) -> dict[str, Any]:
        return {
            "confidenceRange": f"{self.tenth / 10:.1f}-{(self.tenth + 1) / 10:.1f}",
            "n": self.size,
            "meanConfidence": round(self.confidence, 4),
            "observedAccuracy": round(self.accuracy, 4),
            "gap": round(self.confidence - self.accuracy, 4),
        }


class ModelUsage(NamedTuple):
    model: str
    requests: int
    failed: int
    tokens: int
    cost: float
    estimated_tokens: int


def buckets_of(answers: Iterable[tuple[float, bool]]) -> list[Bucket]:
    tenths: dict[int, list[tuple[float, bool]]] = {}
    for answer in answers:
        tenths.setdefault(tenth_of(answer[0]), []).append(answer)
    return [Bucket(tenth, len(rows), *map(fmean, zip(*rows, strict=True))) for tenth, rows in sorted(tenths.items())]


def calibration_error(buckets: Sequence[Bucket]) -> float:
    return fmean([abs(b.confidence - b.accuracy) for b in buckets], [b.size for b in buckets])


def recorded_buckets(workspace: Store, model: str | None = None) -> list[Bucket]:
    judged = "AND correct IS NOT NULL GROUP BY tenth ORDER BY tenth"
    rows = _answers(workspace, "tenth, count(*), avg(confidence), avg(correct)", model, judged)
    return [Bucket(tenth, size, float(confidence), float(accuracy)) for tenth, size, confidence, accuracy in rows]


def decision_stats(workspace: Store, model: str | None = None) -> dict[str, Any]:
    counts = "count(DISTINCT c.seq), count(DISTINCT CASE WHEN correct >= 0 THEN c.seq END), count(*), count(correct)"
    names = ("totalDecisions", "judgedDecisions", "totalAnswers", "judgedAnswers")
    buckets = [bucket.as_json() for bucket in recorded_buckets(workspace, model)]
    return dict(zip(names, _answers(workspace, counts, model)[0], strict=True)) | {"buckets": buckets}


def usage_by_model(workspace: Store) -> list[ModelUsage]:
    totals = "count(*), sum(failed), sum(tokens), sum(cost), sum(estimated)"
    sql = f"SELECT model, {totals} FROM evaluations GROUP BY model ORDER BY model"
    return [ModelUsage(*row) for row in workspace.ledger.database.rows(sql)]


def _answers(workspace: Store, columns: str, model: str | None, rest: str = "") -> list[Any]:
    conditions, values = where([("e.model = ?", model)])
    sql = f"SELECT {columns} FROM confidences c JOIN evaluations e ON e.seq = c.seq WHERE {conditions} {rest}"
    return workspace.ledger.database.rows(sql, values)
