import math
from operator import attrgetter
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

from solvi_engine.promise.gate import Gate, GateState
from solvi_engine.promise.threshold import Promise, calibrate

ERROR = Promise("max_error", 0.05)


def inputs(size, share, rng):
    """New classes look less familiar and are always wrong; the others are wrong now and then, when they look odd."""
    novel = rng.random(size) < share
    look = rng.normal(np.where(novel, -1.2, 1.2))
    familiarity = 1 / (1 + np.exp(-look))
    wrong = novel | (rng.random(size) < 0.5 * (1 - familiarity) ** 2)
    return SimpleNamespace(trust=familiarity, familiarity=familiarity, wrong=wrong)


def fitted(promise=ERROR, size=1_500, seed=0):
    rng = np.random.default_rng(seed)
    rows, grid, units = inputs(size, 0, rng), inputs(size, 0, rng), np.arange(size)
    base = calibrate(promise, rows.trust, rows.wrong, units, grid.trust, grid.wrong) or 0.5
    return Gate.fit(promise, inputs(3_000, 1, rng), rows.trust, rows.familiarity, rows.wrong, units, base), base


def follow(gate, state, rows):
    states = [state := gate.step(state, each) for each in np.searchsorted(gate.edges, rows.familiarity).tolist()]
    return states, rows.trust >= [gate.threshold(each) for each in states]


@pytest.mark.parametrize("share", [0.05, 0.2, 0.4, 0.6])
def test_the_promise_holds_after_a_shift(share):
    gate, base = fitted()
    rows = inputs(6_000, share, np.random.default_rng(1))
    states, alone = follow(gate, gate.start(), rows)
    assert rows.wrong[alone].mean() <= ERROR.level
    if share >= 0.2:
        assert rows.wrong[rows.trust >= base].mean() > ERROR.level
    assert alone.mean() >= min(0.5 * (1 - share), 0.3)
    assert np.mean([gate.share(state) for state in states[500:]]) == pytest.approx(share, abs=0.05)


def test_max_risk_holds_after_a_shift():
    gate, _ = fitted(Promise("max_risk", 0.03))
    rows = inputs(6_000, 0.4, np.random.default_rng(1))
    _, alone = follow(gate, gate.start(), rows)
    assert (rows.wrong & alone).mean() <= 0.03
    assert alone.mean() >= 0.3


def test_the_flag_goes_up_soon_and_comes_down_when_the_shift_passes():
    (gate, base), rng = fitted(), np.random.default_rng(2)
    calm, _ = follow(gate, gate.start(), inputs(1_000, 0, rng))
    shifted, _ = follow(gate, calm[-1], inputs(1_000, 0.4, rng))
    passed, _ = follow(gate, shifted[-1], inputs(1_000, 0, rng))
    assert all(map(attrgetter("flagged"), shifted[100:]))
    assert not any(map(attrgetter("flagged"), calm + passed[200:]))
    assert min(map(gate.threshold, shifted[100:])) > base == min(map(gate.threshold, passed))


@pytest.mark.parametrize("calibration_rows", [60, 1_500])
def test_unchanged_streams_seldom_raise_the_flag(calibration_rows):
    raised = 0
    for seed in range(20):
        gate, _ = fitted(size=calibration_rows, seed=seed)
        states, _ = follow(gate, gate.start(), inputs(3_000, 0, np.random.default_rng(100 + seed)))
        raised += any(map(attrgetter("flagged"), states))
    assert raised <= 1


def test_a_batch_is_read_as_a_set():
    gate, base = fitted()
    bins = np.searchsorted(gate.edges, inputs(200_000, 0, np.random.default_rng(3)).familiarity)
    state = gate.step_batch(gate.start(), bins)
    assert state == gate.step_batch(gate.start(), np.sort(bins))
    assert not state.flagged
    assert gate.threshold(state) == base
    assert gate.step_batch(state, []) == state
    assert gate.step_batch(state, [0]) == gate.step(state, 0)


def test_nothing_but_new_classes_overwhelms_the_gate():
    gate, _ = fitted()
    state = gate.step_batch(
        gate.start(), np.searchsorted(gate.edges, inputs(500, 1, np.random.default_rng(4)).familiarity)
    )
    assert state.flagged
    assert gate.threshold(state) == math.inf


def test_gate_and_state_go_through_json_unchanged():
    gate, _ = fitted()
    state = gate.step_batch(gate.start(), [0, 1, 5, 2])
    stored, stored_state = msgspec.json.decode(msgspec.json.encode([gate, state]), type=tuple[Gate, GateState])
    assert stored.step(stored_state, 3) == gate.step(state, 3)
