"""The promise when new topics arrive, and after relearning. Default settings, max_error 0.05, one request at a time."""

import random
import tempfile
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np

import solvi_engine as sv
from benchmarks.common import options, shares, table, tally
from solvi_engine.heads.encoder import get_encoder

Pairs = list[tuple[str, str]]
REFERENCE_SEED = 20261002
SEEDS = [REFERENCE_SEED, *range(101, 111)]  # development used 1 to 9
UNSEEN = {"banking77": 20, "clinc150": 39}  # about a quarter of the intents


@cache
def pairs_of(path: Path) -> Pairs:
    return list(sv.read_table(path).itertuples(index=False, name=None))


def remember_embeddings() -> None:
    """Embed each text once for all seeds. A vector does not depend on its batch, so the results are the same."""
    encoder, known = get_encoder(), {}
    encode = encoder.encode

    def cached(texts: Sequence[str]) -> Any:
        new = [text for text in set(texts) if text not in known]
        known.update(zip(new, encode(new), strict=True))
        return np.array([known[text] for text in texts]).reshape(len(texts), encoder.width)

    encoder.encode = cached  # type: ignore[method-assign]


def build(examples: Pairs, workspace: sv.Workspace | None = None, seed: int = 0) -> sv.BuiltSystem:
    return sv.build(
        "intent", [({"text": text}, label) for text, label in examples], max_error=0.05, storage=workspace, seed=seed
    )


def stream(system: sv.System, requests: Pairs) -> tuple[tuple[int, int, int], int | None]:
    """The tally, and after how many requests the flag was first up."""
    decisions = [system.ask({"text": text}) for text, _ in requests]
    flag = next((count for count, decision in enumerate(decisions, 1) if decision.drift), None)
    return tally(decisions, [label for _, label in requests]), flag


def protocol(folder: Path, seed: int) -> tuple[Pairs, Pairs, Pairs, Pairs]:
    """The examples, the requests before and after the shift, and further shifted requests that nothing has seen."""
    train, test, draw = pairs_of(folder / "train.csv"), list(pairs_of(folder / "test.csv")), random.Random(seed)
    unseen = set(draw.sample(sorted({label for _, label in train}), UNSEEN[folder.name]))
    examples = [pair for pair in train if pair[1] not in unseen]
    draw.shuffle(examples)
    draw.shuffle(test)
    first = set([place for place, pair in enumerate(test) if pair[1] not in unseen][:1_000])
    rest = [pair for place, pair in enumerate(test) if place not in first]
    chosen = draw.sample(range(len(rest)), 1_000)
    left = [rest[place] for place in sorted(set(range(len(rest))) - set(chosen))]
    return examples, [test[place] for place in sorted(first)], [rest[place] for place in chosen], left


def answer_queue(workspace: sv.Workspace, truth: dict[str, str]) -> int:
    claims = workspace.reviews.claim("true labels", 10_000)
    for claim in claims:
        workspace.reviews.answer(claim, truth[claim.input["text"]], new_label=True)
    return len(claims)


def relearn(workspace: sv.Workspace, truth: dict[str, str]) -> tuple[int, int]:
    """Answer the queue, relearn and promote. Returns the labels given, and those that relearning asked for on top."""
    reviewed = answer_queue(workspace, truth)
    result = workspace.relearn("intent")
    if result.waiting:
        answer_queue(workspace, truth)
        result = workspace.relearn("intent")
    assert result.version
    workspace.promote("intent", result.version)
    return reviewed, result.asked


def shift(folder: Path, seeds: Sequence[int], relearning: bool = True) -> None:
    rows, results, later = [], [], []
    for seed in seeds:
        examples, before, after, fresh = protocol(folder, seed)
        with tempfile.TemporaryDirectory() as scratch, sv.Workspace(scratch) as workspace:
            system = build(examples, workspace)
            (calm, early), (shifted, flag) = stream(system, before), stream(system, after)
            results.append((calm, early, shifted, flag or len(after)))
            rows.append([seed, shares(calm), early or "no", shares(shifted), flag or "never"])
            if relearning:
                reviewed, asked = relearn(workspace, dict(before + after))
                later.append((reviewed, asked, stream(workspace.system("intent"), fresh)[0]))
                rows[-1] += [f"{reviewed} + {asked}", shares(later[-1][2])]
    calms, earlies, shifteds, flags = zip(*results, strict=True)
    rows.append(["Pooled", shares(*calms), sum(map(bool, earlies)), shares(*shifteds), f"median {median(flags):g}"])
    header = [f"{folder.name}: seed", "Before", "Flag before", "After", "Flag after"]
    if relearning:
        reviewed_all, asked_all, relearned = zip(*later, strict=True)
        rows[-1] += [f"mean {mean(reviewed_all):.0f} + {mean(asked_all):.0f}", shares(*relearned)]
        header += ["Labels: queue + asked", "Relearned"]
    table(header, rows)


