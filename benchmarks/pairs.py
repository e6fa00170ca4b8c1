"""Abt-Buy (Mudgal et al. 2018): F1 of the likeliest answer, and the share answered alone at max_risk 0.01."""

import time

import pandas as pd
from sklearn.metrics import f1_score

import solvi_engine as sv
from benchmarks.common import options, shares, table, tally


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--develop", action="store_true", help="build on train and measure on valid; test is not read")
    parser.add_argument("--seeds", type=int, default=3)
    chosen = parser.parse_args()
    names = ("train", "valid") if chosen.develop else ("train", "valid", "test")
    *past, new = (sv.read_table(chosen.data / "abt_buy" / f"{name}.csv") for name in names)
    labels, rows = new["label"].tolist(), []
    variants = [("default", seed, {}) for seed in range(chosen.seeds)]
    variants += [("one counterpart", 0, {"one_counterpart": True}), ("new records", 0, {"new_records": True})]
    for title, seed, settings in variants:
        start = time.process_time()
        system = sv.build("label", pd.concat(past), max_risk=0.01, seed=seed, **settings)
        seconds = time.process_time() - start
        decisions = system.ask_many(new.drop(columns="label"))
        likeliest = [decision.candidates[0][0] if decision.candidates else 0 for decision in decisions]
        counts = tally(decisions, labels)
        f1 = f1_score(labels, likeliest)
        rows.append([title, seed, f"{f1:.3f}", shares(counts), f"{counts[2] / counts[0]:.2%}", f"{seconds:.0f}"])
    table(["Build", "Seed", "F1", "Alone / wrong among them", "Risk", "CPU seconds to build"], rows)


if __name__ == "__main__":
    main()
