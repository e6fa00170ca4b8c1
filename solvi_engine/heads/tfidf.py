"""TF-IDF weighting (Salton and Buckley 1988), shared by the models of texts, pairs and clauses.

With the default arguments, the formulas are those of scikit-learn's `TfidfTransformer(sublinear_tf=True)`. They are
written out because every decision applies them, and deciding does not import scikit-learn.
"""

import numpy as np
from scipy.sparse import csr_array

from solvi_engine.heads.arrays import Floats, Ints, Matrix


def smoothed_idf(frequencies: Ints, documents: int) -> Floats:
    """The inverse document frequency (IDF) of terms that occur in `frequencies` out of `documents` documents."""
    return 1 + np.log((1 + documents) / (1 + frequencies))


def tf_idf(counts: Ints, idf: Floats, vector: Ints, slope: float = 1, pivot: float = 0) -> Floats:
    """The weights of terms, scaled so that each vector has length 1. The three arrays are parallel.

    Args:
        counts: How often each term occurs in its text.
        idf: The inverse document frequency of each term.
        vector: The number of the vector that each term belongs to.
        slope: Below 1, lengths are evened out only in part (pivoted normalisation; Singhal, Buckley and Mitra 1996).
        pivot: The squared length of a typical vector. It has no effect when `slope` is 1.
    """
    weights: Floats = (1 + np.log(counts)) * idf
    weights /= np.sqrt(slope * np.bincount(vector, weights**2) + (1 - slope) * pivot)[vector]
    return weights


def tf_idf_rows(counts: Matrix, idf: Floats, slope: float = 1, pivot: float = 0) -> Matrix:
    """`tf_idf` for a sparse matrix with a row for each text. `idf` is parallel to `counts.data`."""
    rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    return csr_array((tf_idf(counts.data, idf, rows, slope, pivot), counts.indices, counts.indptr), counts.shape)
