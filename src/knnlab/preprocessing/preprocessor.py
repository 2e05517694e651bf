"""The fitted preprocessor: median imputation, one-hot encoding and scaling."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from knnlab.data.canonical_order import sort_canonically
from knnlab.data.dataset import Dataset
from knnlab.preprocessing.kernels import compute_quantiles, multiply_rowwise
from knnlab.preprocessing.metric_learning.learned_metric import (
    MAX_ENCODED_FEATURES,
    MAX_FIT_ROWS,
    LearnedMetric,
    compute_mean_absolute_differences,
)
from knnlab.preprocessing.sanitization import flush_tiny_values
from knnlab.preprocessing.scalers import LEARNED_SCALING, SCALERS, replace_zero_scale
from knnlab.utils.errors import MAX_VALUE, ParameterError, get_registered
from knnlab.utils.serialization import Array
from knnlab.utils.stored_keys import register_stored_keys
from knnlab.utils.threads import map_in_threads

# A supervised scaler uses this many quantile bins of a regression target as classes.
TARGET_BIN_COUNT = 8
# Rows are transformed in blocks of about this many cells, which fit in the CPU cache.
BLOCK_CELLS = 100_000
MAX_SCALED_VALUE = 10 * MAX_VALUE
UNKNOWN_CATEGORY_CODE = -1
MISSING_CATEGORY_CODE = -2


@register_stored_keys
@dataclass(frozen=True)
class Preprocessor:
    """Map rows in the format of `Dataset.values` to the space in which distances are measured.

    The encoded features are the imputed numeric columns, followed by the one-hot indicators of the
    categorical columns. The first `n_scaled` of them are then scaled.

    Attributes
    ----------
    scaling : str
        A key of `SCALERS`, or `LEARNED_SCALING`.
    is_numeric : ndarray of shape (n_features,)
        The mask of the numeric columns.
    medians : ndarray of shape (n_numeric_features,) or None
        The training medians, with NaN for a column that had only missing values. None if the
        preprocessor was fitted with ``expect_missing=False``.
    category_codes : tuple of ndarray
        For each categorical column, the codes that have an indicator.
    offset : ndarray of shape (n_scaled,)
        The vector that is subtracted before `scale` is applied.
    scale : ndarray of shape (n_scaled,) or (n_scaled, n_scaled)
        A factor for each feature, or a linear map.
    learned_metric : LearnedMetric or None
        Replaces `offset` and `scale` if `scaling` is `LEARNED_SCALING`.
    """

    scaling: str
    is_numeric: Array
    medians: Array | None
    category_codes: tuple[Array, ...]
    offset: Array
    scale: Array
    learned_metric: LearnedMetric | None = None

    @classmethod
    def fit(cls, training_set: Dataset, scaling: str, expect_missing: bool = True) -> Self:
        """Fit the imputation, encoding and scaling.

        Parameters
        ----------
        training_set : Dataset
            The training rows.
        scaling : str
            A key of `SCALERS`, or `LEARNED_SCALING`.
        expect_missing : bool, default=True
            Whether to compute the medians. Pass False only if neither `training_set` nor the rows
            to transform contain NaN. `with_medians` adds them later.

        Returns
        -------
        preprocessor : Preprocessor

        Raises
        ------
        ParameterError
            If `scaling` is unknown, or does not support the number of encoded features.
        """
        is_numeric = training_set.is_numeric
        category_codes = tuple(
            _find_observed_codes(column) for column in training_set.values[:, ~is_numeric].T
        )
        unscaled = cls(
            scaling=scaling,
            is_numeric=is_numeric,
            medians=None,
            category_codes=category_codes,
            offset=np.zeros(0),
            scale=np.zeros(0),
        )
        if expect_missing:
            unscaled = unscaled.with_medians(training_set)
        if scaling == LEARNED_SCALING:
            return unscaled._fit_learned_metric(training_set)
        return unscaled._fit_scaler(training_set)

    def with_medians(self, training_set: Dataset) -> Self:
        """Return a copy that imputes missing values with the medians of `training_set`.

        With many columns the medians take as long as a neighbor search, so callers defer them until
        a value is missing.
        """
        return replace(self, medians=compute_quantiles(training_set.numeric_values, [0.5])[0])

    def transform(self, X: np.ndarray, n_threads: int = 1) -> np.ndarray:
        """Impute, encode and scale `X`.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_features)
            Rows in the format of `Dataset.values`.
        n_threads : int, default=1
            The number of threads.

        Returns
        -------
        X_transformed : ndarray of shape (n_samples, n_transformed_features)
            A C-contiguous array.

        Raises
        ------
        ParameterError
            If the magnitude of a value that a scaler returns exceeds `MAX_SCALED_VALUE`.
        """
        cells_per_row = X.shape[1] + sum(map(len, self.category_codes))
        block_size = max(1, BLOCK_CELLS // cells_per_row)
        first_block = self._transform_block(X[:block_size])
        if len(X) <= block_size:
            return np.ascontiguousarray(first_block)
        X_transformed = np.empty((len(X), first_block.shape[1]))
        X_transformed[:block_size] = first_block

        def fill_block(start: int) -> None:
            block = slice(start, start + block_size)
            X_transformed[block] = self._transform_block(X[block])

        map_in_threads(fill_block, range(block_size, len(X), block_size), n_threads)
        return X_transformed

    def predict_trend(self, X_transformed: np.ndarray) -> np.ndarray:
        """Predict the trend. k-NN averages the neighbors' residuals from it.

        Parameters
        ----------
        X_transformed : ndarray of shape (n_samples, n_transformed_features)
            The output of `transform`.

        Returns
        -------
        trend : ndarray of shape (n_samples,)
            Zeros, except for a regression with a learned metric. See `LearnedMetric.predict_trend`.
        """
        if self.learned_metric and self.learned_metric.trend_weight:
            return self.learned_metric.predict_trend(X_transformed)
        # Class indices remain integers when integer zeros are added to them.
        return np.zeros(len(X_transformed), dtype=np.int16)

    def compute_feature_importances(self, X: np.ndarray, power: int) -> np.ndarray:
        """Compute each column's fraction of the mean of ``sum(|difference| ** power)`` over pairs.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_features)
            Rows in the format of `Dataset.values`.
        power : {1, 2}
            The exponent of the distance metric.

        Returns
        -------
        importances : ndarray of shape (n_features,)
            Fractions that sum to 1, or zeros if all distances are zero.
        """
        features = self.transform(X) if self.learned_metric else self._encode_features(X)
        if power == 1:
            dispersions = compute_mean_absolute_differences(features)
        else:
            dispersions = features.var(axis=0)
        if self.learned_metric:
            contributions = self.learned_metric.sum_by_column(dispersions, self._column_indices)
        else:
            factors = np.abs(self.scale) ** power
            if factors.ndim == 2:
                factors = factors.sum(axis=1)
            dispersions[: len(factors)] *= factors
            contributions = np.bincount(self._column_indices, dispersions, len(self.is_numeric))
        return contributions / replace_zero_scale(contributions.sum())

    @property
    def _column_indices(self) -> np.ndarray:
        """The index of the input column of each encoded feature."""
        indicator_counts = np.array([len(codes) for codes in self.category_codes], dtype=int)
        indicator_columns = np.repeat(np.flatnonzero(~self.is_numeric), indicator_counts)
        return np.append(np.flatnonzero(self.is_numeric), indicator_columns)

    def _fit_scaler(self, training_set: Dataset) -> Self:
        """Return a copy with `offset` and `scale` fitted."""
        scaler = get_registered("scaling", self.scaling, SCALERS)
        if scaler.is_supervised:
            X = self._encode_features(training_set.values)
            y = _discretize_target(training_set)
        else:
            X = self._impute_medians(training_set.numeric_values)
            y = training_set.target
        self._check_feature_count(X.shape[1], scaler.max_features)
        if X.shape[1] == 0:
            return self
        offset, scale = scaler.fit(X, y)
        return replace(self, offset=offset, scale=scale)

    def _fit_learned_metric(self, training_set: Dataset) -> Self:
        """Return a copy with `learned_metric` fitted on at most `MAX_FIT_ROWS` rows."""
        # The sums by column require at least one encoded feature for each column.
        category_codes = tuple(
            codes if len(codes) else np.array([MISSING_CATEGORY_CODE])
            for codes in self.category_codes
        )
        encoder = replace(self, category_codes=category_codes)
        column_indices = encoder._column_indices
        encoder._check_feature_count(len(column_indices), MAX_ENCODED_FEATURES)
        sorted_set, _ = sort_canonically(training_set)
        subsample = sorted_set.take(np.arange(min(len(sorted_set), MAX_FIT_ROWS)))
        X_encoded = encoder._encode_features(subsample.values)
        learned_metric = LearnedMetric.fit(X_encoded, column_indices, subsample)
        return replace(encoder, learned_metric=learned_metric)

    def _check_feature_count(self, n_features: int, max_features: float) -> None:
        if n_features > max_features:
            raise ParameterError(
                "scaling",
                f"must support {n_features} encoded features, got {self.scaling!r}, which supports "
                f"at most {max_features}. Choose another.",
            )

    def _transform_block(self, X: np.ndarray) -> np.ndarray:
        X_encoded = self._encode_features(flush_tiny_values(X))
        if self.learned_metric:
            return self.learned_metric.transform(X_encoded)
        n_scaled = len(self.offset)
        X_transformed = self._scale_features(X_encoded[:, :n_scaled])
        if n_scaled < X_encoded.shape[1]:
            X_transformed = np.hstack([X_transformed, X_encoded[:, n_scaled:]])
        if X_transformed.shape[1] == 0:
            return np.zeros((len(X), 1))
        return X_transformed

    def _scale_features(self, X: np.ndarray) -> np.ndarray:
        X_scaled = X - self.offset
        if self.scale.ndim == 1:
            X_scaled *= self.scale
        else:
            X_scaled = multiply_rowwise(X_scaled, self.scale)
        max_magnitude = max(-X_scaled.min(initial=0), X_scaled.max(initial=0))
        if not max_magnitude <= MAX_SCALED_VALUE:  # The negation also rejects NaN.
            raise ParameterError(
                "scaling",
                f"must keep magnitudes at most {MAX_SCALED_VALUE:g}, got {self.scaling!r}, which "
                f"makes a value too large to measure distances ({max_magnitude:g}).",
            )
        return X_scaled

    def _encode_features(self, X: np.ndarray) -> np.ndarray:
        """Return the imputed numeric columns, followed by the one-hot indicators."""
        if not self.category_codes:
            return self._impute_medians(X)
        categorical_columns = np.nan_to_num(X[:, ~self.is_numeric].T, nan=MISSING_CATEGORY_CODE)
        indicators = [
            column[:, None] == codes
            for column, codes in zip(categorical_columns, self.category_codes, strict=True)
        ]
        return np.hstack([self._impute_medians(X[:, self.is_numeric]), *indicators])

    def _impute_medians(self, X_numeric: np.ndarray) -> np.ndarray:
        """Replace NaN with the training median. A column without a median becomes all zeros."""
        if self.medians is None:
            return X_numeric
        is_imputed = np.isnan(X_numeric) | np.isnan(self.medians)
        if not is_imputed.any():
            return X_numeric
        return np.where(is_imputed, np.nan_to_num(self.medians), X_numeric)


def needs_fitting(dataset: Dataset, scaling: str) -> bool:
    """Return False if preprocessing `dataset` is the identity for every training set."""
    return scaling != "none" or not dataset.is_numeric.all() or dataset.has_missing_values


def _find_observed_codes(column: np.ndarray) -> np.ndarray:
    """Return the sorted codes of the known categories in `column`. NaN counts as a category."""
    codes = np.unique(np.nan_to_num(column, nan=MISSING_CATEGORY_CODE))
    return codes[codes != UNKNOWN_CATEGORY_CODE]


def _discretize_target(dataset: Dataset) -> np.ndarray:
    """Return the class indices or, for regression, the quantile bin of each target."""
    if dataset.n_classes:
        return dataset.target
    edge_ranks = len(dataset) * np.arange(1, TARGET_BIN_COUNT) // TARGET_BIN_COUNT
    bin_edges = np.sort(dataset.target)[edge_ranks]
    return np.searchsorted(bin_edges, dataset.target, side="right")
