import subprocess
import sys
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from solvi_engine.errors import StorageError
from solvi_engine.heads import TOLERANCE, fit_head, load_head
from solvi_engine.heads.archive import pack, unpack
from solvi_engine.tables.columns import Column

COLUMNS = [Column("amount", "number"), Column("region", "category"), Column("noise", "number")]


def fit(columns, rows, labels, classes=2, **options):
    return fit_head(columns, rows, labels, classes, units=np.arange(len(rows)), seed=1, **options)


def accuracy(head, rows, labels):
    return (head.predict(rows).probabilities.argmax(axis=1) == labels).mean()


def claims(size, seed):
    """Large claims from the north are refused, and one label in ten is flipped."""
    rng = np.random.default_rng(seed)
    amounts, regions = rng.uniform(0, 1_000, size), rng.choice(["north", "south", "east"], size)
    rows = list(zip(amounts.tolist(), regions.tolist(), rng.random(size).tolist(), strict=True))
    return rows, ((amounts > 437) & (regions == "north")) ^ (rng.random(size) < 0.1)


@pytest.fixture(scope="module")
def head():
    return fit(COLUMNS, *claims(5_000, 0))


def test_a_rule_over_two_columns_is_learnt_with_honest_probabilities(head):
    rows, labels = claims(5_000, 1)
    assert accuracy(head, rows, labels) > 0.885
    assert head.predict(rows).trust.mean() == pytest.approx(0.9, abs=0.02)
    held = head.held_out
    assert (held.answers == claims(5_000, 0)[1][held.positions]).mean() == pytest.approx(0.9, abs=0.03)


def test_weights_name_the_columns_that_decided(head):
    (amount, region, noise), against = head.weights([(900, "north", 0.5)] * 2, [1, 0])
    assert min(amount, region) > 3 * abs(noise)
    assert list(against) == pytest.approx([-amount, -region, -noise])


def test_a_stored_head_predicts_the_same_and_the_batch_does_not_matter(head):
    rows, _ = claims(600, 2)
    whole = head.predict(rows).probabilities
    assert np.array_equal(load_head(head.dump()).predict(rows).probabilities, whole)
    assert np.abs([head.predict([row]).probabilities[0] for row in rows] - whole).max() < TOLERANCE
    assert head.predict([]).probabilities.shape == (0, 2)


def test_the_same_seed_gives_the_same_bytes_and_progress_only_rises():
    seen = []
    first = fit(COLUMNS, *claims(300, 0), progress=lambda doing, done: seen.append(done))
    assert first.dump() == fit(COLUMNS, *claims(300, 0)).dump()
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)


def test_blank_unseen_and_extreme_values_get_probabilities(head):
    rows = [(None, None, None), (10**400, "west", -np.inf), (np.nan, "", 0)]
    assert head.predict(rows).probabilities.sum(axis=1) == pytest.approx(1)


def test_a_blank_can_be_the_signal():
    rows = [(None if n % 3 == 0 else n,) for n in range(300)]
    assert accuracy(fit(COLUMNS[:1], rows, [n % 3 == 0 for n in range(300)]), [(None,), (1,), (299,)], [1, 0, 0]) == 1


def test_dates_of_any_kind_show_their_weekday():
    moments = [datetime(2025, 1, 1, 9, tzinfo=UTC) + timedelta(n) for n in range(400)]
    rows = [([moment, moment.date(), moment.replace(tzinfo=None)][n % 3],) for n, moment in enumerate(moments)]
    head = fit([Column("when", "date")], [*rows, (None,)], [moment.weekday() >= 5 for moment in moments] + [0])
    assert accuracy(head, [(date(2027, 1, 2),), (datetime(2027, 1, 4, 9),)], [1, 0]) == 1


def test_a_thousand_categories_lead_to_a_hundred_classes():
    shops = np.random.default_rng(0).integers(1_000, size=6_000)
    head = fit([Column("shop", "category")], [(f"shop {n}",) for n in shops], shops % 100, classes=103)
    assert accuracy(head, [(f"shop {n}",) for n in range(1_000)], np.arange(1_000) % 100) > 0.9


def test_a_category_of_noise_earns_no_confidence():
    rng = np.random.default_rng(0)
    rows = [(f"shop {n}",) for n in rng.integers(1_000, size=3_000)]
    assert fit([Column("shop", "category")], rows, rng.integers(2, size=3_000)).predict(rows).trust.mean() < 0.56


@pytest.mark.parametrize("size", [1, 2, 40])
def test_constant_and_blank_columns_give_the_commonest_answer(size):
    columns = [*COLUMNS, Column("when", "date"), Column("note", "text")]
    rows = [(7, "north", None, None, None)] * size
    head = load_head(fit(columns, rows, [1] * size, classes=3).dump())
    assert accuracy(head, rows, 1) == 1
    assert not head.weights(rows, [1] * size).any()


def test_damaged_and_newer_bytes_are_refused(head):
    with pytest.raises(StorageError, match="damaged"):
        load_head(head.dump()[:-100])
    with pytest.raises(StorageError, match="format 99"):
        load_head(pack(unpack(head.dump()) | {"format": 99}))


def test_deciding_imports_no_heavy_library(head):
    script = """
import sys
from solvi_engine.heads import load_head
load_head(sys.stdin.buffer.read()).predict([(1, "north", 1)])
print(sorted({"sklearn", "pandas", "scipy", "onnxruntime"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], input=head.dump()).strip() == b"[]"
