"""Test the comparison models, and the confidence intervals of score differences."""

import numpy as np
import pytest
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import accuracy_score, root_mean_squared_error
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from knnlab.data.dataset import Dataset
from knnlab.metrics.differences import (
    compare_block_scores,
    compare_unpaired_scores,
    compute_block_score,
)
from knnlab.metrics.intervals import compute_agresti_coull_interval
from knnlab.metrics.results import Interval
from knnlab.metrics.scorers import SCORERS
from knnlab.model_selection.comparison_models import compare_models
from knnlab.model_selection.nested_cv import estimate_generalization
from knnlab.model_selection.parameter_grid import SearchConfig
from tables import make_blobs


@pytest.mark.parametrize(
    ("n_classes", "linear_model", "boosting_model", "metric_function"),
    [
        (3, LogisticRegression(), HistGradientBoostingClassifier(), accuracy_score),
        (
            0,
            RidgeCV(np.logspace(-3, 5, 17)),
            HistGradientBoostingRegressor(),
            root_mean_squared_error,
        ),
    ],
    ids=["classification", "regression"],
)
def test_comparison_models_match_sklearn(n_classes, linear_model, boosting_model, metric_function):
    X, y = make_blobs(150, n_classes=n_classes)
    dataset = Dataset.from_arrays(X, y, is_classification=n_classes > 0)
    result, _, out_of_fold = estimate_generalization(dataset, SearchConfig(fixed_params={"k": 5}))
    differences = compare_models(dataset, out_of_fold, SCORERS[result.search.score_name], seed=0)

    estimators = {
        "linear": make_pipeline(StandardScaler(), linear_model),
        "boosting": boosting_model,
    }
    for name, estimator in estimators.items():
        expected = metric_function(y, cross_val_predict(estimator, X, y, cv=out_of_fold.splits))
        assert differences[name].reference == pytest.approx(expected)
        assert differences[name].value == pytest.approx(result.tuned_score - expected)


def test_compare_models_singleton_class_and_mostly_missing_feature():
    X, y = make_blobs(60)
    X[1:, 3] = np.nan
    y[5] = 3
    dataset = Dataset.from_arrays(X, y, is_classification=True)
    _, _, out_of_fold = estimate_generalization(dataset, SearchConfig(scoring="balanced_accuracy"))
    differences = compare_models(dataset, out_of_fold, SCORERS["balanced_accuracy"], seed=0)
    assert all(0.2 < difference.reference < 0.75 for difference in differences.values())


def compute_mae_difference(errors, reference_errors, is_cross_validated):
    """Compare two models with the given absolute errors, as predictions of an all-zero target."""
    dataset = Dataset.from_arrays(errors[:, None], np.zeros(len(errors)), is_classification=False)
    scorer = SCORERS["mae"]
    return compare_block_scores(
        compute_block_score(scorer, dataset, errors, is_cross_validated),
        compute_block_score(scorer, dataset, reference_errors, is_cross_validated),
        scorer,
    )


def compute_coverage(intervals, true_value):
    return np.mean([interval.low <= true_value <= interval.high for interval in intervals])


def test_cross_validated_paired_interval_doubles_t_test_variance():
    errors, reference_errors = np.random.default_rng(0).exponential([[1], [3]], size=(2, 80))
    difference = compute_mae_difference(errors, reference_errors, is_cross_validated=True)
    low, high = stats.ttest_rel(errors, reference_errors).confidence_interval()
    assert difference.value == pytest.approx((low + high) / 2)
    assert difference.verdict == "better"
    assert difference.high - difference.low == pytest.approx(2**0.5 * (high - low))


def test_holdout_paired_interval_coverage_skewed_losses():
    rng = np.random.default_rng(0)
    true_difference = np.exp(1.5**2 / 2) - 1
    error_pairs = [(rng.lognormal(0, 1.5, 300), rng.exponential(1, 300)) for _ in range(1_000)]
    intervals = [compute_mae_difference(*pair, is_cross_validated=False) for pair in error_pairs]
    t_intervals = [stats.ttest_rel(*pair).confidence_interval() for pair in error_pairs]
    assert 0.93 < compute_coverage(intervals, true_difference) < 0.98
    assert compute_coverage(t_intervals, true_difference) < 0.93


def test_unpaired_interval_coverage():
    rng = np.random.default_rng(0)
    small_set_counts = rng.binomial(40, 0.9, 2_000)
    large_set_counts = rng.binomial(300, 0.7, 2_000)
    differences = [
        compare_unpaired_scores(
            compute_agresti_coull_interval(small_set_count / 40, 40),
            compute_agresti_coull_interval(large_set_count / 300, 300),
            SCORERS["accuracy"],
        )
        for small_set_count, large_set_count in zip(small_set_counts, large_set_counts, strict=True)
    ]
    assert 0.93 < compute_coverage(differences, true_value=0.2) < 0.98


def test_unpaired_interval_asymmetric_margins():
    difference = compare_unpaired_scores(Interval(20, 17, 32), Interval(10, 5, 14), SCORERS["rmse"])
    assert (difference.low, difference.high, difference.verdict) == (5, 23, "worse")
