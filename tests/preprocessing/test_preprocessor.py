"""Tests of imputation, one-hot encoding and the affine scalers."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.feature_selection import f_classif
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from knnlab.data.dataset import Column, Dataset
from knnlab.preprocessing.kernels import compute_quantiles
from knnlab.preprocessing.preprocessor import Preprocessor
from knnlab.preprocessing.scalers import SCALERS
from knnlab.utils.errors import ParameterError
from tables import make_blobs

TRAIN_INDICES = np.arange(90)


def fit_transform(dataset, train_indices, scaling):
    """Fit a preprocessor on the rows at `train_indices`, and transform all rows."""
    return Preprocessor.fit(dataset.take(train_indices), scaling).transform(dataset.values)


@pytest.mark.filterwarnings("ignore:All-NaN")
@pytest.mark.parametrize("n_samples", [1, 2, 3, 4, 21, 500])
def test_quantiles_match_numpy(n_samples):
    X, _ = make_blobs(n_samples, n_features=40)
    X[::3, 1] = np.nan
    X[:, 2] = np.nan
    X[1:, 3] = np.nan
    X[:, 4:20] = X[:, 4:20].round()  # Ties.
    X[:, 20] = 7
    X[:, 21] = np.arange(n_samples)
    levels = [0.25, 0.5, 0.75]
    np.testing.assert_allclose(compute_quantiles(X, levels), np.nanquantile(X, levels, axis=0))


@pytest.mark.parametrize(
    ("scaling", "scaler_class"),
    [("standard", StandardScaler), ("minmax", MinMaxScaler), ("robust", RobustScaler)],
)
def test_scalers_match_sklearn(scaling, scaler_class):
    X, y = make_blobs()
    X[TRAIN_INDICES, 2] = 0.1
    dataset = Dataset.from_arrays(X, y, is_classification=True)
    expected = scaler_class().fit(X[TRAIN_INDICES]).transform(X)
    np.testing.assert_allclose(fit_transform(dataset, TRAIN_INDICES, scaling), expected, atol=1e-12)


def test_damped_scaler_formula():
    X, y = make_blobs()
    dataset = Dataset.from_arrays(X, y, is_classification=True)
    variance = X[TRAIN_INDICES].var(axis=0)
    expected = (X - X[TRAIN_INDICES].mean(axis=0)) / np.sqrt(variance + np.median(variance))
    np.testing.assert_allclose(fit_transform(dataset, TRAIN_INDICES, "damped"), expected)


def test_relevance_scaler_formula():
    X, y = make_blobs()
    dataset = Dataset.from_arrays(X, y, is_classification=True)
    X_train = X[TRAIN_INDICES]
    # The F statistic has 2 and 87 degrees of freedom.
    f_statistic, _ = f_classif(X_train, y[TRAIN_INDICES])
    eta_squared = 2 * f_statistic / (2 * f_statistic + 87)
    expected = (X - X_train.mean(axis=0)) * np.sqrt((eta_squared + 1e-6) / X_train.var(axis=0))
    np.testing.assert_allclose(fit_transform(dataset, TRAIN_INDICES, "relevance"), expected)


def test_discriminant_scaler_removes_correlated_noise():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    X = 3 * rng.normal(size=(400, 1)) + np.outer(y, [1, -1]) + rng.normal(0, 0.3, (400, 2))
    dataset = Dataset.from_arrays(X, y, is_classification=True)
    X_transformed = fit_transform(dataset, np.arange(400), "discriminant")
    first_component = np.linalg.svd(X_transformed, full_matrices=False).U[:, 0]
    assert abs(np.corrcoef(X[:, 0], y)[0, 1]) < 0.6
    assert abs(np.corrcoef(first_component, y)[0, 1]) > 0.9


@pytest.mark.parametrize("n_classes", [3, 0])
@pytest.mark.parametrize("scaling", SCALERS)
def test_fit_is_independent_of_test_rows(scaling, n_classes):
    X, y = make_blobs(n_classes=n_classes)
    X[::7, 1] = np.nan
    X[:, 3] = np.arange(120) % 3
    columns = (Column("a"), Column("b"), Column("c"), Column("d", tuple("pqrs")))
    dataset = replace(Dataset.from_arrays(X, y, is_classification=n_classes > 0), columns=columns)
    modified = replace(dataset, values=X.copy(), target=y.copy())
    modified.values[90:] = [50, 60, np.nan, 3]
    modified.target[90:] = 0
    expected = fit_transform(dataset, TRAIN_INDICES, scaling)[TRAIN_INDICES]
    actual = fit_transform(modified, TRAIN_INDICES, scaling)[TRAIN_INDICES]
    np.testing.assert_allclose(actual, expected, atol=1e-12)


def test_missing_values_and_unseen_categories():
    nan = np.nan
    X = np.array([[1, nan, 0], [2, nan, 1], [9, nan, nan], [nan, 5, 2], [4, 6, -1]])
    columns = (Column("size"), Column("missing in training"), Column("type", ("a", "b", "c")))
    dataset = Dataset(X, columns, np.zeros(5), None)
    assert fit_transform(dataset, np.arange(3), "none").tolist() == [
        [1, 0, 0, 1, 0],
        [2, 0, 0, 0, 1],
        [9, 0, 1, 0, 0],
        [2, 0, 0, 0, 0],
        [4, 0, 0, 0, 0],
    ]


@pytest.mark.parametrize("scaling", ["whitened", "discriminant", "learned"])
def test_too_many_features_raise_parameter_error(scaling):
    dataset = Dataset.from_arrays(*make_blobs(6, n_features=3_001), is_classification=True)
    with pytest.raises(ParameterError, match=f"^scaling .*3001.*'{scaling}'.*3000"):
        Preprocessor.fit(dataset, scaling)


def test_scaled_value_overflow_raises_parameter_error():
    X, y = make_blobs()
    dataset = Dataset.from_arrays(X * 1e-50, y, is_classification=True)
    with pytest.raises(ParameterError, match="^scaling .*'standard'.*too large"):
        Preprocessor.fit(dataset, "standard").transform(X * 1e90)