def rounds(folder: Path, seeds: Sequence[int]) -> None:
    """Three rounds need more shifted requests than the test rows hold, so 1,300 examples are held back for them."""
    results = []
    for seed in seeds:
        examples, _, after, fresh = protocol(folder, seed)
        known, draw = {label for _, label in examples}, random.Random(seed)
        strangers = draw.sample([pair for pair in pairs_of(folder / "train.csv") if pair[1] not in known], 700)
        pool = after + fresh + examples[:1_300] + strangers
        draw.shuffle(pool)
        with tempfile.TemporaryDirectory() as scratch, sv.Workspace(scratch) as workspace:
            found = [(stream(build(examples[1_300:], workspace), pool[:1_000])[0], 0, 0)]
            for start in (1_000, 2_000, 3_000):
                labels = relearn(workspace, dict(pool))
                found.append((stream(workspace.system("intent"), pool[start : start + 1_000])[0], *labels))
        results.append(found)
    rows = []
    for number, of_round in enumerate(zip(*results, strict=True)):
        tallies, reviewed, asked = zip(*of_round, strict=True)
        least = min(tallies, key=lambda counts: counts[1])
        rows.append([number, f"{mean(reviewed):.0f} + {mean(asked):.0f}", shares(*tallies), shares(least)])
    table(
        [f"{folder.name}: round", "Labels: queue + asked", "Next 1,000 requests, pooled", "Seed with least alone"], rows
    )


def out_of_scope(folder: Path, seeds: Sequence[int]) -> None:
    """All 150 intents are known; streams of 1,000 have out-of-scope rows mixed in."""
    results: dict[float, list[Any]] = {0.0: [], 0.05: [], 0.2: [], 0.5: []}
    for seed in seeds:
        draw, system = random.Random(seed), build(pairs_of(folder / "train.csv"), seed=seed)
        for share, found in results.items():
            count = round(1_000 * share)
            requests = draw.sample(pairs_of(folder / "oos_test.csv"), count) + draw.sample(
                pairs_of(folder / "test.csv"), 1_000 - count
            )
            draw.shuffle(requests)
            system.resume(by="benchmark", why="a new stream")
            found.append(stream(system, requests))
    rows = []
    for share, found in results.items():
        tallies, flags = zip(*found, strict=True)
        worst = max(tallies, key=lambda counts: counts[2] / max(counts[1], 1))
        rows.append([f"{share:.0%}", shares(*tallies), shares(worst), f"{sum(map(bool, flags))} of {len(flags)}"])
    table(["Out of scope", "Alone / wrong, pooled", "Seed with most wrong", "Streams with a flag"], rows)


def unshifted(folder: Path, seeds: Sequence[int]) -> None:
    """Twenty streams of 3,000 test rows in random order, four for each of five builds."""
    flags = []
    for seed in seeds[:5]:
        draw, system = random.Random(seed), build(pairs_of(folder / "train.csv"), seed=seed)
        for _ in range(4):
            system.resume(by="benchmark", why="a new stream")
            flags.append(stream(system, draw.sample(pairs_of(folder / "test.csv"), 3_000))[1])
    table(["Unshifted streams", "With a flag"], [[f"{len(flags)} of {folder.name}", sum(map(bool, flags))]])


PARTS: dict[str, tuple[Any, str]] = {
    "shift": (shift, "banking77"),
    "rounds": (rounds, "banking77"),
    "unshifted": (unshifted, "banking77"),
    "clinc": (partial(shift, relearning=False), "clinc150"),
    "out-of-scope": (out_of_scope, "clinc150"),
}


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=list(PARTS))
    given = parser.parse_args()
    remember_embeddings()
    for part in given.only:
        run, data = PARTS[part]
        run(given.data / data, given.seeds)


if __name__ == "__main__":
    main()
