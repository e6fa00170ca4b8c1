from datetime import date, timedelta

import numpy as np
import pytest

from solvi_engine.tables.columns import Column
from solvi_engine.training.split import split

AMOUNT, NOTE = Column("amount", "number"), Column("note", "text")


def numbers(count):
    return [AMOUNT], [(row,) for row in range(count)], np.arange(count) % 2


def sides(parts):
    side = np.empty(len(parts.units), int)
    side[parts.fit], side[parts.calibration], side[parts.test] = 0, 1, 2
    return side


@pytest.mark.parametrize("count", [1, 2, 3, 100, 5_000])
def test_every_row_lands_on_one_side(count):
    parts = split(*numbers(count), seed=1)
    assert sorted([*parts.fit, *parts.calibration, *parts.test]) == list(range(count))
    assert len(parts.fit) >= 1


def test_a_hundred_rows_leave_enough_to_prove_five_percent():
    assert len(split(*numbers(100), seed=1).calibration) >= 45


def test_the_seed_decides_and_the_order_of_the_file_does_not():
    first, again, other = (split(*numbers(2_000), seed=seed) for seed in (1, 1, 2))
    assert list(first.calibration) == list(again.calibration) != list(other.calibration)
    assert first.calibration.mean() == pytest.approx(1_000, abs=80)


def test_texts_that_differ_by_case_and_spacing_stay_together():
    rows = [(f"Card  number {n}",) for n in range(100)] + [(f" card NUMBER\n{n}",) for n in range(100)]
    parts = split([NOTE], rows, [0] * 200, seed=1)
    assert len(set(parts.units)) == 100
    assert list(sides(parts)[:100]) == list(sides(parts)[100:])


def test_a_common_text_is_one_unit_when_there_is_nothing_else():
    rows = [("thanks",)] * 100 + [(f"text {n}",) for n in range(100)]
    assert len(set(split([NOTE], rows, [0] * 200, seed=1).units)) == 101


def test_blank_texts_and_equal_rows_of_categories_are_no_repeats():
    assert len(set(split([NOTE], [(None,), ("",), (" ",)] * 10, [0] * 30, seed=1).units)) == 30
    flags = [Column(name, "category") for name in "abc"]
    assert len(set(split(flags, [("yes", "no", "yes")] * 300, [0] * 300, seed=1).units)) == 300


def test_repeats_link_through_ids_texts_and_groups():
    rows = [(n, f"text {n}") for n in range(100)]
    ids, groups = list(range(100)), list(range(100))
    ids[1], rows[2], groups[3] = 0, (2, "text 1"), 2
    units = split([AMOUNT, NOTE], rows, [0] * 100, groups=groups, ids=[ids], seed=1).units
    assert len(set(units[:4])) == 1
    assert len(set(units)) == 97


def test_a_stock_phrase_and_an_id_of_few_values_glue_nothing():
    rows = [(n, "see attached" if n % 2 else f"text {n}") for n in range(500)]
    parts = split([AMOUNT, NOTE], rows, [0] * 500, ids=[[n % 5 for n in range(500)]], seed=1)
    assert len(set(parts.units)) == 500
    assert len(parts.notes) == 2


def test_a_second_id_that_would_chain_everything_is_not_followed():
    buyers, sellers = np.arange(1_000) // 5, np.random.default_rng(0).integers(200, size=1_000)
    parts = split(*numbers(1_000), ids=[buyers.tolist(), sellers.tolist()], seed=1)
    assert len(set(parts.units)) == 200
    assert "id column 2" in parts.notes[0]


def test_groups_are_kept_whole_however_few():
    groups = np.arange(600) % 6
    side = sides(split(*numbers(600), groups=groups.tolist(), seed=1))
    assert all(len(set(side[groups == group])) == 1 for group in range(6))
    assert set(side) == {0, 1}


def test_by_time_the_oldest_fit_and_the_newest_test():
    days = np.random.default_rng(0).permutation(400)
    times = [date(2026, 1, 1) + timedelta(int(day)) if day else None for day in days]
    parts = split(*numbers(400), times=times, seed=1)
    assert days[parts.fit].max() < days[parts.calibration].min()
    assert days[parts.calibration].max() < days[parts.test].min()


@pytest.mark.parametrize(
    ("count", "least_share", "sizes"),
    [(1_000, 0.0, (400, 600, 0)), (10_000, 0.0, (6_100, 3_300, 600)), (10_000, 0.7, (3_000, 7_000, 0))],
)
def test_where_rows_are_short_none_is_spent_on_a_test_set(count, least_share, sizes):
    parts = split(*numbers(count), seed=1, least_share=least_share)
    assert (len(parts.fit), len(parts.calibration), len(parts.test)) == sizes
