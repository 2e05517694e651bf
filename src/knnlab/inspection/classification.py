"""The confusion matrix, calibration curve and ROC curve of out-of-fold predictions."""

import numpy as np

from knnlab.data.dataset import Dataset
from knnlab.inspection.binning import make_quantile_bins
from knnlab.inspection.confusion import compute_confusion_matrix, pool_small_classes
from knnlab.inspection.results import (
    CalibrationBin,
    CalibrationCurve,
    ClassificationDiagnosis,
    ClassResult,
    ThresholdCurves,
)
from knnlab.metrics.intervals import compute_proportion_interval
from knnlab.model_selection.out_of_fold import Predictions

# About this many points of the ROC and precision-recall curves are kept.
CURVE_POINT_COUNT = 60
# The thresholds need fine bins, since a rare class is decided among the first few rows.
MIN_THRESHOLD_BIN_SIZE = 5


def diagnose_classification(
    dataset: Dataset, test_set: Dataset, predictions: Predictions
) -> ClassificationDiagnosis:
    """Analyze a classifier's errors and probabilities.

    Parameters
    ----------
    dataset : Dataset
        All rows. Its class sizes decide which classes are pooled.
    test_set : Dataset
        The rows that were predicted.
    predictions : Predictions
        The labels and probabilities for `test_set`.
    """
    labels, label_indices = pool_small_classes(dataset)
    y_true = label_indices[test_set.target]
    confusion = compute_confusion_matrix(y_true, label_indices[predictions.y_pred], len(labels))
    correct_counts = np.bincount(y_true, predictions.y_pred == test_set.target, len(labels))
    classes = [
        _summarize_class(label, int(support), int(predicted_count), int(correct_count))
        for label, support, predicted_count, correct_count in zip(
            labels, confusion.sum(axis=1), confusion.sum(axis=0), correct_counts, strict=True
        )
    ]
    return ClassificationDiagnosis(
        confusion=confusion,
        classes=classes,
        lowest_recall_class=_find_lowest_recall(classes),
        most_frequent_error=_find_most_frequent_error(confusion, labels),
        calibration_curve=_compute_calibration_curve(test_set, predictions),
        threshold_curves=_compute_threshold_curves(test_set, predictions, classes),
    )


def _summarize_class(
    label: str, support: int, predicted_count: int, correct_count: int
) -> ClassResult:
    recall = correct_count / support if support else None
    precision = correct_count / predicted_count if predicted_count else None
    return ClassResult(label, support, predicted_count, correct_count, recall, precision)


def _find_lowest_recall(classes: list[ClassResult]) -> ClassResult | None:
    """Consider only recalls between 0 and 0.5. A quality warning names a class never predicted."""
    candidates = [result for result in classes if 0 < 2 * result.correct_count < result.support]
    return min(candidates, key=lambda result: result.correct_count / result.support, default=None)


def _find_most_frequent_error(
    confusion: np.ndarray, labels: list[str]
) -> tuple[str, str, int] | None:
    errors = confusion - np.diag(confusion.diagonal())
    if not errors.any():
        return None
    true_class, predicted_class = np.unravel_index(errors.argmax(), errors.shape)
    return labels[true_class], labels[predicted_class], errors.max()


def _compute_calibration_curve(test_set: Dataset, predictions: Predictions) -> CalibrationCurve:
    assert predictions.probabilities is not None
    event_class = predictions.y_pred if test_set.positive_index is None else test_set.positive_index
    probabilities = predictions.probabilities[np.arange(len(test_set)), event_class]
    is_event = test_set.target == event_class
    # Bin by tenths: bins of equal size would put all high probabilities of a rare class in one.
    bin_rows = make_quantile_bins(np.minimum(np.floor(10 * probabilities + 1e-9), 9))
    bins = []
    for rows in bin_rows:
        frequency = compute_proportion_interval(test_set.take(rows), is_event[rows])
        bins.append(CalibrationBin(probabilities[rows].mean(), frequency))
    errors = [abs(bin_.mean_probability - bin_.observed_frequency.value) for bin_ in bins]
    return CalibrationCurve(
        bins=bins,
        expected_calibration_error=float(np.average(errors, weights=list(map(len, bin_rows)))),
        miscalibrated_bin_count=sum(
            not bin_.observed_frequency.contains(bin_.mean_probability) for bin_ in bins
        ),
    )


def _compute_threshold_curves(
    test_set: Dataset, predictions: Predictions, classes: list[ClassResult]
) -> ThresholdCurves | None:
    """Return None unless two classes were tested, and the probabilities allow two thresholds."""
    positive_index = test_set.positive_index
    if positive_index is None or predictions.probabilities is None or not np.ptp(test_set.target):
        return None
    bin_rows = make_quantile_bins(
        -predictions.probabilities[:, positive_index], min_bin_size=MIN_THRESHOLD_BIN_SIZE
    )
    if len(bin_rows) == 1:
        return None
    is_positive = test_set.target == positive_index
    model_result = classes[positive_index]
    negative_count = len(test_set) - model_result.support

    predicted_positives = np.cumsum([len(rows) for rows in bin_rows])
    true_positives = np.cumsum(is_positive[np.concatenate(bin_rows)])[predicted_positives - 1]
    recall = true_positives / model_result.support
    precision = true_positives / predicted_positives
    false_positive_rate = (predicted_positives - true_positives) / negative_count

    # Keep points that are evenly spaced along the ROC curve, whose Manhattan length is 2.
    arc_steps = np.floor((recall + false_positive_rate) * CURVE_POINT_COUNT / 2)
    _, kept = np.unique(arc_steps, return_index=True)
    model_false_positives = model_result.predicted_count - model_result.correct_count
    return ThresholdCurves(
        false_positive_rate=false_positive_rate[kept],
        recall=recall[kept],
        precision=precision[kept],
        model_false_positive_rate=model_false_positives / negative_count,
        model_result=model_result,
        prevalence=is_positive.mean(),
    )
