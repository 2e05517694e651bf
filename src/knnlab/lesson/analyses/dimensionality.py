"""Simulations of two problems with many features: the curse of dimensionality, and leakage."""

from statistics import NormalDist

import numpy as np

from knnlab.data.dataset import Dataset
from knnlab.lesson.results.tune_dataset2 import CurseOfDimensionality, SelectionLeakage
from knnlab.metrics.intervals import compute_mean_band
from knnlab.model.hyperparameters import Hyperparameters
from knnlab.model.knn_model import KNNModel
from knnlab.model_selection.splitters import make_kfold_splits

# The number of datasets in each simulation.
DATASET_COUNT = 40

INFORMATIVE_FEATURE_COUNT = 2
NOISE_FEATURE_COUNTS = (0, 2, 5, 10, 20, 50, 100, 200, 500)
CURSE_ROW_COUNT = 100
CURSE_K = 5
# The number of test rows over which the distance ratio is averaged.
DISTANCE_QUERY_COUNT = 10
# The difference between the class means in each informative feature, in standard deviations.
CLASS_SEPARATION = 2.0

LEAKAGE_ROW_COUNT = 50
LEAKAGE_FEATURE_COUNT = 2_000
SELECTED_FEATURE_COUNT = 50
LEAKAGE_FOLDS = 5
LEAKAGE_K = 1
CHANCE_ACCURACY = 0.5


def simulate_curse_of_dimensionality(seed: int) -> CurseOfDimensionality:
    """Measure the test error and the concentration of distances as noise features are added."""
    rng = np.random.default_rng([seed, 1])
    y = np.arange(CURSE_ROW_COUNT) % 2
    max_feature_count = INFORMATIVE_FEATURE_COUNT + NOISE_FEATURE_COUNTS[-1]
    error_rates = np.empty((len(NOISE_FEATURE_COUNTS), DATASET_COUNT))
    distance_ratios = np.empty_like(error_rates)
    for dataset_index in range(DATASET_COUNT):
        # The first axis holds the training set and the test set, which have the same labels.
        X = rng.normal(size=(2, CURSE_ROW_COUNT, max_feature_count))
        X[:, :, :INFORMATIVE_FEATURE_COUNT] += CLASS_SEPARATION * y[:, None]
        for index, noise_feature_count in enumerate(NOISE_FEATURE_COUNTS):
            X_train, X_test = X[:, :, : INFORMATIVE_FEATURE_COUNT + noise_feature_count]
            train_set = Dataset.from_arrays(X_train, y, is_classification=True)
            model = KNNModel.fit(train_set, Hyperparameters(CURSE_K))
            error_rates[index, dataset_index] = np.mean(model.predict(X_test) != y)
            distances = np.linalg.norm(X_test[:DISTANCE_QUERY_COUNT, None] - X_train, axis=2)
            ratios = distances.min(axis=1) / distances.max(axis=1)
            distance_ratios[index, dataset_index] = np.mean(ratios)

    error_rate = compute_mean_band(error_rates)
    # The Bayes classifier's boundary lies halfway between the class means.
    distance_between_means = CLASS_SEPARATION * INFORMATIVE_FEATURE_COUNT**0.5
    return CurseOfDimensionality(
        dataset_count=DATASET_COUNT,
        train_size=CURSE_ROW_COUNT,
        k=CURSE_K,
        informative_feature_count=INFORMATIVE_FEATURE_COUNT,
        noise_feature_counts=NOISE_FEATURE_COUNTS,
        error_rate=error_rate,
        distance_ratio=compute_mean_band(distance_ratios),
        bayes_error_rate=NormalDist().cdf(-distance_between_means / 2),
        is_error_increasing=error_rate.low[-1] > error_rate.high[0],
    )


def simulate_selection_leakage(seed: int) -> SelectionLeakage:
    """Cross-validate with the features selected on all rows, and within each fold.

    The features are pure noise, so the true accuracy of any classifier is `CHANCE_ACCURACY`.
    """
    rng = np.random.default_rng([seed, 2])
    y = np.arange(LEAKAGE_ROW_COUNT) % 2
    # On the first axis, 0 is selection on all rows and 1 is selection within each fold.
    is_correct = np.empty((2, DATASET_COUNT, LEAKAGE_ROW_COUNT))
    for dataset_index in range(DATASET_COUNT):
        X = rng.normal(size=(LEAKAGE_ROW_COUNT, LEAKAGE_FEATURE_COUNT))
        dataset = Dataset.from_arrays(X, y, is_classification=True)
        leaky_features = _select_features(X, y)
        for train_indices, test_indices in make_kfold_splits(dataset, LEAKAGE_FOLDS, seed):
            in_fold_features = _select_features(X[train_indices], y[train_indices])
            for method_index, features in enumerate([leaky_features, in_fold_features]):
                reduced = Dataset.from_arrays(X[:, features], y, is_classification=True)
                model = KNNModel.fit(reduced.take(train_indices), Hyperparameters(LEAKAGE_K))
                y_pred = model.predict(reduced.values[test_indices])
                is_correct[method_index, dataset_index, test_indices] = y_pred == y[test_indices]

    accuracies = is_correct.mean(axis=2)
    mean_accuracies = compute_mean_band(accuracies)
    leaky_mean = mean_accuracies.get_interval(0)
    in_fold_mean = mean_accuracies.get_interval(1)
    return SelectionLeakage(
        row_count=LEAKAGE_ROW_COUNT,
        feature_count=LEAKAGE_FEATURE_COUNT,
        selected_feature_count=SELECTED_FEATURE_COUNT,
        folds=LEAKAGE_FOLDS,
        k=LEAKAGE_K,
        leaky_accuracies=accuracies[0],
        in_fold_accuracies=accuracies[1],
        leaky_mean=leaky_mean,
        in_fold_mean=in_fold_mean,
        is_leaky_inflated=leaky_mean.low > CHANCE_ACCURACY,
        is_in_fold_at_chance=in_fold_mean.contains(CHANCE_ACCURACY),
    )


def _select_features(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the indices of the features most correlated with the binary target `y`."""
    mean_differences = X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)
    return np.argsort(-np.abs(mean_differences) / X.std(axis=0))[:SELECTED_FEATURE_COUNT]
