"""Fit a candidate's probability calibration and decision rule to its out-of-fold votes."""

from dataclasses import replace

import numpy as np

from knnlab.metrics.scorers import Scorer, find_best_index
from knnlab.model.calibration import TemperatureCalibrator

# The maximum number of binary decision thresholds that are tried in addition to 0.5.
MAX_THRESHOLD_COUNT = 100
# The number of prior corrections that are tried if there are more than two classes.
PRIOR_CORRECTION_COUNT = 5


def fit_calibrator(
    vote_fractions: np.ndarray, y_true: np.ndarray, scorer: Scorer
) -> TemperatureCalibrator:
    """Fit a calibrator, and tune its decision weights if `scorer` benefits from them.

    Parameters
    ----------
    vote_fractions : ndarray of shape (n_samples, n_classes)
        Out-of-fold vote fractions.
    y_true : ndarray of shape (n_samples,)
        Class indices.
    scorer : Scorer
        If it has a `threshold_objective`, the decision weights maximize that function.

    Returns
    -------
    TemperatureCalibrator
        The fitted calibrator.
    """
    calibrator = TemperatureCalibrator.fit(vote_fractions, y_true)
    if scorer.threshold_objective is None:
        return calibrator

    probabilities = calibrator.calibrate(vote_fractions)
    n_classes = probabilities.shape[1]
    if n_classes == 2:
        thresholds = _build_thresholds(probabilities[:, 1])
        # The weights (t, 1 - t) select class 1 where its probability exceeds t.
        candidate_weights = np.column_stack([thresholds, 1 - thresholds])
        y_pred = (probabilities[:, 1] > thresholds[:, None]).astype(int)
    else:
        candidate_weights = _build_prior_corrections(y_true, n_classes)
        y_pred = (probabilities * candidate_weights[:, None]).argmax(axis=2)
    best_index = find_best_index(scorer.threshold_objective(y_true, y_pred), scorer)
    return replace(calibrator, decision_weights=candidate_weights[best_index])


def _build_thresholds(probabilities: np.ndarray) -> np.ndarray:
    """Return 0.5 and midpoints between consecutive `probabilities`, sorted by distance from 0.5."""
    sorted_probabilities = np.sort(probabilities.round(9))
    n_samples = len(sorted_probabilities)
    # The ranks after which the probability increases.
    step_ranks = np.flatnonzero(np.diff(sorted_probabilities))
    if len(step_ranks):
        # Uniform in the log odds of the rank, because a rare class's threshold is near one end.
        odds = np.exp(np.linspace(-1, 1, MAX_THRESHOLD_COUNT) * np.log(n_samples))
        target_ranks = n_samples * odds / (1 + odds) - 1
        nearest_indices = np.abs(step_ranks - target_ranks[:, None]).argmin(axis=1)
        step_ranks = np.unique(step_ranks[nearest_indices])
    midpoints = (sorted_probabilities[step_ranks] + sorted_probabilities[step_ranks + 1]) / 2
    thresholds = np.append(0.5, midpoints)
    return thresholds[np.argsort(np.abs(thresholds - 0.5), kind="stable")]


def _build_prior_corrections(y_true: np.ndarray, n_classes: int) -> np.ndarray:
    """Return decision weights (n_corrections, n_classes), from uniform to the inverse prior."""
    smoothed_counts = np.bincount(y_true, minlength=n_classes) + 1.0
    exponents = np.linspace(0, 1, PRIOR_CORRECTION_COUNT)
    return smoothed_counts ** -exponents[:, None]
