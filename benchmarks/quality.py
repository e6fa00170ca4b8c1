"""The share answered alone and its error: train to build, test to decide, default settings, max_error 0.05."""

import tempfile
import time

import solvi_engine as sv
from benchmarks.common import options, shares, table, tally

LABELS = {"banking77": "category", "adult": "income", "clinc150": "label"}


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--seeds", type=int, default=1, help="how many, from 0")
    parser.add_argument("--only", choices=LABELS)
    given = parser.parse_args()
    rows = []
    for name in [given.only] if given.only else LABELS:
        train, test = (sv.read_table(given.data / name / f"{part}.csv") for part in ("train", "test"))
        labels = test.pop(LABELS[name])
        for seed in range(given.seeds):
            with tempfile.TemporaryDirectory() as folder, sv.Workspace(folder) as workspace:
                start = time.perf_counter()
                system = sv.build(LABELS[name], train, max_error=0.05, storage=workspace, seed=seed)
                seconds = time.perf_counter() - start
                decisions = system.ask_many(test)
                sizes = [len(workspace.records.get(decision.id).body or b"") for decision in decisions]
                result, flag = shares(tally(decisions, labels)), "yes" if decisions[0].drift else "no"
                rows.append(
                    [name, seed, result, flag, f"{seconds:.1f} s", f"{sum(sizes) // len(sizes)} / {max(sizes)}"]
                )
    table(["Data", "Seed", "Alone / wrong", "Flag", "Build, wall time", "Record body in bytes, mean / most"], rows)


if __name__ == "__main__":
    main()
