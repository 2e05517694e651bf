"""Test the k-fold, hold-out, time-ordered and paired splits."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.model_selection import RepeatedStratifiedKFold

from knnlab.data.dataset import Dataset
from knnlab.data.duplicates import find_first_occurrences
from knnlab.model_selection.splitters import (
    make_kfold_splits,
    make_paired_shuffles,
    make_shuffle_splits,
)
from knnlab.utils.errors import ParameterError
from tables import load_glass, make_blobs


@pytest.fixture
def dataset():
    return Dataset.from_arrays(*make_blobs(120), is_classification=True)


def list_test_indices(splits):
    return [test_indices.tolist() for _, test_indices in splits]


def test_repeated_kfold_matches_sklearn():
    glass = load_glass()
    splitter = RepeatedStratifiedKFold(n_splits=7, n_repeats=2, random_state=5)
    expected = list_test_indices(splitter.split(glass.values, glass.target))
    assert list_test_indices(make_kfold_splits(glass, 7, seed=5, repeats=2)) == expected


def test_duplicate_detection_compares_unhashed_columns():
    X = np.zeros((4, 100))
    X[[1, 3], 1] = 1
    X[2, 0] = -0.0
    assert find_first_occurrences(X).tolist() == [0, 1, 0, 1]


def test_time_ordered_splits_train_before_test(dataset):
    times = np.random.default_rng(0).integers(0, 30, len(dataset))
    dataset = replace(dataset, times=times)
    kfold_splits = make_kfold_splits(dataset, 4, seed=0, repeats=2)
    shuffle_splits = make_shuffle_splits(dataset, 0.3, seed=0, repeats=2)
    assert len(kfold_splits) == 4
    assert len(shuffle_splits) == 1
    for train_indices, test_indices in kfold_splits + shuffle_splits:
        assert times[train_indices].max() < times[test_indices].min()


def test_paired_shuffles_are_uniform_and_preserve_groups(dataset):
    dataset = replace(dataset, groups=np.arange(120) % 60)
    assignments = make_paired_shuffles(
        dataset, lambda cluster_count: np.arange(cluster_count) % 4, shuffle_count=2_000, seed=0
    )
    for fold_assignment in assignments.values():
        np.testing.assert_array_equal(fold_assignment[:, :60], fold_assignment[:, 60:])
        is_first_fold = fold_assignment == 0
        assert (is_first_fold.sum(axis=1) == 30).all()
        np.testing.assert_allclose(is_first_fold.mean(axis=0), 1 / 4, atol=0.04)

    # The number of groups of class 0 in fold 0. Without stratification it is hypergeometric.
    group_counts = {
        variant: (fold_assignment[:, 0:60:3] == 0).sum(axis=1)
        for variant, fold_assignment in assignments.items()
    }
    assert set(group_counts["stratified"]) == {5}
    assert group_counts["unstratified"].var() == pytest.approx(
        15 * 1 / 3 * 2 / 3 * 45 / 59, rel=0.1
    )


@pytest.mark.parametrize("folds", [1, 215])
def test_invalid_fold_count_raises(folds):
    with pytest.raises(ParameterError, match=f"^folds .*at most 214, got {folds}"):
        make_kfold_splits(load_glass(), folds, seed=0)
