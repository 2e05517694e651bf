"""Monotone scaling of numeric features, which is robust to skewness and outliers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from knnlab.utils.jit import compile_kernel
from knnlab.utils.serialization import Array
from knnlab.utils.stored_keys import register_stored_keys

# A feature with more distinct values gets its knots at this many quantile levels.
QUANTILE_COUNT = 129
# The asymptote of the soft-clipped z-scores.
Z_SCORE_LIMIT = 3
# The distance between the values of a binary feature: two standard deviations if it is balanced.
BINARY_DISTANCE = 2.0
# Two categories differ in two indicators, so their Euclidean distance is BINARY_DISTANCE too.
INDICATOR_SCALE = 2**0.5
# The number of rows that `_interpolate_columns` processes before it moves to the next feature.
BLOCK_ROWS = 64


@register_stored_keys
@dataclass(frozen=True)
class MonotoneScaler:
    """An increasing, piecewise linear map for each numeric feature.

    The map is the mean of the feature's rank and its soft-clipped z-score, each standardized. The
    one-hot indicators, which follow the numeric features, are multiplied by `INDICATOR_SCALE`.

    Attributes
    ----------
    knots : tuple of ndarray
        For each numeric feature, strictly increasing input values that span its training range.
    knot_values : tuple of ndarray
        For each numeric feature, the output at each knot.
    """

    knots: tuple[Array, ...]
    knot_values: tuple[Array, ...]

    @classmethod
    def fit(cls, X_numeric: np.ndarray) -> Self:
        """Fit the map of each numeric feature.

        Parameters
        ----------
        X_numeric : ndarray of shape (n_samples, n_numeric_features)
            The training values, without NaN.

        Returns
        -------
        scaler : MonotoneScaler
        """
        maps = [_fit_monotone_map(sorted_values) for sorted_values in np.sort(X_numeric.T)]
        return cls(tuple(knots for knots, _ in maps), tuple(values for _, values in maps))

    def transform(self, X_encoded: np.ndarray) -> np.ndarray:
        """Scale the features, after clipping the numeric ones to their training range.

        Parameters
        ----------
        X_encoded : ndarray of shape (n_samples, n_encoded_features)
            The numeric features without NaN, followed by the one-hot indicators.

        Returns
        -------
        X_scaled : ndarray of shape (n_samples, n_encoded_features)
        """
        X_scaled = np.multiply(X_encoded, INDICATOR_SCALE, order="C")
        knots, knot_values = self._padded_tables
        X_contiguous = np.require(X_encoded, np.float64, ["C", "W"])
        _interpolate_columns(X_contiguous, knots, knot_values, X_scaled)
        return X_scaled

    def extrapolate_tails(self, X_encoded: np.ndarray) -> np.ndarray:
        """Compute the term that extends `transform` beyond the training range.

        It grows logarithmically, so that an extreme value never makes the other features'
        differences vanish in the rounding of a distance.

        Parameters
        ----------
        X_encoded : ndarray of shape (n_samples, n_encoded_features)

        Returns
        -------
        tails : ndarray of shape (n_samples, n_numeric_features)
            The arcsinh of the signed, scaled excess over the range. It is zero within the range.
        """
        knots, knot_values = self._padded_tables
        X_numeric = X_encoded[:, : len(knots)]
        minimums = knots[:, 0]
        maximums = knots[:, -1]
        input_ranges = np.where(maximums > minimums, maximums - minimums, 1)
        mean_slopes = (knot_values[:, -1] - knot_values[:, 0]) / input_ranges
        return np.arcsinh((X_numeric - X_numeric.clip(minimums, maximums)) * mean_slopes)

    @cached_property
    def _padded_tables(self) -> tuple[np.ndarray, np.ndarray]:
        """`knots` and `knot_values` as arrays of shape (n_numeric_features, width).

        The width is a power of two, and each row is padded by repeating its last entry.
        """
        width = 2 ** max(map(len, self.knots), default=1).bit_length()
        tables = np.empty((2, len(self.knots), width))
        for feature_index, table in enumerate(zip(self.knots, self.knot_values, strict=True)):
            tables[:, feature_index] = np.take(table, np.arange(width), axis=1, mode="clip")
        return tables[0], tables[1]


@compile_kernel
def _interpolate_columns(
    X: np.ndarray, knots: np.ndarray, knot_values: np.ndarray, out: np.ndarray
) -> None:
    """Write ``np.interp(X[:, j], knots[j], knot_values[j])`` to ``out[:, j]`` for each table j.

    `X` and `out` have the shape (n_samples, n_encoded_features). `knots` and `knot_values` are the
    padded tables. Calling `np.interp` for each feature would dominate the time for one wide row.

    Invariant of the binary search: ``knots[j, index] <= value``. It ends at the last such index,
    so the next knot, if there is one, is greater than `value`, and `run` is positive.
    """
    for start in range(0, len(X), BLOCK_ROWS):
        for j in range(len(knots)):
            for i in range(start, min(start + BLOCK_ROWS, len(X))):
                value = max(X[i, j], knots[j, 0])
                index = 0
                step = knots.shape[1] // 2
                while step:
                    # Branch-free for speed. The unsigned index avoids a check for a negative one.
                    index += step * (knots[j, np.uint64(index + step)] <= value)
                    step //= 2
                out[i, j] = knot_values[j, index]
                if index + 1 < knots.shape[1]:
                    rise = knot_values[j, index + 1] - knot_values[j, index]
                    run = knots[j, index + 1] - knots[j, index]
                    out[i, j] += (value - knots[j, index]) / run * rise


def _fit_monotone_map(sorted_values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the knots and knot values of one feature."""
    knots = _select_knots(sorted_values)
    if len(knots) <= 2:
        return knots, BINARY_DISTANCE * np.arange(len(knots))
    left_ranks = sorted_values.searchsorted(knots)
    right_ranks = sorted_values.searchsorted(knots, "right")
    z_scores = (knots - sorted_values.mean()) / sorted_values.std()
    clipped_z_scores = z_scores / np.hypot(1, z_scores / Z_SCORE_LIMIT)
    # Standardize the midranks and the clipped z-scores, weighting each knot by its training rows.
    components = np.array([left_ranks + right_ranks, clipped_z_scores])
    knot_weights = np.diff(right_ranks, prepend=0) / len(sorted_values)
    components -= (components @ knot_weights)[:, None]
    component_stds = np.sqrt(components**2 @ knot_weights)
    return knots, (components / component_stds[:, None]).mean(axis=0)


def _select_knots(sorted_values: np.ndarray) -> np.ndarray:
    """Return the distinct values, or quantiles if there are more than `QUANTILE_COUNT`."""
    unique_values = sorted_values[np.append(True, sorted_values[1:] > sorted_values[:-1])]
    if len(unique_values) <= QUANTILE_COUNT:
        return unique_values
    levels = np.arange(QUANTILE_COUNT) / (QUANTILE_COUNT - 1)
    quantiles = sorted_values[(levels * (len(sorted_values) - 1)).astype(int)]
    # Without the quantiles of the distinct values, a feature of mostly zeros would get few knots.
    unique_quantiles = unique_values[(levels * (len(unique_values) - 1)).astype(int)]
    return np.union1d(quantiles, unique_quantiles)
