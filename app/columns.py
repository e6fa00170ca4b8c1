"""Finding a column that is known only after the decision, and building again without it.

No figure can show when a column was filled in. Such a column tends to say most about the decision, so the person who
knows is asked about that one.
"""

from collections.abc import Collection, Mapping, Sequence

import msgspec
import numpy as np
import pandas as pd

import solvi_engine as sv
from solvi_engine.built.building import fit_system
from solvi_engine.built.spec import Spec
from solvi_engine.errors import InputError
from solvi_engine.learn.examples import load_examples
from solvi_engine.ledger.verify import Progress
from solvi_engine.tables.columns import Column

SAMPLE, SHELVES, BANDS = 5_000, 10, 10
NOTABLE = 0.05


def telling(
    columns: Sequence[Column], values: Mapping[str, Sequence[object]], labels: Sequence[object]
) -> dict[str, float]:
    """For each column, the share of the doubt about the label that it removes alone; the highest first."""
    rows = [row for row in range(0, len(labels), len(labels) // SAMPLE + 1) if labels[row] is not None]
    answers = pd.Series([str(labels[row]) for row in rows], dtype="string")
    if answers.nunique() < 2:
        return {}
    shuffled = answers.sample(frac=1, random_state=0, ignore_index=True)  # many values tell something by chance
    shares = {}
    for column in columns:
        if column.kind != "id":
            cells = values[column.name]
            bands = _bands(column, pd.Series([cells[row] for row in rows], dtype=object))
            told = _entropy(bands + "\t" + shuffled) - _entropy(bands + "\t" + answers)
            shares[column.name] = max(0.0, told / _entropy(answers))
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def telling_in(workspace: sv.Workspace, spec: Spec) -> dict[str, float]:
    """The same for a sample of a version's examples."""
    assert spec.parts
    shelves = spec.parts.examples
    examples = load_examples(workspace.ledger, shelves[:: len(shelves) // SHELVES + 1])
    values = {column.name: [each.values[at] for each in examples] for at, column in enumerate(spec.columns)}
    return telling(spec.columns, values, [example.label for example in examples])


def question_about(shares: Mapping[str, float], left_out: Collection[str]) -> str | None:
    kept = [(name, share) for name, share in shares.items() if name not in left_out]
    if len(kept) < 2 or kept[0][1] < NOTABLE:
        return None
    return (
        f"“{kept[0][0]}” says more about the decision than any other column. Is it known when you decide? If it is "
        "filled in only afterwards, leave it out, or the report will promise more than the system can do."
    )


def build_without(system: sv.BuiltSystem, left_out: Collection[str], by: str | None, progress: Progress) -> str:
    """A new live version from the same examples. Returns its id."""
    stance = system.stance()
    if stance.flag or system.report.fit.sample:
        reason = stance.stopped or "The cases have moved on since its file was loaded."
        raise InputError(f"{reason} To change its columns, load a recent file on the Build page, under the same name.")
    return fit_system(
        system.questions,
        system.examples(),
        msgspec.structs.replace(system.spec.settings, exclude=tuple(left_out)),
        progress,
        catalog=system.catalog,
        slow=system.slow_path(),
        conditions=system.conditions,
        lookups=system.lookups,
        name=system.name,
        storage=system.storage,
        knowledge=system.knowledge,
    ).save(by=by, why="built again with other columns")


def _bands(column: Column, cells: "pd.Series[str]") -> "pd.Series[str]":
    """Of a text, only whether there is one. A blank is a band of its own."""
    if column.kind == "text":
        return cells.isna().astype("string")
    if column.kind == "category":
        return cells.astype("string").fillna("")
    ordered = pd.to_numeric(cells, errors="coerce") if column.kind == "number" else cells.astype("string")
    return (ordered.rank(pct=True).astype(float) * BANDS // 1).astype("string").fillna("")


def _entropy(values: "pd.Series[str]") -> float:
    shares = values.value_counts(normalize=True).to_numpy(float)
    return float(-(shares * np.log(shares)).sum())
