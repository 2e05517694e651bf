"""The effect of standardizing the features on the distances and on the score."""

from dataclasses import replace

import numpy as np

from knnlab.data.dataset import Dataset
from knnlab.lesson.results.glass_cv import ScalingEffect, ScalingVerdict
from knnlab.lesson.split_plan import SplitPlan
from knnlab.metrics.differences import compare_fold_scores
from knnlab.metrics.intervals import compute_cv_band
from knnlab.metrics.jackknife import FoldScores
from knnlab.metrics.scorers import get_default_scorer
from knnlab.model.hyperparameters import Hyperparameters
from knnlab.model_selection.cross_validation import score_weightings

MAX_LISTED_FEATURES = 12


def compare_scalings(
    dataset: Dataset, plan: SplitPlan, hyperparameters: Hyperparameters, ks: list[int]
) -> ScalingEffect | None:
    """Compare the scores of standardized and unscaled features on the same folds.

    Parameters
    ----------
    dataset : Dataset
        The table.
    plan : SplitPlan
        The splits of `dataset`.
    hyperparameters : Hyperparameters
        The model to evaluate, with the headline k. Its scaling and weights are ignored.
    ks : list of int
        The values of k in ascending order, including the headline k.

    Returns
    -------
    ScalingEffect or None
        None with fewer than two numeric features, since no unit can then outweigh another.
    """
    numeric_indices = np.flatnonzero(dataset.is_numeric)
    if len(numeric_indices) < 2:
        return None
    splits = plan.repeated_splits
    scorer = get_default_scorer(dataset)

    def score_scaling(scaling: str) -> FoldScores:
        candidate = replace(hyperparameters, scaling=scaling)
        return score_weightings(dataset, splits, candidate, ks, ["uniform"])[0]

    unscaled = score_scaling("none")
    standardized = score_scaling("standard")
    differences = [
        (ks[index], compare_fold_scores(standardized[index], unscaled[index], splits, scorer))
        for index in sorted({ks.index(hyperparameters.k), len(ks) - 1})
    ]
    return ScalingEffect(
        numeric_feature_count=len(numeric_indices),
        distance_fractions=_compute_distance_fractions(dataset, numeric_indices),
        unscaled=compute_cv_band(unscaled, splits, scorer),
        standardized=compute_cv_band(standardized, splits, scorer),
        differences=differences,
        verdict=_combine_verdicts({difference.verdict for _, difference in differences}),
    )


def _compute_distance_fractions(
    dataset: Dataset, feature_indices: np.ndarray
) -> list[tuple[str, float]]:
    """Return the names and the largest fractions of the mean squared distance, descending."""
    # Between two random rows, a feature's mean squared difference is twice its variance.
    variances = np.nanvar(dataset.values[:, feature_indices], axis=0)
    order = np.argsort(-variances, kind="stable")
    return [
        (dataset.columns[feature_indices[index]].name, variances[index] / variances.sum())
        for index in order[:MAX_LISTED_FEATURES]
    ]


def _combine_verdicts(verdicts: set[str]) -> ScalingVerdict:
    if "better" in verdicts and "worse" in verdicts:
        return "depends on k"
    if "better" in verdicts:
        return "helps"
    if "worse" in verdicts:
        return "harms"
    return "unclear"
