"""Fitting the text model, and rehearsing it on rows and on whole classes that it has not seen."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve, lapack, solve

from solvi_engine.heads.arrays import Floats, Ints, Progress, deal_folds, part_of
from solvi_engine.heads.encoder import Encoder
from solvi_engine.heads.kernel import TextModel, interpret, kernel, lengths_of
from solvi_engine.heads.references import CHUNK, References, Texts

RIDGE = 0.1
SMALL_CLASS_LIFT = 0.33
FOLDS = 20
MOST_EXACT = 12_000  # the exact fit is cubic in rows; more rows are fitted through LANDMARKS of them
LANDMARKS = 6_000
CLASS_GROUPS = 6
MOST_UNSEEN = 4_000


@dataclass(frozen=True, slots=True)
class Rehearsal:
    """Fit rows as read by a model that was fitted without them."""

    positions: Ints
    scores: Floats
    signals: Floats


Fitted = tuple[TextModel, Rehearsal, Rehearsal | None]  # the model; left-out rows; rows of left-out classes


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
    """`spare_half` asks a large fit to leave out half of the rows, because trees will be fitted on their scores."""
    targets = _targets(labels, classes)
    if len(texts) <= MOST_EXACT:
        return _fit_exact(texts, labels, targets, units, encoder, rng, progress)
    unseen = deal_folds(units, 2 if spare_half else max(10, len(texts) // MOST_UNSEEN), rng) == 0
    if unseen.all():  # one unit
        unseen = np.arange(len(texts)) % 10 == 0
    return _fit_landmarks(texts, labels, targets, unseen, encoder, rng, progress)


def _targets(labels: Ints, classes: int) -> Floats:
    """What a row of each class should score. Ridge shrinks small classes most, so they aim higher."""
    counts = np.bincount(labels, minlength=classes)
    lift = (np.median(counts[counts > 0]) / np.maximum(counts, 1)) ** SMALL_CLASS_LIFT
    return np.diag(lift.clip(1, 2.5)).astype(np.float32)


def _chunks(positions: Ints) -> list[Ints]:
    return [positions[start : start + CHUNK] for start in range(0, len(positions), CHUNK)]


def _rehearse(
    texts: Texts,
    positions: Ints,
    scores: Floats,
    cosines: tuple[Floats, Floats],
    visible: NDArray[np.bool_] | None = None,
) -> Rehearsal:
    lengths = lengths_of([texts[at] for at in positions])
    return Rehearsal(positions, scores, interpret(scores, *cosines, lengths, visible).signals)


def _joined(parts: list[Rehearsal]) -> Rehearsal:
    return Rehearsal(*map(np.concatenate, zip(*((p.positions, p.scores, p.signals) for p in parts), strict=True)))


def _fit_exact(
    texts: Texts,
    labels: Ints,
    targets: Floats,
    units: Ints,
    encoder: Encoder | None,
    rng: np.random.Generator,
    progress: Progress,
) -> Fitted:
    references = References.fit(texts, encoder, part_of(progress, 0, 0.6))
    everyone = np.arange(len(texts))
    progress("Comparing the texts", 0.6)
    inverse = _own_kernel(references)
    inverse[everyone, everyone] += RIDGE
    progress("Learning from the texts", 0.7)
    # In place, on the transpose, because LAPACK wants columns. Only the lower triangle of the result is filled.
    inverse = lapack.spotri(cho_factor(inverse.T, overwrite_a=True, check_finite=False)[0], overwrite_c=True)[0].T
    for chunk in _chunks(everyone):
        stop = chunk[-1] + 1
        inverse[:stop, chunk[0] : stop] = np.where(
            everyone[:stop, None] < chunk, inverse[chunk[0] : stop, :stop].T, inverse[:stop, chunk[0] : stop]
        )
    weights = inverse @ targets[labels]

    def scores_without(groups: Ints) -> Floats:
        """Each row's scores from a fit without its group, which the inverse gives without fitting again."""
        scores = targets[labels]
        for group in np.unique(groups):
            inside = np.flatnonzero(groups == group)
            scores[inside] -= solve(inverse[np.ix_(inside, inside)].astype(float), weights[inside], assume_a="pos")
        return scores

    groupings = [deal_folds(units, FOLDS, rng)] + ([labels] if len(np.unique(labels)) > 2 else [])
    scores = [scores_without(groups) for groups in groupings]
    parts: list[list[Rehearsal]] = [[] for _ in groupings]
    for chunk in _chunks(everyone):
        progress("Rehearsing on examples that were left out", 0.85 + 0.15 * chunk[0] / len(texts))
        cosines = references.compare_own(chunk)
        for groups, score, part in zip(groupings, scores, parts, strict=True):
            part.append(_rehearse(texts, chunk, score[chunk], cosines, groups[chunk, None] != groups))
    known, *strangers = map(_joined, parts)
    return TextModel(references, everyone, weights), known, strangers[0] if strangers else None


