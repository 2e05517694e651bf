"""Feature weights by neighborhood components analysis (NCA) with a diagonal metric.

Each query is predicted by a mean over reference rows, weighted by the softmax of their negative
Manhattan distances. The feature weights maximize the likelihood of those predictions. A log-normal
prior shrinks them toward 1, so that they change only as much as the data supports.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from knnlab.neighbors.index import NeighborIndex
from knnlab.neighbors.kneighbors import find_kneighbors
from knnlab.preprocessing.scalers import replace_zero_scale

MAX_QUERIES = 2_000
# Each query is predicted from the candidates that are nearest under the initial weights. Selecting
# them again under the fitted weights would hide the gain from those, and the prior would undo them.
CANDIDATE_COUNT = 32
MAX_FUNCTION_EVALUATIONS = 10
# The limit on n_queries * n_candidates * n_features.
MAX_DIFFERENCE_CELLS = 20_000_000

# A log-weight is the sum of three terms, for its feature, its input column and all features. These
# are their prior standard deviations.
FEATURE_PRIOR_STD = 0.3
COLUMN_PRIOR_STD = 0.5
GLOBAL_PRIOR_STD = 1.0

# These bound the influence of a row that no weights can classify, and of a regression outlier.
PROBABILITY_OFFSET = 0.02
STUDENT_DEGREES_OF_FREEDOM = 4

# Maps each query's softmax-weighted mean to the total loss and its derivative for each query.
type LossFunction = Callable[[np.ndarray], tuple[float, np.ndarray]]


class NCAInputs(NamedTuple):
    """The training rows in their role as queries or as references.

    The two differ only in the additive model's output, which is out-of-fold for the queries.

    Attributes
    ----------
    X : ndarray of shape (n_samples, n_features)
        The features, multiplied by their initial weights.
    y_pred : ndarray of shape (n_samples,) or None
        The additive model's predictions in regression, and None in classification.
    """

    X: np.ndarray
    y_pred: np.ndarray | None


def fit_feature_weights(
    queries: NCAInputs,
    references: NCAInputs,
    y: np.ndarray,
    column_indices: np.ndarray,
    fold_ids: np.ndarray | None,
) -> tuple[np.ndarray, float]:
    """Fit the feature weights and, in regression, the trend weight.

    Parameters
    ----------
    queries, references : NCAInputs
        The same rows in both roles. At most the first `MAX_QUERIES` are used as queries.
    y : ndarray of shape (n_samples,)
        Class indices or regression targets.
    column_indices : ndarray of shape (n_features,)
        The index of the input column of each feature.
    fold_ids : ndarray of shape (n_samples,) or None
        The fold of each row. A query's candidates exclude its fold, or only itself if None.

    Returns
    -------
    weights : ndarray of shape (n_features,)
        The factors by which to multiply the initial weights.
    trend_weight : float
        The fraction of the difference in `y_pred` between a query and its neighbor that is added
        to the neighbor's target, from 0 to 1. It is 0 in classification.
    """
    n_features = len(column_indices)
    max_queries = max(1, min(MAX_QUERIES, MAX_DIFFERENCE_CELLS // (CANDIDATE_COUNT * n_features)))
    candidates = _CandidateSet(queries.X[:max_queries], references.X, fold_ids)

    if queries.y_pred is None or references.y_pred is None:
        is_same_class = y[candidates.indices] == y[:max_queries, None]
        return _optimize_weights(candidates, is_same_class, _compute_log_loss, column_indices), 0

    y_differences = y[candidates.indices] - y[:max_queries, None]
    trend_differences = references.y_pred[candidates.indices] - queries.y_pred[:max_queries, None]
    _, residuals = _fit_trend_weight(
        candidates.compute_probabilities(np.ones(n_features)), y_differences, trend_differences
    )
    weights = _optimize_weights(
        candidates, residuals.clip(-1e6, 1e6), _compute_student_loss, column_indices
    )
    trend_weight, _ = _fit_trend_weight(
        candidates.compute_probabilities(weights), y_differences, trend_differences
    )
    return weights, trend_weight


class _CandidateSet:
    """The fixed candidate neighbors of each query.

    Attributes
    ----------
    indices : ndarray of shape (n_queries, n_candidates)
        The indices of the candidates among the references.
    differences : ndarray of shape (n_queries * n_candidates, n_features), dtype float32
        The absolute differences between each query and its candidates.
    """

    def __init__(
        self, X_query: np.ndarray, X_reference: np.ndarray, fold_ids: np.ndarray | None
    ) -> None:
        self.indices = _find_candidates(X_query, X_reference, fold_ids)
        differences = X_reference.astype(np.float32).take(self.indices, axis=0)
        differences -= X_query.astype(np.float32)[:, None]
        self.differences = np.abs(differences, out=differences).reshape(-1, X_reference.shape[1])

    def compute_probabilities(self, weights: np.ndarray) -> np.ndarray:
        """Return the softmax of the negative distances, of shape (n_queries, n_candidates)."""
        distances = (self.differences @ weights.astype(np.float32)).reshape(self.indices.shape)
        # The lower bound keeps later products from becoming subnormal numbers, which are slow.
        kernel = np.exp(np.maximum(distances.min(axis=1, keepdims=True) - distances, -40))
        return kernel / kernel.sum(axis=1, keepdims=True)

    def compute_loss_and_gradient(
        self, weights: np.ndarray, outcomes: np.ndarray, loss_function: LossFunction
    ) -> tuple[float, np.ndarray]:
        """Return the loss, and its gradient with respect to ``log(weights)``.

        `outcomes` has the shape (n_queries, n_candidates). It is 1 for a candidate of the query's
        class and 0 otherwise or, in regression, the candidate's standardized residual.
        """
        probabilities = self.compute_probabilities(weights)
        means = np.einsum("ij,ij->i", probabilities, outcomes)
        loss, mean_gradient = loss_function(means)
        distance_gradient = mean_gradient[:, None] * probabilities * (means[:, None] - outcomes)
        return loss, weights * (distance_gradient.ravel() @ self.differences)


def _optimize_weights(
    candidates: _CandidateSet,
    outcomes: np.ndarray,
    loss_function: LossFunction,
    column_indices: np.ndarray,
) -> np.ndarray:
    """Minimize the loss plus the negative log prior by L-BFGS, and return the weights.

    The parameters are the three terms of the log-weights, in units of their prior standard
    deviations: one for each feature, then one for each column, then the global one.
    """
    from scipy.optimize import minimize  # It is slow to import.

    n_features = len(column_indices)
    n_columns = column_indices.max() + 1
    outcomes = outcomes.astype(np.float32)

    def to_weights(parameters: np.ndarray) -> np.ndarray:
        log_weights = (
            FEATURE_PRIOR_STD * parameters[:n_features]
            + COLUMN_PRIOR_STD * parameters[n_features:-1][column_indices]
            + GLOBAL_PRIOR_STD * parameters[-1]
        )
        return np.exp(log_weights.clip(-20, 10))

    def compute_objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = candidates.compute_loss_and_gradient(
            to_weights(parameters), outcomes, loss_function
        )
        parameter_gradient = np.concatenate(
            [
                FEATURE_PRIOR_STD * gradient,
                COLUMN_PRIOR_STD * np.bincount(column_indices, gradient),
                [GLOBAL_PRIOR_STD * gradient.sum()],
            ]
        )
        return loss + parameters @ parameters / 2, parameters + parameter_gradient

    result = minimize(
        compute_objective,
        np.zeros(n_features + n_columns + 1),
        method="L-BFGS-B",
        jac=True,
        options={"maxfun": MAX_FUNCTION_EVALUATIONS},
    )
    return to_weights(result.x)


def _fit_trend_weight(
    probabilities: np.ndarray, y_differences: np.ndarray, trend_differences: np.ndarray
) -> tuple[float, np.ndarray]:
    """Fit the trend weight by least squares, and return it with the candidates' residuals.

    All arrays have the shape (n_queries, n_candidates), and a difference is a candidate's value
    minus its query's. The residuals are divided by the standard deviation of their weighted means.
    """
    errors, corrections = (probabilities * np.array([y_differences, trend_differences])).sum(axis=2)
    coefficient = errors @ corrections / replace_zero_scale(corrections @ corrections)
    trend_weight = float(np.clip(coefficient, 0, 1))
    residual_std = replace_zero_scale((errors - trend_weight * corrections).std())
    return trend_weight, (y_differences - trend_weight * trend_differences) / residual_std


def _find_candidates(
    X_query: np.ndarray, X_reference: np.ndarray, fold_ids: np.ndarray | None
) -> np.ndarray:
    """Return the nearest references of each query i, excluding reference i and its fold."""
    if fold_ids is None:
        index = NeighborIndex.from_points(X_reference, "manhattan")
        n_candidates = min(CANDIDATE_COUNT, len(X_reference) - 1)
        return find_kneighbors(index, X_query, n_candidates, exclude_self=True)[0]
    n_candidates = min(CANDIDATE_COUNT, len(X_reference) - int(np.bincount(fold_ids).max()))
    candidate_indices = np.empty((len(X_query), n_candidates), dtype=np.intp)
    query_fold_ids = fold_ids[: len(X_query)]
    for fold_id in np.unique(query_fold_ids):
        train_indices = np.flatnonzero(fold_ids != fold_id)
        query_mask = query_fold_ids == fold_id
        index = NeighborIndex.from_points(X_reference[train_indices], "manhattan")
        neighbor_indices = find_kneighbors(index, X_query[query_mask], n_candidates)[0]
        candidate_indices[query_mask] = train_indices[neighbor_indices]
    return candidate_indices


def _compute_log_loss(true_class_probabilities: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the total log loss of the offset probabilities, and its derivatives."""
    probabilities = true_class_probabilities + PROBABILITY_OFFSET
    return -np.log(probabilities).sum(dtype=np.float64), -1 / probabilities


def _compute_student_loss(errors: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the negative log-likelihood of Student's t up to a constant, and its derivatives."""
    shifted_squares = STUDENT_DEGREES_OF_FREEDOM + errors**2
    exponent = STUDENT_DEGREES_OF_FREEDOM + 1
    loss = exponent / 2 * np.log(shifted_squares).sum(dtype=np.float64)
    return loss, exponent * errors / shifted_squares
