"""Test the predictions of `KNNModel`, and the work that they take."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from knnlab import KNeighborsClassifierCV, KNeighborsRegressorCV
from knnlab.data.dataset import Dataset
from knnlab.model.calibration import TemperatureCalibrator
from knnlab.model.hyperparameters import Hyperparameters
from knnlab.model.knn_model import KNNModel, compute_outlier_scores
from knnlab.neighbors import batch_search, index
from knnlab.neighbors.distances import DISTANCE_METRICS
from knnlab.preprocessing import sanitization
from knnlab.preprocessing.preprocessor import Preprocessor
from knnlab.utils.errors import InputError
from tables import make_blobs

CALIBRATOR = TemperatureCalibrator(smoothing=0.05, inverse_temperature=1.5, min_probability=0.001)
WEIGHTED_CALIBRATOR = replace(CALIBRATOR, decision_weights=np.array([1.0, 3.0, 0.5]))


def test_predict_reuses_preprocessor_and_index(make_mixed_dataset, monkeypatch):
    dataset = make_mixed_dataset(n_classes=3)
    model = KNNModel.fit(dataset, Hyperparameters(scaling="discriminant"))
    monkeypatch.delattr(Preprocessor, "fit")
    expected = model.predict(dataset.values)

    monkeypatch.delattr(index, "BruteForceSearcher")
    np.testing.assert_array_equal(model.predict(dataset.values[:9]), expected[:9])
    assert len(model.query(dataset.values[:9], list_neighbors=True).neighbors) == 9


def fit_blobs_model(n_classes, calibrator=None):
    """Fit a model with the learned metric on samples that have no tied distances."""
    X, y = make_blobs(n_classes=n_classes)
    dataset = Dataset.from_arrays(X, y, is_classification=n_classes > 0)
    return KNNModel.fit(dataset, Hyperparameters(7, "distance", "manhattan", "learned"), calibrator)


@pytest.mark.parametrize("n_classes", [3, 0])
@pytest.mark.parametrize("list_neighbors", [False, True])
def test_query_transforms_once_and_searches_once(n_classes, list_neighbors, monkeypatch):
    model = fit_blobs_model(n_classes)
    X_new, _ = make_blobs(30, n_classes=n_classes, seed=1)
    model.predict(X_new)  # The first call transforms the training set and builds the index.

    # Every search reranks its candidates, in a single block for so few samples.
    rerank_spy = Mock(wraps=batch_search.rerank_candidates)
    monkeypatch.setattr(batch_search, "rerank_candidates", rerank_spy)
    transform_spy = Mock(wraps=model.preprocessor.transform)
    monkeypatch.setattr(Preprocessor, "transform", transform_spy)
    result = model.query(X_new, list_neighbors=list_neighbors)

    assert transform_spy.call_count == 1
    assert rerank_spy.call_count == 1
    assert len(result.neighbors) == (len(X_new) if list_neighbors else 0)


@pytest.mark.parametrize(
    ("n_classes", "calibrator"),
    [(3, None), (3, CALIBRATOR), (3, WEIGHTED_CALIBRATOR), (0, None)],
    ids=["uncalibrated", "calibrated", "decision_weights", "regression"],
)
def test_query_matches_separate_methods(n_classes, calibrator):
    model = fit_blobs_model(n_classes, calibrator)
    X_new, _ = make_blobs(30, n_classes=n_classes, seed=1)
    result = model.query(X_new, list_neighbors=True)

    np.testing.assert_array_equal(result.y_pred, model.predict(X_new))
    expected_scores = compute_outlier_scores(model.index, model.transform(X_new))
    np.testing.assert_array_equal(result.outlier_scores, expected_scores)
    if n_classes:
        np.testing.assert_array_equal(result.probabilities, model.predict_proba(X_new))
    else:
        y_train = model.training_set.target
        weighted_means = [
            neighbors.weights @ (y_train[neighbors.indices] + adjustments)
            for neighbors, adjustments in zip(result.neighbors, result.adjustments, strict=True)
        ]
        np.testing.assert_allclose(result.y_pred, weighted_means)


def make_shops(shop_count, rows_per_shop, seed):
    """Make a categorical feature that determines the class, and a noise feature."""
    shop_ids = np.repeat(np.arange(shop_count), rows_per_shop)
    noise = np.random.default_rng(seed).normal(size=len(shop_ids))
    class_by_shop = np.random.default_rng(0).integers(0, 2, shop_count)
    X = pd.DataFrame({"shop": [f"s{shop_id}" for shop_id in shop_ids], "noise": noise})
    return X, class_by_shop[shop_ids]


@pytest.mark.parametrize("shop_count", [100, 101, 320])
def test_high_cardinality_feature_keeps_all_categories(shop_count):
    model = KNeighborsClassifierCV(metric="euclidean", scaling=["none", "relevance"])
    model.fit(*make_shops(shop_count, 12, seed=1))
    assert model.best_score_ > 0.98
    assert model.score(*make_shops(shop_count, 3, seed=2)) > 0.98


def test_search_and_model_pool_same_categories(monkeypatch):
    monkeypatch.setattr(sanitization, "MAX_ONE_HOT_CELLS", 1)
    model = KNeighborsClassifierCV(metric="euclidean", scaling="relevance")
    model.fit(*make_shops(200, 12, seed=1))
    # Half of the shops keep their category. The others are pooled, and have an accuracy of 0.5.
    assert model.best_score_ == pytest.approx(0.75, abs=0.04)
    assert model.score(*make_shops(200, 12, seed=2)) == pytest.approx(0.75, abs=0.04)


@pytest.mark.parametrize("factor", [1e-140, 1e-170, 1e-315])
def test_column_below_min_value_raises(factor):
    X, y = make_blobs()
    with pytest.raises(InputError, match="'x1'.*1e-130"):
        KNeighborsClassifierCV().fit(X * [1, factor, factor, 1], y)
    with pytest.raises(InputError, match="target.*1e-130"):
        KNeighborsRegressorCV().fit(X, X[:, 0] * factor)


def test_scores_are_scale_invariant_above_min_value():
    X, y = make_blobs()
    expected = KNeighborsClassifierCV().fit(X, y).cv_results_["mean_test_score"]
    actual = KNeighborsClassifierCV().fit(X * 2.0**-410, y).cv_results_["mean_test_score"]
    np.testing.assert_allclose(actual, expected)


@pytest.mark.parametrize("metric", DISTANCE_METRICS)
def test_isolated_tiny_values_are_flushed_to_zero(metric):
    X = np.array([[0.5], [0.25], [1e-320], [0.75], [3e-320], [0.125]])
    y = np.arange(6.0)
    model = KNeighborsRegressorCV(2, weights="distance", metric=metric, scaling="none", cv=2)
    assert model.fit(X, y).predict([[2e-320], [0]]).tolist() == [3, 3]
