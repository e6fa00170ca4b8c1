"""Fits a head to labelled rows: first the text model, then trees on what it leaves unexplained."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from solvi_engine.errors import BuildError
from solvi_engine.heads.arrays import Floats, Ints, assign_folds, log_loss, softmax
from solvi_engine.heads.bins import fit_features, number_feature
from solvi_engine.heads.boosting import Descent
from solvi_engine.heads.forest import FOLDS, Forest, fit_forest
from solvi_engine.heads.head import Head, HeldOut, Rows, texts_of, with_confidence
from solvi_engine.heads.logistic import fit_binary, predict_binary
from solvi_engine.progress import Progress, no_progress, part_of
from solvi_engine.promise.gate import HeldOutClasses
from solvi_engine.tables.columns import Column
from solvi_engine.tables.messages import MOST_CHARACTERS

if TYPE_CHECKING:
    from solvi_engine.heads.ridge import OutOfFold

# These four values were chosen on development data.
SHOWN_CLASSES = 8  # The trees may split on the text scores of this many of the commonest classes.
HELD_OUT_CLASS_WEIGHT = 0.3  # When trust is fitted, the total weight of held-out classes relative to known ones.
# The share of the commonest answer's errors that the text must remove. A text that says little about the known classes
# cannot reveal a new one.
LEAST_TEXT_SKILL = 0.25
LEAST_SEPARATION = 0.25  # Familiarity is used only if its mean is this much lower for held-out classes.


def fit_head(
    columns: Sequence[Column],
    rows: Rows,
    labels: ArrayLike,
    classes: int,
    *,
    units: ArrayLike,
    seed: int,
    progress: Progress = no_progress,
    encoder: str = "auto",
) -> Head:
    """Fit the built-in head. The same arguments give the same head.

    Args:
        columns: The name and kind of each column.
        rows: One tuple of values for each example, in the order of `columns`. A blank is None.
        labels: The class of each row, as a whole number from 0 to `classes` - 1.
        classes: The number of classes, including any that no row has.
        units: A number for each row. Rows with the same number are repeats, and are always held out together.
        seed: The seed of all random choices.
        progress: Called with what is happening and the share that is done.
        encoder: The sentence encoder, as in `build`. A registered head is not given it.

    Raises:
        BuildError: If there are no rows.
    """
    if not len(rows):
        raise BuildError("There are no examples to learn from.")
    labels, units, rng = np.asarray(labels, np.intp), np.asarray(units), np.random.default_rng(seed)
    prior = np.log((np.bincount(labels, minlength=classes) + 0.1) / len(rows))
    head = Head(description="", notes=[], columns=len(columns), bias=prior)
    text_columns = [at for at, column in enumerate(columns) if column.kind == "text" and any(row[at] for row in rows)]
    if text_columns:
        head = replace(head, text_columns=text_columns)
        head = _fit_with_text(head, columns, rows, labels, units, encoder, rng, progress)
    else:
        start = np.broadcast_to(prior, (len(rows), classes))
        forest, held, logits = fit_trees(columns, rows, labels, units, start, [], rng, progress)
        probabilities = softmax(logits)
        head = replace(head, forest=forest, held_out=_held_out(held, probabilities.max(axis=1), probabilities))
    progress("The model is ready", 1.0)
    return replace(head, description=_describe(head))


def fit_trees(
    columns: Sequence[Column],
    rows: Rows,
    labels: Ints,
    units: Ints,
    start: Floats,
    text_scores: Sequence[Floats],
    rng: np.random.Generator,
    progress: Progress,
    instead: tuple[type[Descent], Any] | None = None,
) -> tuple[Forest | None, Ints, Floats]:
    """With `instead`, they fit that objective and its labels, and the `labels` only guide the bins."""
    objective, targets = instead or (Descent, labels)
    progress("Reading the columns", 0.0)
    folds = assign_folds(units, FOLDS, rng)
    found = [
        pair
        for at, column in enumerate(columns)
        if column.kind != "text"
        for pair in fit_features(at, column.kind, [row[at] for row in rows], labels, folds)
    ]
    if found:
        found += [number_feature(at, scores, labels) for at, scores in enumerate(text_scores, len(columns))]
    bins = np.array([bins for _, bins in found], np.uint16)
    features = [feature for feature, _ in found]
    return fit_forest(features, bins, targets, start, units, rng, part_of(progress, 0.1, 1), objective)


def _fit_with_text(
    head: Head,
    columns: Sequence[Column],
    rows: Rows,
    labels: Ints,
    units: Ints,
    choice: str,
    rng: np.random.Generator,
    progress: Progress,
) -> Head:
    """Fit the text model, turn its scores into logits, and fit trees on the other columns.

    The factor `sharpness` minimises the out-of-fold log loss (temperature scaling; Guo et al. 2017).
    """
    from solvi_engine.heads.encoder_choice import encoder_for
    from solvi_engine.heads.ridge import fit_text

    mixed = any(column.kind != "text" for column in columns)
    texts, classes, halfway = texts_of(rows, head.text_columns), len(head.bias), 0.8 if mixed else 0.99
    encoder, notes = encoder_for(choice, texts, part_of(progress, 0, 0.05))
    head.notes.extend(notes + _notes_on_reading(texts, texts_of(rows, head.text_columns, whole=False)))
    text, known, novel = fit_text(texts, labels, classes, units, encoder, mixed, rng, part_of(progress, 0.05, halfway))

    positions = known.positions
    counts = np.bincount(labels, minlength=classes)
    bias = np.where(counts > 0, 0.0, -10.0)
    sharpness = float(
        min(np.geomspace(0.5, 30, 40), key=lambda s: log_loss(bias + s * known.scores, labels[positions]) + 1e-4 * s)
    )
    shown = np.argsort(-counts, kind="stable")[: 1 if classes == 2 else SHOWN_CLASSES].tolist() if mixed else []
    start = bias + sharpness * known.scores
    forest, held, logits = fit_trees(
        columns,
        [rows[at] for at in positions],
        labels[positions],
        units[positions],
        start,
        [known.scores[:, shown_class] for shown_class in shown],
        rng,
        part_of(progress, halfway, 1),
    )
    head = replace(head, text=text, bias=bias, sharpness=sharpness, forest=forest, shown_classes=shown)

    probabilities = softmax(logits)
    signals = with_confidence(known.signals[held], probabilities)
    right = probabilities.argmax(axis=1) == labels[positions[held]]
    head = _fit_trust(head, rows, labels, signals, right, known, novel)
    trust = probabilities.max(axis=1) if head.trust_model is None else predict_binary(head.trust_model, signals)
    return replace(head, held_out=_held_out(positions[held], trust, probabilities))


def _fit_trust(
    head: Head,
    rows: Rows,
    labels: Ints,
    signals: Floats,
    right: Floats,
    known: "OutOfFold",
    novel: "OutOfFold | None",
) -> Head:
    """Fit two logistic regressions on out-of-fold results, if the text is informative enough.

    `known` holds rows of classes that the model saw, and `novel` rows of held-out classes. Familiarity tells the two
    apart. Trust tells right answers from wrong ones, and every row of a held-out class counts as wrong.
    """
    commonest = np.bincount(labels).max() / len(labels)
    text_right = (known.scores.argmax(axis=1) == labels[known.positions]).mean()
    if novel is None or text_right - commonest < LEAST_TEXT_SKILL * (1 - commonest):
        return head
    sizes = [len(known.signals), len(novel.signals)]
    both = np.concatenate([known.signals, novel.signals])
    familiarity_model = fit_binary(both, np.repeat([1, 0], sizes), np.repeat([sizes[1] / sizes[0], 1], sizes))
    familiarity = predict_binary(familiarity_model, novel.signals)
    if predict_binary(familiarity_model, known.signals).mean() - familiarity.mean() < LEAST_SEPARATION:
        return head

    logits = head.logits([rows[at] for at in novel.positions], novel.scores)
    # The trees did see the held-out class, so it is ruled out here.
    logits[np.arange(len(logits)), labels[novel.positions]] = -np.inf
    novel_signals = with_confidence(novel.signals, softmax(logits))
    sizes = [len(signals), len(novel_signals)]
    weights = np.repeat([1, HELD_OUT_CLASS_WEIGHT * sizes[0] / sizes[1]], sizes)
    trust_model = fit_binary(np.concatenate([signals, novel_signals]), np.append(right, [0] * sizes[1]), weights)
    found = HeldOutClasses(predict_binary(trust_model, novel_signals), familiarity)
    return replace(head, trust_model=trust_model, familiarity_model=familiarity_model, strangers=found)


def _held_out(positions: Ints, trust: Floats, probabilities: Floats) -> HeldOut:
    order = np.argsort(positions)
    positions, probabilities = positions[order], probabilities[order]
    return HeldOut(positions, trust[order], probabilities.argmax(axis=1), probabilities.max(axis=1))


def _notes_on_reading(read: list[list[str]], given: list[list[str]]) -> list[str]:
    cut = sum(MOST_CHARACTERS in map(len, row) for row in read)
    changed = sum(own != row and MOST_CHARACTERS not in map(len, own) for own, row in zip(read, given, strict=True))
    notes = {
        f"HTML, mail headers, quoted replies or signatures were set aside in {changed:,} of the examples.": changed,
        f"In {cut:,} of the examples a text has over {MOST_CHARACTERS:,} characters, so its middle is not read.": cut,
    }
    return [note for note, count in notes.items() if count]


def _describe(head: Head) -> str:
    parts = []
    if head.text:
        from solvi_engine.heads.encoder_choice import title_of

        references = head.text.references
        by = f"meaning and wording, with {title_of(references.encoder_name)}" if references.encoder else "wording"
        parts.append(f"compares the text with {len(head.text.positions):,} labelled examples, by {by}")
    if head.forest:
        parts.append(f"weighs the {'other ' * bool(head.text)}columns with {len(head.forest.values):,} decision trees")
    return f"The model {', and '.join(parts) or 'found nothing in the columns, so it gives the commonest answer'}."
