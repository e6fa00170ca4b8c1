"""Calibration needs only scores and labels, and held-out rows are routed exactly as live cases are."""

from dataclasses import replace

import numpy as np
import pytest

import solvi_engine as sv
from solvi_engine.core.routing import Routing, Thresholds
from solvi_engine.core.scopes import Scopes, Segmenting
from solvi_engine.ledger.decisions import OperatingMode
from solvi_engine.promise.limits import NEVER, Limit
from solvi_engine.promise.threshold import Promise
from solvi_engine.systems.routing import route_by_model
from solvi_engine.tables.columns import Column
from solvi_engine.tasks.example_use import CALIBRATION
from solvi_engine.training.calibration import HoldoutResults, Predictions, Proposed, calibrate_routing

ROWS = 3_000
REGIONS = (Segmenting(Column("region", "category"), ("north", "south")),)
BY_REGION = Scopes(tuple(Limit("max_error", 0.1, None, "region", each) for each in ("north", "south")), (), REGIONS)
WRONG_YES, MISSED_YES = (Scopes((Limit(kind, 0.1, "yes"),)) for kind in ("max_wrong", "max_missed"))


@pytest.fixture(scope="module")
def results():
    """Synthetic scores that are right as often as they claim."""
    rng = np.random.default_rng(0)
    scores, pilot = rng.uniform(0.5, 1, (2, ROWS))
    classes = rng.integers(2, size=ROWS)
    labels = np.where(rng.random(ROWS) < scores, classes, 1 - classes)
    proposed = Proposed(
        [("no", "yes")[each] for each in classes],
        classes,
        scores,
        Predictions(pilot, classes, classes ^ (rng.random(ROWS) > pilot), ()),
    )
    cases = [{"region": region} for region in rng.choice(["north", "south", "west"], ROWS).tolist()]
    none = np.zeros(ROWS, bool)
    roles = np.full(ROWS, CALIBRATION)
    return HoldoutResults(cases, roles, np.arange(ROWS), labels, proposed, none, none, scores, scores, [], False)


def test_scores_and_labels_are_enough_to_calibrate(results):
    threshold = calibrate_routing(results, Promise("max_error", 0.1)).model.overall
    assert 0.8 <= threshold < 0.87  # the true error above a threshold t is (1 - t) / 2


@pytest.mark.parametrize(
    ("thresholds", "scopes", "answered"),
    [
        (Thresholds(), Scopes(), lambda answer, region, trust: False),
        (Thresholds(0.8), Scopes(), lambda answer, region, trust: trust >= 0.8),
        (Thresholds(0.6, (0.9,)), WRONG_YES, lambda answer, region, trust: trust >= (0.9 if answer == "yes" else 0.6)),
        (Thresholds(0.6, (NEVER,)), MISSED_YES, lambda answer, region, trust: trust >= 0.6 and answer == "yes"),
        (Thresholds(0.6), Scopes(never=("yes",)), lambda answer, region, trust: trust >= 0.6 and answer == "no"),
        (
            Thresholds(0.7, (0.6, 0.9)),
            BY_REGION,
            lambda answer, region, trust: trust >= {"north": 0.7, "south": 0.9, "west": 2}[region],
        ),
    ],
)
def test_held_out_rows_and_live_cases_take_the_same_route(results, thresholds, scopes, answered):
    rows = list(zip(results.model.answers, results.cases, results.model.scores.tolist(), strict=True))
    live, routing = [], Routing(thresholds, scopes=scopes)
    for answer, case, trust in rows:
        verdict = sv.Verdict("human", "", candidates=((answer, trust),), trust=trust)
        route_by_model(verdict, case, routing, OperatingMode(thresholds.overall))
        live.append(verdict.by == "s1")
    expected = [answered(answer, case["region"], trust) for answer, case, trust in rows]
    assert live == replace(results, segmentings=scopes.segmentings).answered(routing)[0].tolist() == expected
