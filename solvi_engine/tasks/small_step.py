"""A model that is an earlier one and a small step on it. The ledger holds the earlier one once, however many follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solvi_engine.core.plan import Plan
from solvi_engine.heads import Head
from solvi_engine.heads.archive import pack, unpack
from solvi_engine.heads.updates import MOST_ROWS, fit_update, updated
from solvi_engine.tasks.class_scorer import ClassScorer
from solvi_engine.tasks.classes import ClassTask
from solvi_engine.tasks.example_use import FIT, UNUSED, ExampleUse
from solvi_engine.tasks.examples import Examples
from solvi_engine.tasks.profile import categories_of
from solvi_engine.tasks.task import Model, Task

LEAST_ROWS = 10
# Reviews that let a text model give a new answer alone. A step scores each of its texts without that text alone, not
# without a fold, so its trust means something sooner than a full fit's.
ENOUGH_REVIEWS = 3


@dataclass(frozen=True, kw_only=True)
class _SteppedUse(ExampleUse):
    reviewed: NDArray[np.int64]  # the labels of the texts that the step has learned

    def has_few(self, classes: int) -> NDArray[np.bool_]:
        return super().has_few(classes) & (np.bincount(self.reviewed, minlength=classes) < ENOUGH_REVIEWS)


class SmallStep(NamedTuple):
    base: Model  # fitted in full
    data: bytes


def can_step(base: Model, classes: Sequence[object]) -> bool:
    """Only our own head of a plain table or text can, and only that of a text can take in new classes."""
    if type(base.scorer) is not ClassScorer or base.task.settings.head is not True:
        return False
    known = base.task.classes
    return tuple(classes[: len(known)]) == known and (len(classes) == len(known) or reads_text(base))


def reads_text(model: Model) -> bool:
    return isinstance(head := getattr(model.scorer, "head", None), Head) and head.text is not None


def fit_step(
    base: Model, task: Task[ClassScorer], plan: Plan, reviewed: Examples, roles: NDArray[np.int64]
) -> SmallStep | None:
    """From the `reviewed` examples, oldest first, whose role is FIT. None if there is too little to learn from."""
    assert isinstance(base.scorer, ClassScorer)
    numbers, labels = np.array([row.number for row in reviewed.rows]), task.labels(reviewed)
    own = ~np.isin(numbers, base.use.numbers[base.use.roles == FIT])
    wanted = np.flatnonzero((roles == FIT) & (own | (not reads_text(base))))[-MOST_ROWS:]
    read, rows = base.scorer.rows_of(plan.run_all([reviewed.case(reviewed.rows[at]) for at in wanted]))
    if len(learned := wanted[read]) < LEAST_ROWS:
        return None
    roles = np.where(roles == FIT, UNUSED, roles)
    roles[learned] = FIT
    counts = base.use.training_counts(len(task.classes))
    counts += np.bincount(labels[own & (roles == FIT)], minlength=len(counts))
    head = fit_update(
        base.scorer.head,
        [profile.column for profile in base.scorer.profiles],
        categories_of(base.scorer.profiles),
        rows,
        labels[learned],
        counts,
    )
    kept = own & ((roles != UNUSED) | (np.arange(len(roles)) >= learned[0]))
    use = {"numbers": numbers[kept], "labels": labels[kept], "roles": roles[kept]}
    return SmallStep(base, pack({"head": head, **use}))


def stepped(step: SmallStep, task: Task[ClassScorer]) -> Model:
    (_, scorer, old), data = step.base, unpack(step.data)
    assert isinstance(scorer, ClassScorer) and isinstance(task, ClassTask)
    fit = old.roles == FIT
    data["units"] = old.units.max() + 1 + np.arange(len(data["numbers"]))
    changes = {name: np.append(getattr(old, name)[fit], data[name]) for name in ("numbers", "labels", "roles", "units")}
    out_of_fold = ("held_out", "held_out_trust", "held_out_answers", "held_out_confidence")
    changes |= {name: getattr(old, name)[:0] for name in out_of_fold}
    reviewed = data["labels"][(data["roles"] == FIT) & reads_text(step.base)]
    use = _SteppedUse(**vars(old) | changes, reviewed=reviewed)
    return Model(
        task,
        task.load(
            scorer.profiles,
            updated(scorer.head, data["head"], categories_of(scorer.profiles), int(fit.sum())),
            b"",
            use,
        ),
        use,
    )
