"""Python features that the peer lacks, in wall time on all cores."""

import os
import random
import resource
from importlib.resources import files
from itertools import count
from json import loads

import pandas as pd

import solvi_engine as sv
from benchmarks.speed.in_both import Results, Side, bank_calls
from benchmarks.speed.timing import typical, wall
from solvi_workbench.data import contracts, meetings, products

LAYER_REQUEST = {
    "state": "I was charged twice for my March subscription.",
    "questions": loads((files("solvi_workbench.data") / "layer_triage.json").read_bytes())["questions"],
}


def bank_frame(side: Side, size: int, seed: int = 0) -> pd.DataFrame:
    """Rows repeat beyond 100,000, to keep this process small."""
    rows = pd.DataFrame([case | {"y": label} for case, label in bank_calls(side.data, min(size, 100_000), seed)])
    return rows if size <= len(rows) else rows.sample(size, replace=True, random_state=seed, ignore_index=True)


def requests(side: Side, name: str, size: int, seed: int) -> pd.DataFrame:
    """A text set's rows, drawn again, each with a word added so that hardly any repeats."""
    source, draw = sv.read_table(side.data / name / "train.csv").set_axis(["text", "y"], axis=1), random.Random(seed)
    frame, words = source.sample(size, replace=True, random_state=seed), " ".join(source["text"]).split()
    return frame.assign(text=[f"{text} {draw.choice(words)}" for text in frame["text"]])


def tables(side: Side, size: int) -> Results:
    frame = bank_frame(side, size)
    for kind, name in (("CSV", "calls.csv"), ("Excel", "calls.xlsx")):
        yield f"Write {kind}", wall(lambda: sv.write_table(frame, side.folder / name))  # noqa: B023
        yield f"Read {kind}", wall(lambda: sv.read_table(side.folder / name))  # noqa: B023


def table_build(side: Side, size: int) -> Results:
    frame = bank_frame(side, size)
    with side.store() as workspace:
        yield "Table: build and store", wall(lambda: sv.build("y", frame, max_error=0.05, storage=workspace))
    yield "Table: peak memory of a build", _peak()


def text_build(side: Side, size: int) -> Results:
    frame = requests(side, "banking77", size, 0)
    with side.store() as workspace:
        yield "Banking77: build and store", wall(lambda: sv.build("y", frame, max_error=0.05, storage=workspace))
    yield "Banking77: peak memory of a build", _peak()


def texts(side: Side, size: int) -> Results:
    """Single decisions are on the test file, and are stored."""
    for name, title in (("banking77", "Banking77"), ("clinc150", "CLINC150")):
        train, test = (sv.read_table(side.data / name / f"{part}.csv") for part in ("train", "test"))
        with side.store() as workspace:
            system = sv.build(train.columns[1], train, max_error=0.05, name=name, storage=workspace)
            cases = [{"text": text} for text in test["text"].sample(500, random_state=0)]
            yield f"{title}: one stored decision", typical(system.ask, cases)
            many = requests(side, name, size, 1)[["text"]]
            yield f"{title}: decide and store all", wall(lambda: system.ask_many(many))  # noqa: B023


def pairs(side: Side, size: int) -> Results:
    yield from _build_and_ask("Pairs", "same", products.pairs(size // 4), products.pairs(50, 1), max_error=0.05)


def clauses(side: Side, size: int) -> Results:
    past, new = contracts.contracts(size), contracts.contracts(200, 1)
    yield from _build_and_ask("Clauses", list(contracts.CLAUSES), past, new, document="text", max_risk=0.03)


def _build_and_ask(title: str, question: object, past: pd.DataFrame, new: pd.DataFrame, **options: object) -> Results:
    made = []
    yield f"{title}: build", wall(lambda: made.append(sv.build(question, past, **options)))
    yield f"{title}: one decision", typical(made[0].ask, new.to_dict("records"))


def reviewing(side: Side, size: int) -> Results:
    """After `size` decisions of a table system."""
    new = bank_frame(side, size, 1)
    with side.store() as workspace:
        system = sv.build("y", bank_frame(side, 4_500), max_error=0.02, storage=workspace)
        outcomes = list(zip((one.id for one in system.ask_many(new.drop(columns="y"))), new["y"], strict=True))

        def review(_: int) -> None:
            workspace.reviews.answer(workspace.reviews.claim("Ann")[0], "no")

        yield "Claim and answer a case", typical(review, range(50))
        yield "Attach an outcome to each", wall(lambda: workspace.outcomes.attach_many(outcomes, by="Ann"))
        yield "Status", typical(workspace.status, ["y"] * 5)
        yield "Export with final answers", wall(lambda: workspace.records.export("y"))
        yield "Relearn", wall(lambda: workspace.relearn("y"))
        yield "Revise the promise", wall(lambda: system.revise(max_error=0.03))


def slow_path(side: Side, size: int) -> Results:
    """The model is a mock on loopback."""
    from solvi_engine.layer.service import Layer
    from tests.layer.mock_llm import MockLLM

    question, numbers = sv.Question("team", "Which team?", sv.Answer.choice(["billing", "technical"])), count()
    with MockLLM() as mock, side.store() as workspace:
        os.environ.update(mock.environment)
        layer, questions = Layer(workspace), LAYER_REQUEST["questions"]
        yield "Decision layer, reply cached", typical(lambda _: layer.evaluate("Twice", questions), range(size))
        yield (
            "Decision layer, calling a mock",
            typical(lambda _: layer.evaluate([next(numbers)], questions), range(size)),
        )
    with MockLLM(0.1) as mock:
        llm, cases = sv.LLM("mock", base_url=mock.url, concurrency=32), [{"text": f"case {n}"} for n in range(size)]
        yield "Slow calls of 0.1 s, 32 at a time", wall(lambda: llm.answer_many(question, cases))
        assert mock.most_active <= 32


def search(side: Side, size: int) -> Results:
    searcher = meetings.search(budget=size)
    yield "Search for a meeting's time", typical(searcher.run, (meetings.problem(seed, 6) for seed in range(20)))


def _peak() -> str:
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB"


WORK = {
    tables: ((4_500, 45_000), "rows"),
    table_build: ((100_000, 1_000_000), "rows"),
    text_build: ((10_000, 100_000), "texts"),
    texts: ((1_000, 100_000), "texts"),
    pairs: ((1_600, 16_000), "pairs"),
    clauses: ((300, 3_000), "contracts"),
    reviewing: ((1_000, 100_000), "decisions"),
    slow_path: ((100, 1_000), "calls"),
    search: ((20, 200), "attempts at most"),
}
