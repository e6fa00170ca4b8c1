"""The head's methods for one fixed set of rows, of which ever more get labels. Each text is read only once."""

import warnings
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, diags_array

from solvi_engine.heads.arrays import Floats, Ints, Matrix, log_loss, softmax
from solvi_engine.heads.encoder_choice import AUTOMATIC, encoder_for
from solvi_engine.heads.fit import fit_trees
from solvi_engine.heads.head import CHUNK, Rows, texts_of
from solvi_engine.heads.kernel import kernel
from solvi_engine.heads.languages import Languages, prose_of
from solvi_engine.heads.references import References
from solvi_engine.heads.ridge import class_targets, ridged_inverse
from solvi_engine.progress import Progress, no_progress, part_of
from solvi_engine.tables.columns import Column, Value

KEPT_CELLS = 60_000_000  # of the kernel stay in memory, which takes 240 MB. Others are worked out for each fit.
# A row takes this share of its scores from its nearest rows, and they from theirs. These were chosen on Banking77.
SHARING, NEIGHBOURS, HOPS = 0.6, 12, 4
SHARING_DOUBT = 0.03  # Sharing is given up if it loses this share of the labelled rows, as where topics say little.
MOST_COMPARED = 20_000  # A larger file is dealt into parts, within which neighbours are sought.
WIDTH = 64  # of the vectors that stand for wording, where there is no encoder
COMMON_VALUES = 20  # of a category have a dimension of their own


