"""Results that disclose individual rows, such as decision boundaries. For the public table only."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from knnlab.data.dataset import Dataset
from knnlab.lesson.results.glass_cv import (
    BestFeaturePair,
    DecisionBoundaries,
    DecisionMap,
    PublicRows,
)
from knnlab.lesson.split_plan import SplitPlan
from knnlab.metrics.scorers import SCORERS, find_best_index
from knnlab.model.hyperparameters import Hyperparameters
from knnlab.model.knn_model import KNNModel
from knnlab.model_selection.cross_validation import score_cv_by_k

PAIR_PLOT_FEATURES = ("Na", "Mg", "Al")
BOUNDARY_FEATURES = ("Mg", "Al")
BOUNDARY_KS = (1, 15, 75)
# The number of points along each axis of a decision map.
GRID_RESOLUTION = 120
NEW_ROW = {
    "RI": 1.5,
    "Na": 12.3,
    "Mg": 4.2,
    "Al": 1.3,
    "Si": 72.7,
    "K": 0.57,
    "Ca": 7.4,
    "Ba": 0,
    "Fe": 0,
}
LISTED_PREDICTION_COUNT = 12
# The accuracy from which a pair of features counts as separating the classes.
MIN_SEPARATING_ACCURACY = 0.95


def describe_public_rows(
    dataset: Dataset,
    plan: SplitPlan,
    hyperparameters: Hyperparameters,
    holdout_predictions: np.ndarray,
) -> PublicRows | None:
    """Collect the row-level results that the report shows for the Glass table.

    Parameters
    ----------
    dataset : Dataset
        The table, which the caller has verified to be public.
    plan : SplitPlan
        The splits of `dataset`.
    hyperparameters : Hyperparameters
        The model to fit.
    holdout_predictions : ndarray of shape (n_test_rows,)
        The predicted class indices for the test rows of `plan.holdout`.

    Returns
    -------
    PublicRows or None
        None unless `dataset` has classes and exactly Glass's features, and `plan` has a subsample.
    """
    feature_names = [column.name for column in dataset.columns]
    if dataset.classes is None or set(feature_names) != set(NEW_ROW) or plan.subsample is None:
        return None
    classes = np.array(dataset.classes)
    X_new = np.array([[NEW_ROW[name] for name in feature_names]])
    (new_row_class,) = KNNModel.fit(dataset, hyperparameters).predict(X_new)
    boundary_indices = [feature_names.index(name) for name in BOUNDARY_FEATURES]
    boundary_dataset = _select_features(dataset, boundary_indices)
    _, test_indices = plan.holdout
    return PublicRows(
        classes=dataset.classes,
        labels=classes[dataset.target].tolist(),
        pair_plot_columns={
            name: dataset.values[:, feature_names.index(name)] for name in PAIR_PLOT_FEATURES
        },
        best_pair=_find_best_pair(dataset, plan, hyperparameters),
        boundaries=compute_decision_boundaries(boundary_dataset, plan, hyperparameters),
        new_row=NEW_ROW,
        new_row_prediction=dataset.classes[new_row_class],
        first_predictions=classes[holdout_predictions[:LISTED_PREDICTION_COUNT]].tolist(),
        first_labels=classes[dataset.target[test_indices[:LISTED_PREDICTION_COUNT]]].tolist(),
        unshuffled_test_indices=[indices for _, indices in plan.subsample.unshuffled_splits],
    )


def compute_decision_boundaries(
    dataset: Dataset, plan: SplitPlan, hyperparameters: Hyperparameters
) -> DecisionBoundaries:
    """Predict the class on a grid over two features, for each k in `BOUNDARY_KS`.

    Parameters
    ----------
    dataset : Dataset
        A classification dataset with exactly two numeric features.
    plan : SplitPlan
        The splits of `dataset`. Each k is capped at `plan.max_k`.
    hyperparameters : Hyperparameters
        The model to fit. Its k is ignored.

    Returns
    -------
    DecisionBoundaries
    """
    ks = sorted({min(k, plan.max_k) for k in BOUNDARY_KS})
    low = np.nanmin(dataset.values, axis=0)
    high = np.nanmax(dataset.values, axis=0)
    margin = (high - low) / 20
    x, y = np.linspace(low - margin, high + margin, GRID_RESOLUTION).T
    X_grid = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    cv_accuracies = score_cv_by_k(dataset, plan.repeated_splits, hyperparameters, ks).mean(axis=1)

    maps = []
    for k, cv_accuracy in zip(ks, cv_accuracies, strict=True):
        model = KNNModel.fit(dataset, replace(hyperparameters, k=k))
        predictions = model.predict(X_grid).reshape(GRID_RESOLUTION, GRID_RESOLUTION)
        class_change_count = sum(np.count_nonzero(np.diff(predictions, axis=i)) for i in (0, 1))
        maps.append(
            DecisionMap(
                k=k,
                predictions=predictions,
                predicted_class_count=len(np.unique(predictions)),
                boundary_length=class_change_count / GRID_RESOLUTION,
                training_accuracy=np.mean(model.predict(dataset.values) == dataset.target),
                cv_accuracy=cv_accuracy,
            )
        )

    x_column, y_column = dataset.columns
    length_changes = np.diff([decision_map.boundary_length for decision_map in maps])
    return DecisionBoundaries(
        features=(x_column.name, y_column.name),
        x=x,
        y=y,
        maps=maps,
        is_length_decreasing=len(maps) > 1 and bool((length_changes < 0).all()),
        best_k=ks[find_best_index(cv_accuracies, SCORERS["accuracy"])],
    )


def _select_features(dataset: Dataset, feature_indices: Sequence[int]) -> Dataset:
    columns = tuple(dataset.columns[index] for index in feature_indices)
    return replace(dataset, values=dataset.values[:, list(feature_indices)], columns=columns)


def _find_best_pair(
    dataset: Dataset, plan: SplitPlan, hyperparameters: Hyperparameters
) -> BestFeaturePair:
    """Find the two features with the highest accuracy on the first repeat's folds."""
    accuracies = {}
    for pair in combinations(range(len(dataset.columns)), 2):
        pair_dataset = _select_features(dataset, pair)
        scores = score_cv_by_k(
            pair_dataset, plan.first_repeat, hyperparameters, [hyperparameters.k]
        )
        accuracies[pair] = round(scores.mean(), 12)
    best_pair = max(accuracies, key=accuracies.__getitem__)
    return BestFeaturePair(
        features=[dataset.columns[index].name for index in best_pair],
        cv_accuracy=accuracies[best_pair],
        pair_count=len(accuracies),
        separates_classes=accuracies[best_pair] >= MIN_SEPARATING_ACCURACY,
    )
