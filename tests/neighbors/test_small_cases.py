"""Small examples with known results, and the errors for an invalid k or weight function."""

from itertools import permutations

import numpy as np
import pytest

import naive
from knnlab import knn_classifier, knn_regression
from knnlab.data.dataset import Dataset
from knnlab.data.splits import LeaveOneOut
from knnlab.model.hyperparameters import Hyperparameters
from knnlab.model.knn_model import KNNModel
from knnlab.model_selection.cross_validation import (
    predict_cv_by_k,
    score_cv_by_k,
    score_weightings,
)
from knnlab.model_selection.splitters import make_kfold_splits, make_shuffle_splits
from knnlab.neighbors import reference
from knnlab.neighbors.prediction import validate_ks
from knnlab.utils.errors import MAX_K, InputError, ParameterError
from tables import load_glass, load_glass_arrays, make_blobs

TIMESTAMP = 1.7e9


def predict_query(X, y, query, hyperparameters):
    """Fit a model and predict one query. String targets make it a classifier."""
    is_classification = isinstance(y[0], str)
    X = np.reshape(X, (len(y), -1))
    dataset = Dataset.from_arrays(X, np.array(y), is_classification=is_classification)
    (y_pred,) = KNNModel.fit(dataset, hyperparameters).predict(np.reshape(query, (1, -1)))
    return dataset.classes[y_pred] if is_classification else y_pred


@pytest.mark.parametrize(
    ("X", "y", "query", "hyperparameters", "expected"),
    [
        ([-1, 1], [10, 20], 0, Hyperparameters(1), 15),
        ([1, -1], [20, 10], 0, Hyperparameters(1), 15),
        ([1, 1, 1], [10, 20, 90], 1, Hyperparameters(2), 40),
        ([1, 1, 2], [10, 20, 90], 1, Hyperparameters(3, "distance"), 15),
        ([1, 1, 2], [10, 20, 90], 1, Hyperparameters(3, lambda distances: 1 / distances), 15),
        (TIMESTAMP + np.array([0, 3, 10]), [0, 3, 10], TIMESTAMP + 9, Hyperparameters(1), 10),
        ([1, -1, 2], [10, 20, 45], 0, Hyperparameters(3, "rank"), (2.5 * 30 + 45) / 6),
        ([[0, 0], [1, 0], [0, 1]], [10, 20, 40], [0, 0], Hyperparameters(1, metric="cosine"), 10),
        ([[0, 0], [1, 0]], [10, 20], [-1, 0], Hyperparameters(1, metric="cosine"), 10),
        (
            [[1, 3], [7, 21], [1, 2]],
            [10, 20, 90],
            [3, 9],
            Hyperparameters(3, "distance", "cosine"),
            15,
        ),
    ],
)
def test_regression_known_values(X, y, query, hyperparameters, expected):
    assert predict_query(X, y, query, hyperparameters) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("column_order", list(permutations(range(3))))
def test_distance_tie_independent_of_summation_order(column_order):
    X = np.array([[0.1, 0.2, 0.3], [0.3, 0.2, 0.1]])[:, column_order]
    y_pred = predict_query(X, [10, 20], [0, 0, 0], Hyperparameters(1, metric="manhattan"))
    assert y_pred == pytest.approx(15, rel=1e-12)


@pytest.mark.parametrize(
    ("X", "vote_ties", "expected"),
    [([1, 3], "nearest", "z"), ([1, 3], "smallest", "a"), ([1, -1], "nearest", "a")],
)
def test_vote_tie_breaking(X, vote_ties, expected):
    assert predict_query(X, ["z", "a"], 0, Hyperparameters(2, vote_ties=vote_ties)) == expected


def test_leave_one_out_excludes_query_but_not_its_duplicates():
    y = np.array(["a", "b", "b"])
    dataset = Dataset.from_arrays([[0], [0], [5]], y, is_classification=True)
    y_pred = predict_cv_by_k(dataset, LeaveOneOut(3), Hyperparameters(), [1])[0]
    assert y_pred[:2].tolist() == [1, 0]


def test_k_larger_than_training_set_raises():
    dataset = Dataset.from_arrays(*make_blobs(6, n_classes=2), is_classification=True)
    with pytest.raises(ParameterError, match=r"^k .*at most 4\b.*training set.*got 5\b"):
        score_cv_by_k(dataset, make_kfold_splits(dataset, 3, 0), Hyperparameters(), [5])


