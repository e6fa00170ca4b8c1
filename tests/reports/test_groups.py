"""A version's results by group."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

import solvi_engine as sv
from solvi_engine.public import sensitive_among
from solvi_engine.tables.columns import Column
from solvi_engine.tables.grouping import grouping


def loans(count=3_000):
    """Synthetic. In the north, the label is noisier than the model can know without that column."""
    draw = np.random.default_rng(0)
    score, region = draw.normal(size=count), draw.choice(["north", "south", "east", "west", "isles"], count)
    flipped = draw.random(count) < np.where(region == "north", 0.25, 0.01)
    return pd.DataFrame(
        {
            "score": score.round(3),
            "sex": draw.choice(["f", "m"], count),
            "region": region,
            "agent": draw.choice(["Quillfeather", "Birch", "Stone"], count, p=[0.02, 0.49, 0.49]),
            "label": np.where((score > 0) ^ flipped, "pay", "refuse"),
        }
    )


def test_a_column_that_no_model_reads_shows_its_weak_group_and_an_erased_value_goes(workspace):
    frame = loans()
    system = sv.build("label", frame, max_error=0.1, exclude=["region", "agent"], name="loans", storage=workspace)
    records, table = workspace.records.count(), system.groups("region")
    north = next(group for group in table.groups if group.name == "north")
    assert not table.read and system.groups("sex").read and north.error.low > 0.2
    assert sum(group.cases for group in table.groups) == table.overall.cases == 3_000 - system.report.examples["fit"]
    assert table.overall.error.hits == sum(row.wrong for row in system.report.classes)
    assert sum(share.hits for share in north.missed.values()) == north.error.hits
    assert (system.weak_spots().found[0].where, system.weak_spots().found[0].segment) == ({"region": "north"}, "region")
    text = system.explain(by="agent")
    assert all(words in text for words in ('segments=["region"]', "The model reads “sex”.", "Quillfeather: "))
    assert workspace.records.count() == records
    with pytest.raises(sv.SolviError, match="Did you mean “region”"):
        system.groups("regoin")

    workspace.erase_value("Quillfeather", by="Ann", why="asked")
    assert {group.name for group in system.groups("agent").groups} == {"Birch", "Stone"}


def test_without_a_promise_or_a_protected_trait_nothing_is_claimed():
    system = sv.build("label", loans(300), max_error=0.001, exclude=["sex"])
    assert system.weak_spots().found == () and "The model reads “" not in system.explain()
    assert system.groups("sex").overall.error is None


@pytest.mark.parametrize(
    ("column", "cells", "names"),
    [
        (Column("n", "number"), list(range(100)), ["19 or less", "20 to 39", "40 to 59", "60 to 79", "80 or more"]),
        (Column("n", "number"), [3, "3", 1.5, None, "?", "many"], ["1.5", "3", "(blank)", "(unreadable)"]),
        (
            Column("n", "number"),
            [0] * 90 + [n + 0.5 for n in range(8)] * 2,
            ["0", "over 0 to under 2", "2 to under 4", "4 to under 6.5", "6.5 or more"],
        ),
        (Column("n", "number"), [-1e308, 1e308, *[5] * 20, *range(6, 14)], None),
        ("day", [str(date(2026, 1, 1) + timedelta(n)) for n in range(120)], [f"2026-0{n}" for n in (1, 2, 3, 4)]),
        ("who", [f"person {n}" for n in range(9)] + ["Acme"] * 30, ["Acme", "(other values)"]),
        (Column("t", "text"), ["a", "bb", "cc"], ["1 characters", "2 characters"]),
        ("odd", [{"a": 1}, [1], None, b"x", float("nan"), 2**2000], None),
        ("none", [], []),
    ],
)
def test_any_column_falls_into_groups(column, cells, names):
    found = grouping(column, cells)
    assert sorted(set(found.codes.tolist())) == list(range(len(found.names))) and len(found.codes) == len(cells)
    assert names in (None, found.names)


def test_protected_traits_are_told_by_name():
    traits = ["Sex", "applicantAge", "age", "age_group", "date_of_birth", "marital-status", "Race", "native_country"]
    others = ["account_age", "age_of_car", "page", "average", "trace_id", "sussex", "country", "mileage"]
    assert sensitive_among(traits + others) == traits
