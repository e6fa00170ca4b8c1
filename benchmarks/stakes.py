"""Money: what a recommended promise is worth, what 500 reviews find, whether estimates stay fair, and the speed."""

import random
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import solvi_engine as sv
from benchmarks.common import options, table
from solvi_engine.review.labels import labelled_within

REVIEWS = 500
# The file, its label, the positive answer, the rows to build on, and a promise that leaves a long queue.
TABLES = [
    ("adult/train.csv", "income", ">50K", 8_000, 0.02),
    ("bank_marketing/bank.csv", "y", "yes", 2_000, 0.02),
    ("mammography/mammography.csv", "finding", "calcification", 5_000, 0.002),
]


def positives(data: Path, seeds: int) -> None:
    rows = []
    for file, label, positive, size, level in TABLES:
        found = []
        for seed in range(seeds):
            frame = sv.read_table(data / file).sample(frac=1, random_state=seed)
            with tempfile.TemporaryDirectory() as folder, sv.Workspace(folder) as workspace:
                system = sv.build(label, frame[:size], max_error=level, name="a", storage=workspace, seed=seed)
                system.ask_many(frame[size : size + 6_000])
                waiting = workspace.reviews.peek(limit=10**6)
                workspace.money.set_costs("a", sv.Costs(review=1, missed={positive: 50}, mistake=5))
                handed = [each for each in waiting if each.verdict.candidates]
                likeliest = sorted(handed, key=lambda each: -dict(each.verdict.candidates)[positive])
                lists = waiting, waiting[:REVIEWS], workspace.reviews.claim("Ann", REVIEWS), likeliest[:REVIEWS]
                counts = [sum(each.input[label] == positive for each in claims) for claims in lists]
                found.append([len(waiting), len(waiting) - len(handed), *counts])
        rows.append([file.partition("/")[0], *(f"{statistics.mean(each):,.0f}" for each in zip(*found, strict=True))])
    table(["Data", "Waiting", "Spot checks", "Positives", "Oldest first", "Expected cost", "Probability alone"], rows)


def worth(data: Path, seeds: int) -> None:
    """The true net value of 1,000 later cases. A review costs 1, and a mistake other than a miss 5."""
    rows = []
    for file, label, positive, size, _ in TABLES:
        for missed, reviews in ((50, None), (10, None), (50, 150)):
            costs = sv.Costs(review=1, missed={positive: missed}, mistake=5, reviews_a_day=reviews, cases_a_day=1_000)
            found = []
            for seed in range(seeds):
                frame, figures = sv.read_table(data / file).sample(frac=1, random_state=seed), []
                later = frame[size : size + 6_000]
                for terms in ({"max_error": 0.05}, {"costs": costs}):
                    system = sv.build(label, frame[:size], seed=seed, **terms)
                    pairs = zip(system.ask_many(later), later[label], strict=True)
                    alone = [(truth, each.answer) for each, truth in pairs if each.by != "human"]
                    spared = len(alone) * (1 - system.report.spot_checks)
                    net = spared - sum(costs.of(*pair) for pair in alone if pair[0] != pair[1])
                    figures += [1_000 * net / len(later), 1_000 * (1 - spared / len(later))]
                found.append(figures)
            means = (f"{statistics.mean(each):,.0f}" for each in zip(*found, strict=True))
            rows.append(
                [file.partition("/")[0], missed, reviews or "any", *means, f"{max(each[3] for each in found):,.0f}"]
            )
    header = ["Data", "A miss", "Capacity", "At 5%: net", "reviews", "Recommended: net", "reviews", "most reviews"]
    table(header, rows)


def by_amount(workspace: sv.Workspace) -> sv.System:
    catalog = sv.Catalog()
    catalog.rule("pay")(lambda amount: None)
    system = sv.System(catalog, [sv.Question("pay", "Pay?", sv.Answer.yes_no())], name="a", storage=workspace)
    system.save()
    return system


def fairness(seeds: int) -> None:
    """Synthetic: exactly the amounts below 500, half of all, are to be refused. The team reaches 30% of the cases."""
    found = []
    for seed in range(seeds):
        draw, answers = random.Random(seed), []
        with tempfile.TemporaryDirectory() as folder, sv.Workspace(folder) as workspace:
            system = by_amount(workspace)
            workspace.teamwork.set_order("a", "largest", column="amount", by="Lead")
            for _ in range(5):
                system.ask_many({"amount": draw.randrange(1_000)} for _ in range(draw.randrange(700, 1_300)))
                with workspace.ledger.commits.deferred(lambda: None):
                    for claim in workspace.reviews.claim("Ann", 300):
                        answers.append("no" if claim.input["amount"] < 500 else "yes")
                        workspace.reviews.answer(claim, answers[-1])
            sample = workspace.ledger.query(labelled_within, "a", 0, 10**6)
        refused = [each.answer == '"no"' for each in sample]
        weighted = statistics.fmean(refused, [1 / each.chance for each in sample])
        found.append((answers.count("no") / len(answers), statistics.fmean(refused), weighted))
    cells = [
        f"{statistics.mean(each):.1%} ± {statistics.stdev(each) / seeds**0.5:.1%}" for each in zip(*found, strict=True)
    ]
    table(["To be refused, in truth", "Among all reviews", "In the fair sample", "Weighted"], [["50%", *cells]])


def timed(work: Callable[[], object], times: int = 1) -> str:
    seconds = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return f"{statistics.median(seconds) * 1_000:,.1f} ms"


def speed(location: str) -> None:
    draw = random.Random(0)
    with sv.Workspace(location) as workspace:
        system, reviews, own = by_amount(workspace), workspace.reviews, sv.Filter("a")

        def ask(count: int) -> None:
            system.ask_many({"amount": draw.randrange(10**6)} for _ in range(count))

        def measure() -> list[str]:
            return [
                timed(lambda: reviews.answer(reviews.claim("Ann", filter=own)[0], "yes"), 100),
                timed(lambda: reviews.claim("Bob", 10), 20),
                timed(lambda: ask(1), 100),
                timed(lambda: ask(5_000)),
            ]

        ask(100_000)
        before = measure()
        ordering = timed(lambda: workspace.teamwork.set_order("a", "largest", column="amount", by="Lead"))
        rows = [["Oldest first", *before, ""], ["Largest first", *measure(), ordering]]
    table(["100,000 waiting", "Claim and answer", "Claim 10", "Hand 1 over", "Hand 5,000 over", "Set it"], rows)


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("part", choices=["positives", "worth", "fairness", "speed"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--workspace", help="for speed: the address of an empty PostgreSQL schema, in place of SQLite")
    given = parser.parse_args()
    if given.part == "positives":
        positives(given.data, given.seeds)
    elif given.part == "worth":
        worth(given.data, given.seeds)
    elif given.part == "fairness":
        fairness(given.seeds)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            speed(given.workspace or scratch)
