"""Metric functions, vectorized over the candidates of a hyperparameter search.

All functions use the same array conventions:

y_true : ndarray of shape (n_samples,)
    Class indices or regression targets. In a binary metric, class 1 is the positive one.
y_pred : ndarray of shape (n_candidates, n_samples)
    Each candidate's predicted class indices or values.
y_proba : ndarray of shape (n_candidates, n_samples, n_classes)
    Each candidate's class probabilities.

A score has the shape (n_candidates,). The functions named ``compute_*_losses`` and
``compute_*_errors`` return per-sample values of shape (n_candidates, n_samples).
"""

from collections.abc import Callable

import numpy as np

type MetricFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]

# The log loss clips probabilities to [EPSILON, 1 - EPSILON], as scikit-learn's does.
EPSILON = float(np.finfo(np.float64).eps)


def _count_by_class(
    y_true: np.ndarray, y_pred: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the counts of true positives, true labels and predicted labels for each class.

    The true label counts have the shape (n_classes,), and the others (n_candidates, n_classes).
    """
    n_candidates = len(y_pred)
    n_classes = int(max(y_true.max(), y_pred.max())) + 1
    bin_count = n_candidates * n_classes
    bin_indices = y_pred + n_classes * np.arange(n_candidates)[:, None]
    true_positives = np.bincount(bin_indices[y_pred == y_true], minlength=bin_count)
    predicted_counts = np.bincount(bin_indices.ravel(), minlength=bin_count)
    return (
        true_positives.reshape(-1, n_classes),
        np.bincount(y_true, minlength=n_classes),
        predicted_counts.reshape(-1, n_classes),
    )


def compute_balanced_accuracy(y_true: np.ndarray, y_pred: np.ndarray) -> np.ndarray:
    """Compute the mean recall over the classes in `y_true`."""
    true_positives, true_counts, _ = _count_by_class(y_true, y_pred)
    is_present = true_counts > 0
    return (true_positives[:, is_present] / true_counts[is_present]).mean(axis=1)


def compute_macro_f1(y_true: np.ndarray, y_pred: np.ndarray) -> np.ndarray:
    """Compute the mean F1 score over the classes in `y_true` or in a candidate's `y_pred`."""
    true_positives, true_counts, predicted_counts = _count_by_class(y_true, y_pred)
    total_counts = true_counts + predicted_counts
    f1_scores = 2 * true_positives / np.maximum(total_counts, 1)
    return f1_scores.sum(axis=1) / np.count_nonzero(total_counts, axis=1)


def compute_f_score(y_true: np.ndarray, y_pred: np.ndarray, beta: float = 1) -> np.ndarray:
    """Compute the binary F-beta score, which weights recall `beta` times as much as precision."""
    true_positives = y_pred @ y_true
    recall_weight = beta**2 / (1 + beta**2)
    denominator = recall_weight * y_true.sum() + (1 - recall_weight) * y_pred.sum(axis=1)
    return true_positives / np.maximum(denominator, EPSILON)


def compute_precision(y_true: np.ndarray, y_pred: np.ndarray) -> np.ndarray:
    """Compute the binary precision, which is 0 if no sample is predicted positive."""
    return compute_f_score(y_true, y_pred, beta=0)


def compute_recall(y_true: np.ndarray, y_pred: np.ndarray) -> np.ndarray:
    """Compute the binary recall, which is 0 if no sample is positive."""
    return y_pred @ y_true / max(y_true.sum(), 1)


def score_if_both_predicted(
    min_fraction: float, metric_function: MetricFunction, y_true: np.ndarray, y_pred: np.ndarray
) -> np.ndarray:
    """Compute a binary score, with 0 for a candidate that rarely predicts one of the classes.

    Parameters
    ----------
    min_fraction : float
        A candidate must predict each class for at least this fraction of the number of samples in
        the minority class of `y_true`.
    metric_function : MetricFunction
        A nonnegative score for which higher is better.
    y_true : ndarray of shape (n_samples,)
    y_pred : ndarray of shape (n_candidates, n_samples)

    Returns
    -------
    scores : ndarray of shape (n_candidates,)
    """
    min_count = min_fraction * _count_minority_samples(y_true)
    predicts_both = _count_minority_samples(y_pred) >= min_count
    return np.where(predicts_both, metric_function(y_true, y_pred), 0.0)


def _count_minority_samples(y: np.ndarray) -> np.ndarray:
    """Count the less frequent of the labels 0 and 1 along the last axis."""
    positive_counts = y.sum(axis=-1)
    return np.minimum(positive_counts, y.shape[-1] - positive_counts)


def score_with_swapped_classes(
    metric_function: MetricFunction, y_true: np.ndarray, predictions: np.ndarray
) -> np.ndarray:
    """Compute a binary score with class 0 as positive. `predictions` is `y_pred` or `y_proba`."""
    swapped_predictions = 1 - predictions if predictions.ndim == 2 else predictions[..., ::-1]
    return metric_function(1 - y_true, swapped_predictions)


def compute_average_precision(y_true: np.ndarray, y_proba: np.ndarray) -> np.ndarray:
    """Compute the mean precision over the thresholds at the positive samples, or 0 without any."""
    scores = np.zeros(len(y_proba))
    if not y_true.any():
        return scores
    for candidate_index, y_score in enumerate(round_probabilities(y_proba[:, :, 1])):
        thresholds = np.sort(y_score[y_true == 1])
        true_positives = len(thresholds) - thresholds.searchsorted(thresholds)
        predicted_positives = len(y_score) - np.sort(y_score).searchsorted(thresholds)
        scores[candidate_index] = (true_positives / predicted_positives).mean()
    return scores


def compute_brier_losses(y_true: np.ndarray, y_proba: np.ndarray) -> np.ndarray:
    """Sum the squared errors of the class probabilities, halved for two classes as in sklearn."""
    squared_norms = np.einsum("ijk,ijk->ij", y_proba, y_proba)
    true_class_proba = y_proba[:, np.arange(len(y_true)), y_true]
    losses = np.maximum(squared_norms - 2 * true_class_proba + 1, 0)
    return losses / 2 if y_proba.shape[2] == 2 else losses


def compute_log_losses(y_true: np.ndarray, y_proba: np.ndarray) -> np.ndarray:
    """Compute the negative log of the true class's probability."""
    return -np.log(y_proba[:, np.arange(len(y_true)), y_true].clip(EPSILON, 1 - EPSILON))


def compute_roc_auc(y_true: np.ndarray, y_proba: np.ndarray) -> np.ndarray:
    """Compute the mean one-vs-rest ROC AUC over the classes in `y_true`, or 0.5 for one class."""
    labels = np.unique(y_true)
    if len(labels) == 1:
        return np.full(len(y_proba), 0.5)
    areas = np.empty((len(y_proba), len(labels)))
    for label_index, label in enumerate(labels):
        for candidate_index, y_score in enumerate(round_probabilities(y_proba[:, :, label])):
            positives = y_score[y_true == label]
            negatives = np.sort(y_score[y_true != label])
            # A lower negative counts twice and a tied one once, as in the Mann-Whitney statistic.
            doubled_ranks = negatives.searchsorted(positives, "left")
            doubled_ranks += negatives.searchsorted(positives, "right")
            areas[candidate_index, label_index] = doubled_ranks.mean() / (2 * len(negatives))
    return areas.mean(axis=1)


def round_probabilities(probabilities: np.ndarray) -> np.ndarray:
    """Round to 12 decimals, to restore the ties that the order of summation can break."""
    return probabilities.round(12)


def compute_absolute_errors(y_true: np.ndarray, y_pred: np.ndarray) -> np.ndarray:
    """Compute the absolute error of each prediction."""
    return np.abs(y_pred - y_true)


def compute_squared_errors(y_true: np.ndarray, y_pred: np.ndarray) -> np.ndarray:
    """Compute the squared error of each prediction."""
    return (y_pred - y_true) ** 2


def compute_r2(y_true: np.ndarray, y_pred: np.ndarray) -> np.ndarray:
    """Compute the coefficient of determination.

    For a constant `y_true`, it is 1 for perfect predictions and 0 otherwise, as in scikit-learn.
    """
    mse = compute_squared_errors(y_true, y_pred).mean(axis=1)
    if np.ptp(y_true) == 0:
        return np.where(mse <= 1e-24 * y_true[0] ** 2, 1.0, 0.0)
    return 1 - mse / y_true.var()