@pytest.mark.parametrize(
    ("k", "train_size", "pattern"),
    [
        (0, 10, r"at least 1.*got 0\b"),
        (2.5, 10, r"integer.*got 2\.5"),
        (True, 10, "integer.*got True"),
        (11, 10, r"at most 10\b.*got 11\b"),
        (MAX_K + 1, 2 * MAX_K, rf"{MAX_K}\b.*got {MAX_K + 1}\b"),
    ],
)
def test_validate_ks_reports_parameter_and_value(k, train_size, pattern):
    with pytest.raises(ParameterError, match=pattern) as exc_info:
        validate_ks([1, k], train_size)
    assert exc_info.value.name == "k"


def test_validate_ks_accepts_boundary_values():
    validate_ks([1, np.int64(MAX_K)], MAX_K)


@pytest.mark.parametrize(
    ("weight_function", "pattern"),
    [
        (lambda distances: 1 / 0, "ZeroDivisionError"),
        (lambda distances: distances[:, 0], "shape"),
        (lambda distances: None, "shape"),
        (lambda distances: "heavy", "ValueError"),
        (lambda distances: -distances, "not negative"),
        (lambda distances: distances * np.nan, "returned nan"),
        (lambda distances: distances * np.inf, "returned inf"),
        (lambda distances: 0 * distances, "weight 0"),
    ],
)
def test_invalid_weight_function_raises(weight_function, pattern):
    with pytest.raises(InputError, match=f"weight function <lambda>.*{pattern}"):
        predict_query([1, 2, 3], [1, 2, 3], 0, Hyperparameters(2, weight_function))


def test_glass_kfold_accuracy_matches_lesson():
    dataset = load_glass()
    scores_by_weighting = score_weightings(
        dataset,
        make_kfold_splits(dataset, 7, 42),
        Hyperparameters(vote_ties="smallest"),
        [1, 3, 5, 7, 49],
        ["uniform", "distance"],
    )
    mean_accuracies = [scores.split_scores.mean(axis=1) for scores in scores_by_weighting]
    expected = [
        [0.733641, 0.673272, 0.659293, 0.626267, 0.579109],
        [0.733641, 0.682642, 0.673425, 0.664055, 0.621352],
    ]
    np.testing.assert_allclose(mean_accuracies, expected, atol=1e-6)


def test_glass_leave_one_out_accuracy_matches_lesson():
    hyperparameters = Hyperparameters(vote_ties="smallest")
    scores = score_cv_by_k(load_glass(), LeaveOneOut(214), hyperparameters, [1, 3, 5, 7])
    assert scores.sum(axis=1).tolist() == [157, 146, 144, 137]


def test_glass_holdout_predictions_match_lesson():
    dataset = load_glass()
    splits = make_shuffle_splits(dataset, 0.33, 42)
    hyperparameters = Hyperparameters(vote_ties="smallest")

    y_pred = predict_cv_by_k(dataset, splits, hyperparameters, [3])[0]

    assert "".join(dataset.classes[class_index] for class_index in y_pred[:12]) == "771722722713"
    assert score_cv_by_k(dataset, splits, hyperparameters, [3]) == 49 / 71
    assert score_cv_by_k(dataset, splits, Hyperparameters(vote_ties="nearest"), [3]) == 50 / 71


def test_reference_predict_matches_naive():
    X, y = make_blobs(n_classes=0)
    query = X[0] + 1
    assert reference.predict(X, y, query, 5) == pytest.approx(naive.predict_value(X, y, query, 5))


def test_knn_classifier_known_values():
    X, y = load_glass_arrays()
    assert knn_classifier(X, y, [1.5, 12.3, 4.2, 1.3, 72.7, 0.57, 7.4, 0, 0], k=3) == 2
    assert knn_classifier([1, 3], ["z", "a"], 0, k=2) == "a"


def test_knn_regression_known_values():
    assert knn_regression([1, 1, 1], [10, 20, 90], 1, k=2) == pytest.approx(40)
    assert knn_regression([0, 1, 5], [10, 20, 90], 0.2, k=2) == 15
    # The squares of these differences underflow.
    assert knn_regression([0, -1e-170, 5e-170], [10, 20, 90], -2e-171, k=2) == 15


def test_knn_regression_k_out_of_range_raises():
    with pytest.raises(ParameterError, match=r"^k .*from 1 to 2\b.*got 3\b"):
        knn_regression([0, 1], [1, 2], 0, k=3)
