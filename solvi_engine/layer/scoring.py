"""Scoring a back end or a system on labelled examples. No answer is recorded, and no cached reply is used."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from math import ceil, floor, fsum
from statistics import fmean
from typing import Any, NamedTuple

from msgspec import Struct

from solvi_engine.core.questions import Option
from solvi_engine.errors import BackendError
from solvi_engine.layer.datasets import Dataset, LabelledState
from solvi_engine.layer.stats import Bucket, buckets_of, calibration_error
from solvi_engine.layer.systems import SystemReader, case_for, widened
from solvi_engine.progress import Progress, no_progress
from solvi_engine.slow.answers import Answers, answers_from, asks_of
from solvi_engine.slow.backend import Backend, BackendResult
from solvi_engine.slow.path import Estimate
from solvi_engine.slow.waiting import reporting, side_by_side
from solvi_engine.systems.built import BuiltSystem
from solvi_engine.systems.system import System

QUIET_SECONDS = 3  # After this long without a reply, the progress says so.


class Score(Struct):
    """A failed answer counts as wrong in `accuracy`, and is left out of the rest."""

    answers: int
    failed: int
    unsure: int  # given with no confidence
    accuracy: float
    ece: float | None  # over ten bins of the top probability
    mean_confidence: float | None  # the mean margin
    mean_probability: float | None  # the mean top probability


class Scorecard(Struct):
    dataset: str
    dataset_hash: str
    examples: int
    backend: str
    model: str
    overall: Score
    by_question: dict[str, Score]
    by_tag: dict[str, Score]
    buckets: list[Bucket]
    latency_ms: dict[str, float]  # mean, p50 and p95 of an example
    tokens: int
    cost: float
    errors: dict[str, int]
    estimated_tokens: int = 0  # those of the tokens that are an upper bound, as the server gave no count


class _Mark(NamedTuple):
    question: str
    tags: tuple[str, ...]
    right: bool = False
    top: float | None = None  # None: it failed
    confidence: float = 0.0


class _Run(NamedTuple):
    result: BackendResult
    marks: list[_Mark]
    milliseconds: float
    error: str | None


def estimate(model: Backend | System, dataset: Dataset) -> Estimate:
    """For a system, what its System 2 would use if it were handed every example."""
    if isinstance(model, Backend):
        return model.estimate_reads([(example.state, asks_of(example.questions)) for example in dataset.examples])
    if isinstance(model, BuiltSystem) and (slow := model.slow_in_use()):
        cases = [case_for(model, example.state) for example in dataset.examples]
        calls, tokens, costs = zip(*(slow.estimate(question, cases) for question in model.questions), strict=True)
        return Estimate(sum(calls), sum(tokens), None if None in costs else fsum(costs))
    return Estimate(len(dataset.examples), 0, None)


def score(model: Backend | System, dataset: Dataset, progress: Progress = no_progress) -> Scorecard:
    read, total = _reader(model), len(dataset.examples)
    ended = [time.monotonic()]  # the start, and when each example ended

    def standing() -> tuple[str, float]:
        done, quiet = len(ended) - 1, time.monotonic() - ended[-1]
        waiting = f", and no reply for {quiet:.0f} s" if quiet >= QUIET_SECONDS else ""
        return f"Asking {model.name}: {done:,} of {total:,} done{waiting}", done / total

    def run(example: LabelledState) -> _Run:
        started = time.perf_counter()
        result = read(example)
        answers: Answers = {}
        error = result.fault
        try:
            answers = {} if error else answers_from(example.questions, result.readings)
        except BackendError as fault:
            error = fault
        milliseconds = (time.perf_counter() - started) * 1000
        ended.append(time.monotonic())
        marks = [_mark(example, name, answers.get(name)) for name in example.expected]
        return _Run(result, marks, milliseconds, str(error) if error else None)

    progress(*standing())
    if isinstance(model, Backend):
        model.load()
        examples, at_once = list(dataset.examples), model.concurrency
    else:
        examples, at_once = [each._replace(questions=widened(model, each.questions)) for each in dataset.examples], 1
    with reporting(progress, standing):
        runs = side_by_side(run, examples, at_once)
    progress(*standing())
    marks = [mark for run in runs for mark in run.marks]
    times = sorted([run.milliseconds for run in runs if not run.error] or [run.milliseconds for run in runs])
    return Scorecard(
        dataset=dataset.name,
        dataset_hash=dataset.hash,
        examples=len(runs),
        backend=model.identity if isinstance(model, Backend) else f"system {model.name} {model.version}",
        model=BackendResult(calls=[call for run in runs for call in run.result.calls]).model or model.name,
        overall=_score(marks),
        by_question=_grouped((mark.question, mark) for mark in marks),
        by_tag=_grouped((tag, mark) for mark in marks for tag in mark.tags),
        buckets=_buckets(marks),
        latency_ms={"mean": fmean(times)} | {f"p{p}": times[ceil(p * len(times) / 100) - 1] for p in (50, 95)},
        tokens=sum(run.result.input_tokens + run.result.output_tokens for run in runs),
        cost=fsum(run.result.cost for run in runs),
        errors=dict(Counter(run.error for run in runs if run.error).most_common(5)),
        estimated_tokens=sum(run.result.estimated_tokens for run in runs),
    )


def _reader(model: Backend | System) -> Callable[[LabelledState], BackendResult]:
    if isinstance(model, Backend):
        read = model.reader(cache=False)
        return lambda example: read(example.state, asks_of(example.questions))
    return lambda example: SystemReader(model, example.questions).result(
        model.preview(case_for(model, example.state)), guess=True
    )


def _mark(example: LabelledState, name: str, answer: dict[str, Any] | None) -> _Mark:
    if answer is None:
        return _Mark(name, example.tags)
    said: Option = answer[answer["type"]]
    if answer["type"] == "noul":
        said = "yes" if answer["noul"] >= 0.5 else "no"
    elif answer["type"] == "score":
        said = floor(answer["score"] + 0.5)  # half goes up, which `round` would not do
    top = max(answer["probabilities"].values())
    return _Mark(name, example.tags, said == example.expected[name], top, answer["confidence"])


def _buckets(marks: Sequence[_Mark]) -> list[Bucket]:
    return buckets_of((mark.top, mark.right) for mark in marks if mark.top is not None)


def _score(marks: Sequence[_Mark]) -> Score:
    margins = [mark.confidence for mark in marks if mark.top is not None]
    counted = (len(marks), len(marks) - len(margins), margins.count(0), fmean(mark.right for mark in marks))
    if not margins:
        return Score(*counted, None, None, None)
    top = fmean(mark.top for mark in marks if mark.top is not None)
    return Score(*counted, calibration_error(_buckets(marks)), fmean(margins), top)


def _grouped(pairs: Iterable[tuple[str, _Mark]]) -> dict[str, Score]:
    groups: dict[str, list[_Mark]] = {}
    for name, mark in pairs:
        groups.setdefault(name, []).append(mark)
    return {name: _score(marks) for name, marks in groups.items()}
