"""Paired comparison of vote weightings on the same splits."""

import numpy as np

from knnlab.lesson.results.weights_compare import WeightingScores, WeightsCompareResult
from knnlab.lesson.split_plan import SplitPlan
from knnlab.metrics.differences import compare_fold_scores
from knnlab.metrics.intervals import compute_cv_band
from knnlab.metrics.jackknife import FoldScores
from knnlab.metrics.scorers import Scorer, find_best_index

# The weightings that the metrics and the curves show.
PRIMARY_WEIGHTINGS = ("uniform", "distance", "custom")


def compare_with_uniform(
    scores_by_weighting: dict[str, FoldScores],
    plan: SplitPlan,
    ks: list[int],
    k: int,
    scorer: Scorer,
) -> WeightsCompareResult:
    """Compare each weighting with uniform weights, fold by fold.

    Parameters
    ----------
    scores_by_weighting : dict of str to FoldScores
        Each weighting's scores for `ks` on `plan.repeated_splits`. The keys include
        `PRIMARY_WEIGHTINGS`.
    plan : SplitPlan
        The splits of the table.
    ks : list of int
        The values of k, in ascending order.
    k : int
        The headline k, which is in `ks`.
    scorer : Scorer
        The scorer that produced the scores.

    Returns
    -------
    WeightsCompareResult
    """
    splits = plan.repeated_splits
    k_index = ks.index(k)
    uniform = scores_by_weighting["uniform"]
    best_uniform = uniform[find_best_index(uniform.split_scores.mean(axis=1), scorer)]

    weightings = {}
    for name, scores in scores_by_weighting.items():
        best_index = find_best_index(scores.split_scores.mean(axis=1), scorer)
        weightings[name] = WeightingScores(
            first_repeat_scores=scores.split_scores[:, : plan.folds].mean(axis=1),
            repeated_scores=compute_cv_band(scores, splits, scorer),
            best_k=ks[best_index],
            difference_at_k=compare_fold_scores(scores[k_index], uniform[k_index], splits, scorer),
            difference_at_largest_k=compare_fold_scores(scores[-1], uniform[-1], splits, scorer),
            difference_at_best_k=compare_fold_scores(
                scores[best_index], best_uniform, splits, scorer
            ),
        )

    primary_scores = np.array(
        [weightings[name].first_repeat_scores[k_index] for name in PRIMARY_WEIGHTINGS]
    )
    best_weighting = PRIMARY_WEIGHTINGS[find_best_index(primary_scores, scorer)]
    return WeightsCompareResult(ks, weightings, PRIMARY_WEIGHTINGS, best_weighting)
