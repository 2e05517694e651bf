"""Recall by class, and the effect of class imbalance on k-NN."""

import numpy as np

from knnlab.data.dataset import Dataset
from knnlab.data.splits import concatenate_test_indices
from knnlab.inspection.confusion import compute_confusion_matrix, pool_small_classes
from knnlab.lesson.results.glass_cv import ClassComparison, ClassRecall, ImbalanceVerdict
from knnlab.lesson.split_plan import SplitPlan
from knnlab.metrics.differences import compare_fold_scores
from knnlab.metrics.jackknife import FoldScores
from knnlab.metrics.results import ScoreDifference
from knnlab.metrics.scorers import SCORERS
from knnlab.model_selection.cross_validation import score_predictions


def compare_classes(
    dataset: Dataset, plan: SplitPlan, ks: list[int], k: int, predictions: np.ndarray
) -> ClassComparison | None:
    """Compute each class's recall, and compare balanced accuracy with accuracy.

    Parameters
    ----------
    dataset : Dataset
        The table.
    plan : SplitPlan
        The splits of `dataset`.
    ks : list of int
        The values of k, in ascending order.
    k : int
        The headline k, which is in `ks`.
    predictions : ndarray of shape (n_ks, n_test_rows)
        The predictions for the concatenated test rows of `plan.repeated_splits`.

    Returns
    -------
    ClassComparison or None
        None for regression.
    """
    if not dataset.n_classes:
        return None
    splits = plan.repeated_splits
    k_index = ks.index(k)
    labels, label_indices = pool_small_classes(dataset)
    counts = np.bincount(label_indices[dataset.target])
    y_true = dataset.target[concatenate_test_indices(splits)]
    true_labels = label_indices[y_true]

    first_repeat = slice(len(concatenate_test_indices(plan.first_repeat)))
    confusion_matrix = compute_confusion_matrix(
        true_labels[first_repeat], label_indices[predictions[k_index, first_repeat]], len(labels)
    )
    is_correct = predictions == y_true
    recalls = [
        ClassRecall(labels[index], counts[index], is_correct[:, true_labels == index].mean(axis=1))
        for index in np.flatnonzero(confusion_matrix.sum(axis=1))
    ]

    accuracy = FoldScores(score_predictions(dataset, splits, predictions))
    balanced_accuracy = FoldScores(
        score_predictions(dataset, splits, predictions, SCORERS["balanced_accuracy"])
    )
    difference_at_k = compare_fold_scores(
        balanced_accuracy[k_index], accuracy[k_index], splits, SCORERS["accuracy"]
    )
    difference_at_largest_k = compare_fold_scores(
        balanced_accuracy[-1], accuracy[-1], splits, SCORERS["accuracy"]
    )
    return ClassComparison(
        labels=labels,
        counts=counts,
        confusion_matrix=confusion_matrix,
        recalls=recalls,
        accuracy=accuracy.split_scores.mean(axis=1),
        balanced_accuracy=balanced_accuracy.split_scores.mean(axis=1),
        difference_at_k=difference_at_k,
        difference_at_largest_k=difference_at_largest_k,
        imbalance_verdict=classify_imbalance(counts, difference_at_k, difference_at_largest_k),
    )


def classify_imbalance(
    counts: np.ndarray, difference_at_k: ScoreDifference, difference_at_largest_k: ScoreDifference
) -> ImbalanceVerdict:
    """Determine whether unequal class sizes harm the small classes.

    Parameters
    ----------
    counts : ndarray of shape (n_labels,)
        The number of rows in each class.
    difference_at_k, difference_at_largest_k : ScoreDifference
        Balanced accuracy minus accuracy, at the headline k and at the largest k.

    Returns
    -------
    ImbalanceVerdict
    """
    if counts.min() == counts.max():
        return "absent"
    if difference_at_k.verdict == "worse":
        return "matters"
    if difference_at_largest_k.verdict == "worse":
        return "matters at large k"
    if "unclear" in (difference_at_k.verdict, difference_at_largest_k.verdict):
        return "unclear"
    return "harmless"
