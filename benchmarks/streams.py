"""The promise on streams that change, with default settings and `keep_learning`.

After each batch a scripted reviewer answers the whole queue rightly, and `maintain` runs. A spot-checked answer counts
as given alone, with the system's answer. Development used seeds below 100.
"""

import random
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from statistics import mean, median
from typing import Any, NamedTuple

import solvi_engine as sv
from benchmarks.common import options, table
from benchmarks.topics import protocol, remember_embeddings

Case = tuple[dict[str, Any], Any]  # the input and its true answer
# The label, the rows to build on, the size of a batch, and the last row of the short protocol.
TABLES = {"weather": ("target", 4_000, 300, 13_000), "electricity": ("class", 5_000, 336, 15_000)}
OTHER = {"<=50K": ">50K", ">50K": "<=50K"}


class Answer(NamedTuple):
    alone: bool
    wrong: bool
    checked: bool


class Figures(NamedTuple):
    alone: float  # of the cases
    wrong: float  # this and the next: of the answers given alone
    checked: float

    @classmethod
    def of(cls, answers: Sequence[Answer]) -> "Figures":
        alone, wrong, checked = map(sum, zip(*answers, strict=True))
        return cls(alone / len(answers), wrong / max(alone, 1), checked / max(alone, 1))

    def __str__(self) -> str:
        return f"{self.alone:.1%} / {self.wrong:.1%}"


@contextmanager
def built(label: str, examples: Any, level: float, seed: int) -> Iterator[sv.Workspace]:
    with tempfile.TemporaryDirectory() as folder, sv.Workspace(folder) as workspace:
        sv.build(label, examples, max_error=level, name="stream", storage=workspace, seed=seed, keep_learning=True)
        yield workspace


@contextmanager
def copy_of(workspace: sv.Workspace) -> Iterator[sv.Workspace]:
    """So that one build serves several streams."""
    with tempfile.TemporaryDirectory() as to, sv.Workspace(shutil.copytree(workspace.folder, Path(to, "copy"))) as copy:
        yield copy


def play(
    workspace: sv.Workspace, cases: Sequence[Case], batch: int, *, singly: bool = False, review: bool = True
) -> list[Answer]:
    answers = []
    for start in range(0, len(cases), batch):
        inputs, labels = zip(*cases[start : start + batch], strict=True)
        system = workspace.system("stream")
        decisions = list(map(system.ask, inputs)) if singly else system.ask_many(inputs)
        for decision, label in zip(decisions, labels, strict=True):
            (verdict,), alone = decision.verdicts.values(), decision.by != "human"
            answers.append(Answer(alone, alone and decision.answer != label, bool(verdict.spot_check)))
        if review:
            truth = {decision.id: label for decision, label in zip(decisions, labels, strict=True)}
            for claim in workspace.reviews.claim("true labels", batch):
                workspace.reviews.answer(claim, truth[claim.decision_id], new_label=True)
            workspace.maintain()
    return answers


def cases_of(frame: Any, label: str) -> list[Case]:
    return list(zip(frame.drop(columns=label).to_dict("records"), frame[label].tolist(), strict=True))


def summary(runs: Sequence[Sequence[Answer]], level: float) -> list[object]:
    each, pooled = [Figures.of(run) for run in runs], Figures.of([answer for run in runs for answer in run])
    kept = f"{sum(figures.wrong <= level for figures in each)} of {len(each)}"
    return [pooled, kept, f"{max(f.wrong for f in each):.1%}", f"{mean(f.checked for f in each):.1%}"]


SUMMARY = ["Alone / wrong, pooled", "Seeds within the promise", "Most wrong", "Spot checks"]


def growth(workspace: sv.Workspace) -> str:
    size = sum(file.stat().st_size for file in Path(workspace.folder).glob("*.db"))
    return f"{len(workspace.versions.of('stream'))} versions, {size / 1e6:.0f} MB"


def in_time_order(name: str, data: Path, seeds: Sequence[int], whole: bool = True) -> None:
    label, first, batch, last = TABLES[name]
    frame, runs = sv.read_table(data / "streams" / f"{name}.csv"), []
    for seed in seeds:
        with built(label, frame[:first], 0.1, seed) as workspace:
            runs.append(play(workspace, cases_of(frame[first : None if whole else last], label), batch))
            print(name, seed, Figures.of(runs[-1][: last - first]), Figures.of(runs[-1]), growth(workspace), flush=True)
    rows = [[f"to row {last:,}", *summary([run[: last - first] for run in runs], 0.1)]]
    table([name, *SUMMARY], rows + [["the whole file", *summary(runs, 0.1)]] * whole)


def new_topics(name: str, reviews: Sequence[bool], data: Path, seeds: Sequence[int]) -> None:
    """A quarter of the intents arrive after 1,000 requests, which come one at a time. The queue is answered, or not."""
    remember_embeddings()
    runs: dict[bool, list[list[Answer]]] = {review: [] for review in reviews}
    for seed in seeds:
        examples, before, after = ([({"text": t}, label) for t, label in part] for part in protocol(data / name, seed))
        with built("intent", examples, 0.05, 0) as first:
            for review in reviews:
                with copy_of(first) as workspace:
                    runs[review].append(run := play(workspace, before + after, 50, singly=True, review=review))
                    figures = map(Figures.of, (run[:1_000], run[1_000:], run[-300:]))
                    print(name, seed, "read" if review else "unread", *figures, growth(workspace), flush=True)
    parts = {"before": slice(1_000), "after": slice(1_000, None), "its last 300": slice(-300, None), "all": slice(None)}
    for review in reviews:
        title = "queue answered every 50" if review else "no label read"
        rows = [[part, *summary([run[some] for run in runs[review]], 0.05)] for part, some in parts.items()]
        table([f"{name}, {title}", *SUMMARY], rows)


