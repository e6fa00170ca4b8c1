"""Fits the text model by kernel ridge regression, and cross-validates it on held-out rows and held-out classes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import LinAlgError, cho_factor, cho_solve, lapack

from solvi_engine.heads.arrays import Floats, Ints, assign_folds
from solvi_engine.heads.encoder import Encoder
from solvi_engine.heads.kernel import TextModel, additive, interpret, kernel, lengths_of
from solvi_engine.heads.languages import Languages
from solvi_engine.heads.references import CHUNK, References, Texts, weigh_columns
from solvi_engine.progress import Progress, part_of

RIDGE = 0.1  # The L2 penalty. It was chosen on development data.
# Ridge regression shrinks the scores of small classes most, so a class's target is raised by (median size / its size)
# to this power. It was chosen on development data.
SMALL_CLASS_LIFT = 0.33
FOLDS = 20  # Folds cost little here, and with many of them each held-out fit is close to the full one.
MOST_EXACT = 12_000  # The exact fit takes cubic time, and 600 MB at this size. More rows go through landmarks.
LANDMARKS = 6_000  # With CLASS_GROUPS matrices of this size, the normal equations take under 1 GB.
ADDITIVE_ROWS = 2_500  # Both of those limits for the additive kernel, so that its time stays about linear.
CLASS_GROUPS = 6  # A landmark fit holds classes out in this many groups, because each group needs its own matrix.
HELD_OUT_ROWS = 4_000  # About this many held-out rows are enough to fit trust and familiarity in a landmark fit.


class OutOfFold(NamedTuple):
    """The scores and signals of fit rows, from a model that was fitted without those rows."""

    positions: Ints
    scores: Floats
    signals: Floats


# The model, its results on held-out rows, and those on held-out classes.
Fitted = tuple[TextModel, OutOfFold, OutOfFold | None]


def fit_text(
    texts: Texts,
    labels: Ints,
    classes: int,
    units: Ints,
    encoder: Encoder | None,
    spare_half: bool,
    rng: np.random.Generator,
    progress: Progress,
) -> Fitted:
    """Fit the text model: exactly where the rows are few enough, and otherwise through landmarks.

    `spare_half` makes a large fit hold out half of the rows, because trees will be fitted on their scores.
    """
    targets = class_targets(np.bincount(labels, minlength=classes))
    fit = _TextFit(texts, labels, targets, weigh_columns(texts, labels, units, rng), encoder, rng, progress)
    return fit.run(units, spare_half)


def fit_text_to(
    targets: Floats,
    texts: Texts,
    groups: Ints,
    units: Ints,
    encoder: Encoder | None,
    spare_half: bool,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[TextModel, OutOfFold]:
    """As `fit_text`, for any `targets` as (rows, outputs). Rows with like targets share one of the `groups`."""
    importance, each = weigh_columns(texts, groups, units, rng), np.arange(len(texts))
    return _TextFit(texts, each, targets, importance, encoder, rng, progress, additive=True).run(units, spare_half)[:2]


def class_targets(counts: Ints, power: float = SMALL_CLASS_LIFT, most: float = 2.5) -> Floats:
    """What a row of each class should score, given the number of rows in each."""
    lift = (np.median(counts[counts > 0]) / np.maximum(counts, 1)) ** power
    return np.diag(lift.clip(1, most)).astype(np.float32)


@dataclass(frozen=True)
class _TextFit:
    texts: Texts
    labels: Ints
    targets: Floats  # (classes, classes): what a row of each class should score
    importance: Floats
    encoder: Encoder | None
    rng: np.random.Generator
    progress: Progress
    additive: bool = False  # the kernel's form. Each row then has targets of its own, and no class can be held out.

    def run(self, units: Ints, spare_half: bool) -> Fitted:
        if (count := len(self.texts)) <= (ADDITIVE_ROWS if self.additive else MOST_EXACT):
            return self.exactly(assign_folds(units, FOLDS, self.rng))
        held_out = assign_folds(units, 2 if spare_half else max(10, count // HELD_OUT_ROWS), self.rng) == 0
        if held_out.mean() > 0.75:  # Nearly all rows are one unit.
            held_out = np.arange(count) % 10 == 0
        return self.through_landmarks(np.flatnonzero(~held_out), np.flatnonzero(held_out))

    def exactly(self, folds: Ints) -> Fitted:
        references = References.fit(self.texts, self.importance, self.encoder, part_of(self.progress, 0, 0.7))
        everyone = np.arange(len(self.texts))
        self.progress("Learning from the texts", 0.7)
        inverse = ridged_inverse(self._own_kernel(references, everyone))
        weights = inverse @ self.targets[self.labels]

        def scores_without(groups: Ints) -> Floats:
            """Each row's scores from a fit without its group.

            The inverse gives them in closed form, with no further fit (An, Liu and Venkatesh 2007). scikit-learn's
            `KernelRidge` would need one fit for each fold and each class.
            """
            scores = self.targets[self.labels]
            for group in np.unique(groups):
                inside = np.flatnonzero(groups == group)
                scores[inside] -= np.linalg.solve(inverse[np.ix_(inside, inside)], weights[inside])
            return scores

        groupings = [folds, self.labels] if len(np.unique(self.labels)) > 2 and not self.additive else [folds]
        scores = [scores_without(groups) for groups in groupings]
        parts: list[list[OutOfFold]] = [[] for _ in groupings]
        for chunk in _chunks(everyone):
            self.progress("Cross-validating", 0.88 + 0.12 * chunk[0] / len(everyone))
            cosines = references.compare_own(chunk)
            for groups, score, part in zip(groupings, scores, parts, strict=True):
                part.append(self._out_of_fold(chunk, score[chunk], *cosines, groups[chunk, None] != groups))
        known, *novel = map(_joined, parts)
        return self._model(references, everyone, weights), known, novel[0] if novel else None

    def through_landmarks(self, training: Ints, held_out: Ints) -> Fitted:
        """The Nyström approximation (Williams and Seeger 2001): all training rows count, but only landmarks are kept.

        Time is linear in the number of rows, and the size of the matrices does not depend on it.
        """
        landmarks = self._choose_landmarks(training)
        done, work = len(landmarks), len(landmarks) + len(self.texts)
        kept = [self.texts[at] for at in landmarks]
        references = References.fit(kept, self.importance, self.encoder, part_of(self.progress, 0, done / work))

        def compare(chunk: Ints) -> tuple[Floats, Floats]:
            nonlocal done
            self.progress("Reading the texts", done / work)
            done += len(chunk)
            return references.compare([self.texts[at] for at in chunk])

        group_of = assign_folds(self.labels, 1 if self.additive else CLASS_GROUPS, self.rng)  # Held out one at a time.
        groups = np.unique(group_of[training])
        equations = _Equations(self._own_kernel(references, landmarks), self.targets.shape[1])
        for group in groups:
            for chunk in _chunks(training[group_of[training] == group]):
                equations.add(group, self._kernel(*compare(chunk), chunk, landmarks), self.targets[self.labels[chunk]])
        weights = equations.solve(groups, np.arange(len(landmarks)))
        without = {
            group: equations.solve(groups[groups != group], np.flatnonzero(group_of[landmarks] != group))
            for group in groups
            if len(np.unique(group_of[landmarks])) > 2
        }

        known, novel = [], []
        for number, chunk in enumerate(_chunks(self.rng.permutation(held_out))):
            wording, meaning = compare(chunk)
            block = self._kernel(wording, meaning, chunk, landmarks)
            known.append(self._out_of_fold(chunk, block @ weights, wording, meaning))
            for group in without if number * CHUNK < HELD_OUT_ROWS else ():
                own, visible = group_of[chunk] == group, group_of[landmarks] != group
                scores = block[own] @ without[group]
                novel.append(self._out_of_fold(chunk[own], scores, wording[own], meaning[own], visible))
        model = self._model(references, landmarks, weights)
        return model, _joined(known), _joined(novel) if novel else None

    def _kernel(self, wording: Floats, meaning: Floats, rows: Ints, kept: Ints) -> Floats:
        if self.additive:
            return additive(wording, meaning, self._lengths[rows], self._lengths[kept])
        return kernel(wording, meaning)

    def _own_kernel(self, references: References, kept: Ints) -> Floats:
        matrix = np.empty((len(kept), len(kept)), np.float32)
        for chunk in _chunks(np.arange(len(kept))):
            matrix[chunk] = self._kernel(*references.compare_own(chunk), kept[chunk], kept)
        return matrix

    def _model(self, references: References, kept: Ints, weights: Floats) -> TextModel:
        references = replace(references, languages=Languages.of(self.texts))
        return TextModel(references, kept, weights, self._lengths[kept] if self.additive else None)

    @cached_property
    def _lengths(self) -> Floats:
        return lengths_of(self.texts)

    def _choose_landmarks(self, training: Ints) -> Ints:
        """Choose distinct texts at random, favouring small classes."""
        priority = self.rng.random(len(training)) * np.sqrt(np.bincount(self.labels)[self.labels[training]])
        chosen: dict[tuple[str, ...], int] = {}
        for at in training[np.argsort(priority)]:
            chosen.setdefault(tuple(self.texts[at]), at)
            if len(chosen) == (ADDITIVE_ROWS if self.additive else LANDMARKS):
                break
        return np.sort(list(chosen.values()))

    def _out_of_fold(
        self,
        positions: Ints,
        scores: Floats,
        wording: Floats,
        meaning: Floats,
        visible: NDArray[np.bool_] | None = None,
    ) -> OutOfFold:
        signals = interpret(scores, wording, meaning, self._lengths[positions], visible).signals
        return OutOfFold(positions, scores, signals)


class _Equations:
    """The normal equations of a landmark fit. Each group of classes has its own sums, so it can be left out."""

    def __init__(self, own_kernel: Floats, classes: int) -> None:
        size = len(own_kernel)
        self._own = own_kernel
        self._centre = own_kernel.mean(axis=0)  # Subtracted before squaring, or single precision would not suffice.
        self._squares = np.zeros((CLASS_GROUPS, size, size), np.float32)
        self._sums = np.zeros((CLASS_GROUPS, size))
        self._moments = np.zeros((CLASS_GROUPS, size, classes))

    def add(self, group: int, block: Floats, targets: Floats) -> None:
        centred = block - self._centre
        self._squares[group] += centred.T @ centred
        self._sums[group] += centred.sum(axis=0, dtype=float) + len(block) / 2 * self._centre.astype(float)
        self._moments[group] += block.T.astype(float) @ targets

    def solve(self, groups: Ints, landmarks: Ints) -> NDArray[np.float32]:
        """The weights fitted on these groups alone. They are zero outside these landmarks."""
        normal = RIDGE * self._own.astype(float)
        for group in groups:
            normal += self._squares[group]
        sums = self._sums[groups].sum(axis=0)
        normal += np.column_stack([self._centre, sums]) @ np.vstack([sums, self._centre])
        weights = np.zeros(self._moments.shape[1:], np.float32)
        jitter = 0.01
        while True:
            normal[np.diag_indices(len(normal))] += jitter
            try:
                factor = cho_factor(normal[np.ix_(landmarks, landmarks)].T, overwrite_a=True)
            except LinAlgError:  # Rounding errors outweigh the differences between near-equal landmarks.
                jitter *= 10
            else:
                weights[landmarks] = cho_solve(factor, self._moments[groups].sum(axis=0)[landmarks])
                return weights


def _chunks(positions: Ints) -> list[Ints]:
    return [positions[start : start + CHUNK] for start in range(0, len(positions), CHUNK)]


def _joined(parts: list[OutOfFold]) -> OutOfFold:
    return OutOfFold(*map(np.concatenate, zip(*parts, strict=True)))


def ridged_inverse(matrix: Floats) -> Floats:
    """Add the ridge penalty and invert, in place, because the matrix may take 600 MB.

    LAPACK takes the transpose and fills only one triangle, which is then mirrored.
    """
    matrix[np.diag_indices(len(matrix))] += RIDGE
    factor, _ = cho_factor(matrix.T, overwrite_a=True, check_finite=False)
    inverse: Floats = lapack.spotri(factor, overwrite_c=True)[0].T
    for row in range(len(inverse)):
        inverse[row, row:] = inverse[row:, row]
    return inverse
