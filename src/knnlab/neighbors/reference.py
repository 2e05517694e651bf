"""A reference k-NN for one query, written to be read.

`predict` is the basic algorithm. The functions after it also handle tied distances, and give the
same results as the optimized search in the rest of this package.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from knnlab.utils.errors import ParameterError


# The lesson's report prints the source of this function.
def predict(x_train: np.ndarray, y_train: np.ndarray, x_new: np.ndarray, k: int) -> float:
    differences = x_train - x_new
    distances = np.sqrt((differences**2).sum(axis=1))
    nearest = np.argsort(distances)[:k]
    return y_train[nearest].mean()


def knn_regression(x_train: ArrayLike, y_train: ArrayLike, x_new: ArrayLike, k: int = 1) -> float:
    """Predict the mean target of the `k` training rows nearest to `x_new`.

    Distances are Euclidean. Rows tied with the k-th divide the remaining weight equally.

    Parameters
    ----------
    x_train : array-like of shape (n_rows, n_features) or (n_rows,)
        The training rows.
    y_train : array-like of shape (n_rows,)
        Their targets.
    x_new : array-like of shape (n_features,), or float
        The query.
    k : int, default=1
        The number of neighbors.

    Returns
    -------
    float
        The predicted target.

    Raises
    ------
    ParameterError
        If `k` is not between 1 and `n_rows`.
    """
    weights = _compute_row_weights(x_train, x_new, k)
    return float(np.average(np.asarray(y_train), weights=weights))


def knn_classifier[Label: str | float](
    x_train: ArrayLike, y_train: Sequence[Label], x_new: ArrayLike, k: int = 1
) -> Label:
    """Predict the most frequent label among the `k` training rows nearest to `x_new`.

    Distances are Euclidean. Rows tied with the k-th divide the remaining weight equally.

    Parameters
    ----------
    x_train : array-like of shape (n_rows, n_features) or (n_rows,)
        The training rows.
    y_train : sequence of length n_rows
        Their labels.
    x_new : array-like of shape (n_features,), or float
        The query.
    k : int, default=1
        The number of neighbors.

    Returns
    -------
    label
        An element of `y_train`. The smallest label wins a tied vote.

    Raises
    ------
    ParameterError
        If `k` is not between 1 and `n_rows`.
    """
    weights = _compute_row_weights(x_train, x_new, k)
    votes: defaultdict[Label, float] = defaultdict(float)
    for label, weight in zip(y_train, weights, strict=True):
        votes[label] += weight
    max_vote = max(votes.values())
    return min(label for label in votes if np.isclose(votes[label], max_vote, rtol=1e-9, atol=0))


def _compute_row_weights(x_train: ArrayLike, x_new: ArrayLike, k: int) -> np.ndarray:
    """Return 1 for each of the `k` nearest rows, 0 for the others, and a fraction for a tie."""
    rows = np.asarray(x_train, dtype=float)
    rows = rows.reshape(len(rows), -1)
    if not 1 <= k <= len(rows):
        raise ParameterError(
            "k", f"must be from 1 to {len(rows)}, the number of rows in x_train, got {k}."
        )
    distances = np.hypot.reduce(rows - np.reshape(x_new, rows.shape[1]), axis=1)
    kth_distance = np.sort(distances)[k - 1]
    is_tied = np.isclose(distances, kth_distance, rtol=1e-9, atol=0)
    is_nearer = (distances < kth_distance) & ~is_tied

    weights = np.zeros(len(rows))
    weights[is_nearer] = 1
    # Rows tied with the k-th divide the remaining weight, so the row order has no effect.
    weights += np.where(is_tied, k - is_nearer.sum(), 0) / is_tied.sum()
    return weights