def _own_kernel(references: References) -> Floats:
    count = len(references.meaning)
    matrix = np.empty((count, count), np.float32)
    for chunk in _chunks(np.arange(count)):
        matrix[chunk] = kernel(*references.compare_own(chunk))
    return matrix


def _fit_landmarks(
    texts: Texts,
    labels: Ints,
    targets: Floats,
    unseen: Ints,
    encoder: Encoder | None,
    rng: np.random.Generator,
    progress: Progress,
) -> Fitted:
    """The Nyström fit: every row teaches, but only landmarks are kept. Time is linear in rows and memory flat."""
    taught = np.flatnonzero(~unseen)
    priority = rng.random(len(taught)) * np.sqrt(np.bincount(labels)[labels[taught]])  # favours small classes
    landmarks = np.sort(taught[np.argsort(priority)[:LANDMARKS]])
    work = len(landmarks) + len(texts)
    references = References.fit([texts[at] for at in landmarks], encoder, part_of(progress, 0, len(landmarks) / work))
    done, size, classes = len(landmarks), len(landmarks), len(targets)

    def compare(chunk: Ints) -> tuple[Floats, Floats]:
        nonlocal done
        progress("Reading the texts", done / work)
        done += len(chunk)
        return references.compare([texts[at] for at in chunk])

    # The normal equations are summed by groups of classes, so that a group can be left out again.
    group_of = deal_folds(np.arange(classes), CLASS_GROUPS, rng)
    groups = np.unique(group_of[labels[taught]])
    squares = np.zeros((CLASS_GROUPS, size, size), np.float32)
    moments = np.zeros((size, classes))
    own = _own_kernel(references)
    centre = own.mean(axis=0)  # taken out before squaring, or single precision would not do
    sums, counts = np.zeros((CLASS_GROUPS, size)), np.bincount(group_of[labels[taught]], minlength=CLASS_GROUPS)
    for group in groups:
        for chunk in _chunks(taught[group_of[labels[taught]] == group]):
            block = kernel(*compare(chunk))
            moments += block.T @ targets[labels[chunk]]
            block -= centre
            sums[group] += block.sum(axis=0, dtype=float)
            squares[group] += block.T @ block

    def weights_without(left_out: int | None) -> Floats:
        used = groups[groups != left_out]
        normal = RIDGE * own.astype(float)
        for group in used:
            normal += squares[group]
        cross = np.outer(centre, sums[used].sum(axis=0) + counts[used].sum() / 2 * centre.astype(float))
        normal += cross
        normal += cross.T
        normal[np.diag_indices(size)] += 0.01 + 1e-6 * np.trace(squares.sum(axis=0)) / size
        kept = np.flatnonzero(group_of[labels[landmarks]] != left_out)
        weights = np.zeros((size, classes), np.float32)
        factor = cho_factor(normal[np.ix_(kept, kept)].T, overwrite_a=True, check_finite=False)
        weights[kept] = cho_solve(factor, moments[kept] * (group_of != left_out))
        return weights

    weights = weights_without(None)
    without = {group: weights_without(group) for group in groups} if len(groups) > 2 else {}
    known, strangers = [], []
    for chunk in _chunks(rng.permutation(np.flatnonzero(unseen))):
        wording, meaning = compare(chunk)
        block = kernel(wording, meaning)
        known.append(_rehearse(texts, chunk, block @ weights, (wording, meaning)))
        for group, partial in without.items() if len(known) * CHUNK <= MOST_UNSEEN else ():
            inside, visible = group_of[labels[chunk]] == group, group_of[labels[landmarks]] != group
            cosines = wording[inside], meaning[inside]
            strangers.append(_rehearse(texts, chunk[inside], block[inside] @ partial, cosines, visible))
    model = TextModel(references, landmarks, weights)
    return model, _joined(known), _joined(strangers) if strangers else None