class Pool:
    """One thread at a time may use it."""

    def __init__(
        self, columns: Sequence[Column], rows: Rows, progress: Progress = no_progress, choice: str = AUTOMATIC
    ) -> None:
        self._columns, self._rows = columns, rows
        self._kernels: dict[int, Floats] = {}  # by labelled row
        self._texts: References | None = None
        self.strays: dict[int, str] = {}  # the rows in a language that is too rare to be learned, each with its code
        places = [at for at, column in enumerate(columns) if column.kind == "text" and any(row[at] for row in rows)]
        if places:
            texts = texts_of(rows, places)
            encoder, _ = encoder_for(choice, texts, part_of(progress, 0, 0.05))
            self._texts = References.fit(texts, np.ones(len(places)), encoder, part_of(progress, 0.05, 1))
            languages = Languages.of(texts)
            self.strays = {at: code for at, row in enumerate(texts) if (code := languages.other(prose_of(row)))}

    @property
    def has_text(self) -> bool:
        return self._texts is not None

    def probabilities(self, known: Ints, labels: Ints, classes: int, rng: np.random.Generator) -> Floats:
        """For every row, as (rows, classes). Those of the `known` rows are from fits without them."""
        if self._texts:
            logits = self._text_logits(known, labels, classes)
        else:
            prior = np.log((np.bincount(labels, minlength=classes) + 0.1) / len(labels))
            logits = np.tile(prior.astype(np.float32), (len(self._rows), 1))
        rows, units = [self._rows[at] for at in known], np.arange(len(known))
        forest, held, held_logits = fit_trees(self._columns, rows, labels, units, logits[known], [], rng, no_progress)
        for start in range(0, len(logits), CHUNK) if forest else ():
            assert forest
            logits[start : start + CHUNK] += forest.logits(self._rows[start : start + CHUNK])
        logits[known[held]] = held_logits
        return softmax(logits)

    def clusters(self, among: Ints, count: int, seed: int) -> list[Ints]:
        """At most `count` groups of similar rows by k-means, largest first. Each begins with its most typical row."""
        from sklearn.cluster import KMeans
        from sklearn.exceptions import ConvergenceWarning

        vectors = self._vectors[among]
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Repeats make fewer groups.
            means = KMeans(min(count, len(among)), n_init=1, max_iter=30, random_state=seed).fit(vectors)
        order = np.argsort(((vectors - means.cluster_centers_[means.labels_]) ** 2).sum(axis=1), kind="stable")
        groups = (among[order[means.labels_[order] == group]] for group in np.unique(means.labels_))
        return sorted(groups, key=len, reverse=True)

    def _text_logits(self, known: Ints, labels: Ints, classes: int) -> Floats:
        """Kernel ridge regression, whose scores are shared with each row's neighbours if that does no harm.

        Leaving one row out changes the weights in closed form (An, Liu and Venkatesh 2007).
        """
        parts = [slice(start, start + CHUNK) for start in range(0, len(known), CHUNK)]
        own = np.concatenate([self._kernels_of(known[part]).take(known, axis=2) for part in parts], axis=1)
        inverse = ridged_inverse(own[0].copy())
        weights = inverse @ class_targets(np.bincount(labels, minlength=classes))[labels]
        left_out = own.mT @ weights - ((own * inverse).sum(axis=1) / inverse.diagonal())[..., None] * weights
        plain, shared = (left_out.argmax(axis=2) == labels).mean(axis=1)
        choice = int(shared >= plain - SHARING_DOUBT)
        scores = np.zeros((len(self._rows), classes), np.float32)
        for part in parts:
            scores += self._kernels_of(known[part])[choice].T @ weights[part]
        scores[known] = left_out[choice]
        sharpness = min(np.geomspace(0.5, 30, 30), key=lambda s: log_loss(s * left_out[choice], labels) + 1e-4 * s)
        return scores * np.float32(sharpness)

    def _kernels_of(self, some: Ints) -> Floats:
        """As (2, some, rows): each one's kernel with every row, and the same once shared with the neighbours."""
        assert self._texts
        found = {}
        if new := [at for at in some.tolist() if at not in self._kernels]:
            shared = plain = np.ascontiguousarray(kernel(*self._texts.compare_own(np.array(new))).T)
            for _ in range(HOPS):
                shared = (1 - SHARING) * plain + SHARING * (self._neighbours @ shared)
            found = dict(zip(new, np.stack([plain.T, shared.T], axis=1), strict=True))
        if 2 * len(self._kernels) * len(self._rows) < KEPT_CELLS:
            self._kernels |= found
        return np.stack([found[at] if at in found else self._kernels[at] for at in some.tolist()], axis=1)

    @cached_property
    def _neighbours(self) -> Matrix:
        """Takes the mean over each row's nearest rows, for label propagation (Zhou et al. 2004)."""
        count, links = len(self._rows), []
        parts = -(-count // MOST_COMPARED)
        for among in (np.arange(first, count, parts) for first in range(parts)):
            vectors, most = self._vectors[among], min(NEIGHBOURS + 1, len(among))
            for start in range(0, len(among), CHUNK):
                nearest = np.argpartition(vectors[start : start + CHUNK] @ vectors.T, -most)[:, -most:]
                links.append([among[start : start + CHUNK].repeat(most), among[nearest].ravel()])
        ends = np.hstack(links)
        graph = csr_array((np.ones(2 * ends.shape[1], np.float32), tuple(np.hstack([ends, ends[::-1]]))))
        return diags_array(1 / graph.sum(axis=1)) @ graph

    @cached_property
    def _vectors(self) -> Floats:
        """Where there is text, that says what is similar."""
        if self._texts is None:
            parts = (_spread(column, [row[at] for row in self._rows]) for at, column in enumerate(self._columns))
            return np.column_stack([np.zeros(len(self._rows)), *parts]).astype(np.float32)
        if self._texts.encoder:
            return self._texts.meaning
        from sklearn.preprocessing import normalize
        from sklearn.utils.extmath import randomized_svd

        if not self._texts.wording.nnz:
            return np.zeros((len(self._rows), 1), np.float32)
        left, sizes, _ = randomized_svd(self._texts.wording.T, WIDTH, n_iter=2, random_state=0)
        return np.asarray(normalize(left * sizes))


def _spread(column: Column, values: Sequence[Value]) -> Floats:
    """A number or a date as its rank, and a category as one dimension for each common value."""
    import pandas as pd

    cells = pd.Series(np.array(values, object))
    if column.kind in ("number", "date"):
        ordered = cells.astype(float) if column.kind == "number" else cells.map(str, na_action="ignore")
        return 2 * ordered.rank(pct=True).fillna(0.5).to_numpy(float)
    common = cells.value_counts().index[:COMMON_VALUES].to_numpy()
    return np.asarray(0.7 * (cells.to_numpy()[:, None] == common))
