"""Test the hyperparameter search: its range of k, its selection rule and its validation."""

from dataclasses import replace

import numpy as np
import pytest

from knnlab.data.dataset import Dataset
from knnlab.data.splits import LeaveOneOut
from knnlab.model_selection.parameter_grid import SearchConfig
from knnlab.model_selection.search import make_default_splits, search_hyperparameters
from knnlab.model_selection.splitters import make_kfold_splits, make_shuffle_splits
from knnlab.utils.errors import InputError, ParameterError
from tables import make_blobs

SMALL_GRID = {"metric": ["euclidean"], "scaling": ["none", "relevance"]}


@pytest.fixture
def dataset():
    return Dataset.from_arrays(*make_blobs(120), is_classification=True)


def test_default_k_range_grows_while_largest_k_is_best():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 3))
    noise_dataset = Dataset.from_arrays(X, rng.normal(size=900), is_classification=False)
    config = SearchConfig({"metric": ["euclidean"], "weights": ["uniform"], "scaling": ["none"]})
    noise_result = search_hyperparameters(noise_dataset, config)
    assert noise_result.best_hyperparameters.k > 49
    assert noise_result.candidates[-1].k < 720  # The size of a training set.

    linear_result = search_hyperparameters(replace(noise_dataset, target=X[:, 0]), config)
    assert max(candidate.k for candidate in linear_result.candidates) == 49


def test_one_standard_error_selects_largest_eligible_k(dataset):
    config = SearchConfig(
        {
            "k": range(1, 90, 4),
            "weights": ["uniform"],
            "metric": ["euclidean"],
            "scaling": ["minmax"],
        }
    )
    splits = make_kfold_splits(dataset, 5, seed=0)
    best_result = search_hyperparameters(dataset, config, splits)
    mean_scores = best_result.scores.mean(axis=1)
    # The Nadeau-Bengio variance factor is 1 / n_splits + n_test / n_train.
    standard_error = best_result.scores[best_result.best_index].std(ddof=1) * (1 / 5 + 1 / 4) ** 0.5
    expected_index = np.flatnonzero(mean_scores >= mean_scores.max() - standard_error).max()

    result = search_hyperparameters(dataset, replace(config, one_standard_error=True), splits)
    assert result.best_index == expected_index
    assert result.best_index > best_result.best_index


def test_default_splits_limit_test_samples():
    dataset = Dataset.from_arrays(*make_blobs(100_000, n_features=1), is_classification=True)
    splits = make_default_splits(dataset, seed=0)
    assert sum(len(test_indices) for _, test_indices in splits) == 20_000


@pytest.mark.parametrize(
    ("name", "values", "pattern"),
    [
        ("k", [0], r"\b0\b"),
        ("k", [2.5], r"2\.5"),
        ("k", [], r"at least one value, got \[\]"),
        ("metric", [], r"at least one value, got \[\]"),
        ("weights", ["heavy"], "uniform, distance.*'heavy'"),
        ("metric", ["taxi"], "manhattan.*'taxi'"),
        ("scaling", ["big"], "standard.*'big'"),
    ],
)
def test_invalid_grid_value_raises(name, values, pattern, dataset):
    config = SearchConfig(SMALL_GRID | {name: values})
    with pytest.raises(InputError, match=f"^{name} .*{pattern}"):
        search_hyperparameters(dataset, config, LeaveOneOut(len(dataset)))


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"scoring": "rmse"}, "^score (?=.*'rmse')(?=.*classification)(?=.*accuracy)"),
        ({"scoring": "roc_auc"}, "^score .*'roc_auc'.*several test rows"),
        ({"vote_ties": "coin"}, "^vote_ties .*nearest, smallest.*'coin'"),
    ],
)
def test_invalid_search_option_raises(options, pattern, dataset):
    config = SearchConfig(SMALL_GRID, **options)
    with pytest.raises(InputError, match=pattern):
        search_hyperparameters(dataset, config, LeaveOneOut(len(dataset)))


def test_oversized_grid_raises(dataset):
    config = SearchConfig(SMALL_GRID | {"k": range(1, 10**12)})
    with pytest.raises(InputError, match="combinations.*100,000"):
        search_hyperparameters(dataset, config, LeaveOneOut(len(dataset)))


def test_one_standard_error_with_single_split_raises(dataset):
    config = SearchConfig(SMALL_GRID, one_standard_error=True)
    with pytest.raises(ParameterError, match="^one_standard_error .*got 1"):
        search_hyperparameters(dataset, config, make_shuffle_splits(dataset, 0.3, seed=0))