def new_policy(data: Path, seeds: Sequence[int]) -> None:
    """On Adult at 5%, a fifth of the true answers changes after 2,000 cases, and 3,000 follow."""
    train, test = (sv.read_table(data / "adult" / f"{part}.csv") for part in ("train", "test"))
    changes: dict[str, Callable[[dict[str, Any], random.Random], bool]] = {
        "at random": lambda _, draw: draw.random() < 0.2,
        "by age": lambda case, _: case["age"] <= 24,
    }
    runs: dict[str, list[list[Answer]]] = {}
    for seed in seeds:
        with built("income", train, 0.05, seed) as first:
            for (name, flips), batch in product(changes.items(), (50, 250)):
                draw = random.Random(seed)
                cases = draw.sample(cases_of(test, "income"), 5_000)
                cases[2_000:] = [(case, OTHER[y] if flips(case, draw) else y) for case, y in cases[2_000:]]
                with copy_of(first) as workspace:
                    runs.setdefault(f"{name}, batches of {batch}", []).append(play(workspace, cases, batch)[2_000:])
    rows = []
    for name, afters in runs.items():
        mistakes = [mistakes_until_kept(after, 0.05) for after in afters]
        within = f"{sum(count <= 150 for count in mistakes)} of {len(seeds)}"
        ends = Figures.of([answer for after in afters for answer in after[-1_000:]])
        rows.append([name, f"{mean(mistakes):.0f}", max(mistakes), within, ends])
    table(["New policy", "Wrong until the promise is back, mean", "Most", "At most 150", "Last 1,000 cases"], rows)


def mistakes_until_kept(answers: Sequence[Answer], level: float) -> int:
    """The wrong answers before the first point from which all the rest keep the `level`."""
    excess = sum(answer.wrong - level * answer.alone for answer in answers)
    for place, answer in enumerate(answers):
        if excess <= 1e-9:
            return sum(each.wrong for each in answers[:place])
        excess -= answer.wrong - level * answer.alone
    return sum(answer.wrong for answer in answers)


def unchanged(data: Path, seeds: Sequence[int]) -> None:
    """Against the calibrated threshold alone, which a system without storage keeps."""
    remember_embeddings()
    rows = []
    for name, label, size, batch in (("adult", "income", 10_000, 100), ("banking77", "category", 3_000, 50)):
        train, test = (sv.read_table(data / name / f"{part}.csv") for part in ("train", "test"))
        runs, fixed = [], []
        for seed in seeds:
            cases = random.Random(seed).sample(cases_of(test, label), size)
            with built(label, train, 0.05, seed) as workspace:
                runs.append(play(workspace, cases, batch))
            plain = sv.build(label, train, max_error=0.05, seed=seed).ask_many([case for case, _ in cases])
            fixed.append(mean(decision.by != "human" for decision in plain))
        rows.append([name, f"{mean(fixed):.1%}", *summary(runs, 0.05)])
    table(["Unchanged", "Alone without feedback", *SUMMARY], rows)


def cost(data: Path, seeds: Sequence[int]) -> None:
    """Processor time for one stored decision. It runs on the released version too, for comparison."""
    train, test = (sv.read_table(data / "adult" / f"{part}.csv") for part in ("train", "test"))
    cases, rows = cases_of(test, "income")[:10_000], []
    for review in (False, True):
        times = []
        for seed in seeds[:5]:
            with tempfile.TemporaryDirectory() as folder, sv.Workspace(folder) as workspace:
                system, spent = sv.build("income", train, max_error=0.05, storage=workspace, seed=seed), 0.0
                for start in range(0, len(cases), 100):
                    began = time.process_time()
                    truth = {system.ask(case).id: label for case, label in cases[start : start + 100]}
                    spent += time.process_time() - began
                    for claim in workspace.reviews.claim("true labels", 100) if review else ():
                        workspace.reviews.answer(claim, truth[claim.decision_id])
                times.append(spent / len(cases))
        rows.append(["answered every 100" if review else "left alone", f"{median(times) * 1e6:.0f} µs"])
    table(["The queue is", "One decision"], rows)


PARTS: dict[str, Callable[[Path, Sequence[int]], None]] = {
    **{name: partial(in_time_order, name) for name in TABLES},
    **{name: partial(new_topics, name, (True, False)) for name in ("banking77", "clinc150")},
    **{f"{name}-unread": partial(new_topics, name, (False,)) for name in ("banking77", "clinc150")},
    "policy": new_policy,
    "unchanged": unchanged,
    "cost": cost,
}


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=list(range(401, 411)))
    parser.add_argument("--only", choices=PARTS, nargs="+", default=list(PARTS))
    given = parser.parse_args()
    for part in given.only:
        PARTS[part](given.data, given.seeds)


if __name__ == "__main__":
    main()
