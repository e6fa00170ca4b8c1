"""The part of a report that is about someone else's model: its versions, and what a learned signal gains."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from solvi_engine.core.routing import Routing
from solvi_engine.core.wording import counted
from solvi_engine.tables.values import read_category
from solvi_engine.tasks.score_columns import unnamed_confidence
from solvi_engine.tasks.settings import Settings
from solvi_engine.tasks.task import FitSummary
from solvi_engine.training.calibration import NO_PILOT, HoldoutResults


class VersionResult(NamedTuple):
    """One version of that model, on the calibration and test rows."""

    name: str
    rows: int
    right: int
    alone: int
    wrong: int


class OwnResults(Struct, frozen=True):
    versions: tuple[VersionResult, ...] = ()
    unrefined: float | None = None  # the share answered alone without the learned signal, on the same rows
    lacks_confidence: bool = False
    unnamed_confidence: str | None = None  # a column that looks like one

    def sentences(self, share: float) -> list[str]:
        """`share` is what the version does answer alone."""
        lines = [
            f"Version “{each.name}” of your model is right in {each.right / each.rows:.1%} of "
            f"{counted(each.rows, 'example')}, and {each.alone / each.rows:.1%} of them are answered alone."
            for each in self.versions
        ]
        if self.unrefined is not None:
            lines.append(
                f"With the other columns, {share:.1%} are answered alone. By your model's confidence alone it would "
                f"be {self.unrefined:.1%}, with the same examples to set the promise."
            )
        return lines


def own_results(
    settings: Settings,
    fit: FitSummary,
    results: HoldoutResults,
    routing: Routing,
    share_of: Callable[[HoldoutResults], float],
) -> OwnResults | None:
    """`share_of` calibrates other results under the same promise, and gives what they answer alone."""
    if not settings.scores:
        return None
    versions, unrefined = [], None
    if column := settings.scores.version:
        cases = zip(results.cases, results.scored, strict=True)
        names = np.array([read_category(case[column]) if scored else "" for case, scored in cases])
        alone, _, given = results.answered(routing)
        masks = (results.scored, ~results.wrong, alone, alone & (given != results.labels))
        for name in settings.model_versions:
            versions.append(VersionResult(name, *(int(mask[names == name].sum()) for mask in masks)))
    if fit.own_model == "refined" and not (fit.held_reviews or results.slow):
        # Such a scorer's signal is its trust by the confidence alone.
        scores = np.where(np.isfinite(results.model.scores), results.signal, -np.inf)
        plain = replace(results.model, scores=scores, pilot=NO_PILOT)
        unrefined = round(share_of(replace(results, model=plain)), 4)
    unnamed = unnamed_confidence(settings.scores, results.cases[0] if results.cases else ())
    return OwnResults(tuple(each for each in versions if each.rows), unrefined, not settings.scores.numbers, unnamed)
