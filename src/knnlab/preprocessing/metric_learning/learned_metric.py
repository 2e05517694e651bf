"""The learned metric, which combines the monotone scaling, additive model and feature weights."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from knnlab.data.dataset import Dataset
from knnlab.preprocessing.metric_learning.additive_model import (
    AdditiveRidgeModel,
    SplineBasis,
    fit_additive_model,
    normalize_by_mean,
)
from knnlab.preprocessing.metric_learning.monotone_scaler import MonotoneScaler
from knnlab.preprocessing.metric_learning.nca import NCAInputs, fit_feature_weights
from knnlab.preprocessing.scalers import replace_zero_scale
from knnlab.utils.serialization import Array
from knnlab.utils.stored_keys import register_stored_keys

# A larger training set is subsampled: more rows take time and hardly change the metric.
MAX_FIT_ROWS = 20_000
MAX_ENCODED_FEATURES = 3_000
FOLD_COUNT = 4
# Under the initial weights, the mean Manhattan distance between two rows that is due to the scaled
# features, and to the additive model's linear predictor.
INITIAL_FEATURE_DISTANCE = 10
INITIAL_PREDICTOR_DISTANCE = 5
# Added to each column's relative component SD in the initial weights, because a column without an
# additive effect may still interact with others.
COMPONENT_STD_OFFSET = 0.1


@register_stored_keys
@dataclass(frozen=True)
class LearnedMetric:
    """Scale features monotonically, append an additive model's linear predictor, and weight them.

    Attributes
    ----------
    scaler : MonotoneScaler
        The monotone scaling of the encoded features.
    additive_model : AdditiveRidgeModel
        The additive spline model of the target, on the scaled features.
    feature_weights : ndarray of shape (n_encoded_features + n_outputs,)
        The weights of the scaled features, followed by those of the linear predictor.
    trend_weight : float
        The shrinkage coefficient in `predict_trend`, from 0 to 1. It is 0 in classification.
    """

    scaler: MonotoneScaler
    additive_model: AdditiveRidgeModel
    feature_weights: Array
    trend_weight: float

    @classmethod
    def fit(cls, X_encoded: np.ndarray, column_indices: np.ndarray, training_set: Dataset) -> Self:
        """Fit the scaling, then the additive model, then the feature weights and trend weight.

        Parameters
        ----------
        X_encoded : ndarray of shape (n_samples, n_encoded_features)
            The imputed numeric columns of `training_set`, followed by its one-hot indicators.
        column_indices : ndarray of shape (n_encoded_features,)
            The index of the input column of each encoded feature.
        training_set : Dataset
            The training rows, in canonical order.

        Returns
        -------
        metric : LearnedMetric
        """
        y = training_set.target
        is_classification = training_set.n_classes > 0
        fold_ids = _assign_folds(training_set)

        scaler = MonotoneScaler.fit(X_encoded[:, : training_set.is_numeric.sum()])
        X_scaled = scaler.transform(X_encoded)
        basis = SplineBasis.fit(X_scaled, [len(knots) for knots in scaler.knots])
        model, out_of_fold_predictor = fit_additive_model(
            basis, X_scaled, column_indices, y, is_classification, fold_ids
        )
        training_predictor = model.compute_linear_predictor(X_scaled)

        initial_weights = np.append(
            _initialize_feature_weights(X_scaled, model.component_stds, column_indices),
            _initialize_predictor_weights(training_predictor, out_of_fold_predictor),
        )
        if len(training_set) == 1:
            return cls(scaler, model, initial_weights, trend_weight=0)

        def build_nca_inputs(linear_predictor: np.ndarray) -> NCAInputs:
            # Applying the initial weights here keeps a target of any magnitude within float32.
            centered_predictor = linear_predictor - training_predictor.mean(axis=0)
            X = np.hstack([X_scaled, centered_predictor]) * initial_weights
            y_pred = None if is_classification else model.to_target_scale(linear_predictor[:, 0])
            return NCAInputs(X, y_pred)

        queries = build_nca_inputs(out_of_fold_predictor)
        references = build_nca_inputs(training_predictor)
        # The outputs of the linear predictor count as one additional column.
        predictor_columns = np.full(training_predictor.shape[1], len(model.component_stds))
        weight_factors, trend_weight = fit_feature_weights(
            queries, references, y, np.append(column_indices, predictor_columns), fold_ids
        )
        return cls(scaler, model, initial_weights * weight_factors, trend_weight)

    def transform(self, X_encoded: np.ndarray) -> np.ndarray:
        """Map encoded rows to the space of the learned metric.

        Parameters
        ----------
        X_encoded : ndarray of shape (n_samples, n_encoded_features)

        Returns
        -------
        X_transformed : ndarray of shape (n_samples, n_encoded_features + n_outputs)
            The weighted features, followed by the weighted linear predictor. Only the features
            are extrapolated beyond the training range.
        """
        X_scaled = self.scaler.transform(X_encoded)
        linear_predictor = self.additive_model.compute_linear_predictor(X_scaled)
        X_scaled[:, : len(self.scaler.knots)] += self.scaler.extrapolate_tails(X_encoded)
        return np.hstack([X_scaled, linear_predictor]) * self.feature_weights

    def predict_trend(self, X_transformed: np.ndarray) -> np.ndarray:
        """Return `trend_weight` times the additive model's prediction, in regression.

        Parameters
        ----------
        X_transformed : ndarray of shape (n_samples, n_encoded_features + 1)
            The output of `transform`.

        Returns
        -------
        trend : ndarray of shape (n_samples,)
            A k-NN prediction is the query's trend plus the weighted mean of the neighbors'
            residuals from their own trend.
        """
        linear_predictor = X_transformed[:, -1] / self.feature_weights[-1]
        return self.trend_weight * self.additive_model.to_target_scale(linear_predictor)

    def sum_by_column(self, dispersions: np.ndarray, column_indices: np.ndarray) -> np.ndarray:
        """Sum the dispersions of the transformed features by input column.

        Parameters
        ----------
        dispersions : ndarray of shape (n_encoded_features + n_outputs,)
            The contribution of each transformed feature to the distance.
        column_indices : ndarray of shape (n_encoded_features,)
            The index of the input column of each encoded feature.

        Returns
        -------
        contributions : ndarray of shape (n_columns,)
            The linear predictor's dispersion is divided in proportion to `component_stds`.
        """
        n_encoded_features = len(column_indices)
        direct_contributions = np.bincount(column_indices, dispersions[:n_encoded_features])
        predictor_dispersion = dispersions[n_encoded_features:].sum()
        relative_stds = normalize_by_mean(self.additive_model.component_stds)
        return direct_contributions + predictor_dispersion * relative_stds / len(relative_stds)


def compute_mean_absolute_differences(X: np.ndarray) -> np.ndarray:
    """Compute each feature's mean absolute difference over all ``n_samples ** 2`` pairs of rows.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)

    Returns
    -------
    differences : ndarray of shape (n_features,)
    """
    n_samples = len(X)
    # The i-th spacing between sorted values separates i * (n_samples - i) unordered pairs.
    pair_counts = np.arange(1, n_samples) * np.arange(n_samples - 1, 0, -1)
    return np.diff(np.sort(X.T)) @ pair_counts * 2 / n_samples**2


def _initialize_feature_weights(
    X_scaled: np.ndarray, component_stds: np.ndarray, column_indices: np.ndarray
) -> np.ndarray:
    """Weight the features by their additive effects, to total `INITIAL_FEATURE_DISTANCE`."""
    weights = np.sqrt(normalize_by_mean(component_stds) + COMPONENT_STD_OFFSET)[column_indices]
    mean_distance = compute_mean_absolute_differences(X_scaled) @ weights
    return weights * INITIAL_FEATURE_DISTANCE / replace_zero_scale(float(mean_distance))


def _initialize_predictor_weights(
    training_predictor: np.ndarray, out_of_fold_predictor: np.ndarray
) -> np.ndarray:
    """Weight the linear predictor's outputs equally, to total `INITIAL_PREDICTOR_DISTANCE`."""
    mean_distance = max(
        compute_mean_absolute_differences(training_predictor).sum(),
        compute_mean_absolute_differences(out_of_fold_predictor).sum(),
    )
    return np.full(
        training_predictor.shape[1], INITIAL_PREDICTOR_DISTANCE / replace_zero_scale(mean_distance)
    )


def _assign_folds(dataset: Dataset) -> np.ndarray | None:
    """Return the fold of each row, or None for leave-one-out if the rows are independent.

    Groups and time ranges stay whole. Otherwise, the loss would be optimistically biased for any
    metric that identifies a row's group or time.
    """
    if dataset.groups is None and dataset.times is None:
        return None
    cluster_ids = dataset.cluster_ids
    cluster_count = cluster_ids.max() + 1
    if cluster_count == 1:
        return None
    if dataset.times is None:
        return cluster_ids % FOLD_COUNT
    return cluster_ids * FOLD_COUNT // cluster_count
