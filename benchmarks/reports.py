"""Weak spots on Adult; the period report's intervals against Adult's labels; and its speed on a large ledger."""

import tempfile
import time
from pathlib import Path

import numpy as np

import solvi_engine as sv
from benchmarks.common import options, table
from solvi_engine.public import group_sentences
from solvi_engine.systems.grouped import GroupResults
from solvi_workbench.data import refunds

PARTS = 10  # into which the test rows are dealt, each a group with an interval of its own


def adult(data: Path, seeds: int) -> None:
    train, test = (sv.read_table(data / "adult" / f"{part}.csv") for part in ("train", "test"))
    labels, rows, covered = test.pop("income").to_numpy(), [], []
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as folder, sv.Workspace(folder) as workspace:
            system = sv.build("income", train, max_error=0.05, storage=workspace, seed=seed)
            system.grouped = GroupResults()  # as after a restart, when the examples are scored again
            start = time.process_time()
            spots = [spot for spot in system.weak_spots().found if spot.limit.kind == "max_error"]
            first = [group_sentences.where(spots[0]), group_sentences.with_span(spots[0].share)] if spots else ["", ""]
            rows.append([seed, *first, f"{time.process_time() - start:.1f} s"])
            parts = np.random.default_rng(seed).integers(PARTS, size=len(test))
            decisions = system.ask_many(test.assign(part=[f"part {part}" for part in parts]))
            truth = {decision.id: label for decision, label in zip(decisions, labels, strict=True)}
            while claims := workspace.reviews.claim("Ann", 1_000):
                for claim in claims:
                    workspace.reviews.answer(claim, truth[claim.decision_id])
            alone = np.array([decision.by != "human" for decision in decisions])
            wrong = alone & (np.array([decision.answer for decision in decisions]) != labels)
            for group in workspace.report("income", by="part").groups[0].groups:
                own = parts == int(group.name.split()[1])
                pairs = (group.error, own & alone), (group.missed[">50K"], own & (labels == ">50K"))
                covered.append([share and share.low <= wrong[among].mean() <= share.high for share, among in pairs])
    table(["Seed", "The first weak spot", "Wrong there", "CPU"], rows)
    table(["Groups", "Error covered", "Misses covered"], [[len(covered), *(f"{x:.1%}" for x in np.mean(covered, 0))]])


def speed(size: int) -> None:
    with tempfile.TemporaryDirectory() as folder, sv.Workspace(folder) as workspace:
        system = sv.build("decision", refunds.examples(), max_error=0.05, storage=workspace)
        for first in range(0, size, 50_000):
            cases = refunds.examples(min(50_000, size - first), 10_000 + first)
            decisions = system.ask_many(cases.drop(columns="decision"))
            pairs = zip(decisions, cases["decision"], strict=True)
            drawn = [(each.id, label) for each, label in pairs if each["decision"].spot_check]
            workspace.outcomes.attach_many(drawn, by="Ann", sample="random")
        rows = []
        for by in ([], ["reason"], ["reason", "amount", "received"]):
            start = time.process_time()
            report = workspace.report("decision", by=by)
            rows.append([f"{report.volumes.cases:,}", ", ".join(by), f"{time.process_time() - start:.1f} s"])
    table(["Decisions (synthetic)", "By", "CPU"], rows)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--decisions", type=int, default=1_000_000)
    given = parser.parse_args()
    if given.seeds:
        adult(given.data, given.seeds)
    if given.decisions:
        speed(given.decisions)


if __name__ == "__main__":
    main()
