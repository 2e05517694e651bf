"""Numba kernels for column quantiles and for a matrix product with reproducible rounding."""

import numpy as np

from knnlab.utils.jit import compile_kernel


def compute_quantiles(X: np.ndarray, levels: list[float]) -> np.ndarray:
    """Compute ``np.nanquantile(X, levels, axis=0)`` by quickselect.

    Imputation needs the medians for every fit, and NumPy's take as long as a neighbor search.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
        Finite values or NaN.
    levels : list of float
        The quantile levels, in ascending order.

    Returns
    -------
    quantiles : ndarray of shape (n_levels, n_features)
        NaN for a column that has only missing values.
    """
    quantiles = np.full((len(levels), X.shape[1]), np.nan)
    _fill_quantiles(np.array(X.T, order="C"), np.array(levels), quantiles)
    return quantiles


@compile_kernel
def _fill_quantiles(columns: np.ndarray, levels: np.ndarray, out: np.ndarray) -> None:
    """Write the quantiles of `columns` (n_features, n_samples) to `out` (n_levels, n_features).

    Each row of `columns` is permuted in place. Invariant: no value in ``observed[:start]`` exceeds
    one in ``observed[start:]``, so each of the ascending `levels` searches only the latter.
    """
    for column_index in range(len(columns)):
        # NaN is not less than infinity, so this moves the missing values to the end.
        observed_count = _partition_values(columns[column_index], np.inf)
        if observed_count == 0:
            continue
        observed = columns[column_index, :observed_count]
        start = 0
        for level_index in range(len(levels)):
            fractional_rank = levels[level_index] * (len(observed) - 1)
            rank = int(fractional_rank)
            _select_rank(observed[start:], rank - start)
            start = rank
            # Interpolate linearly between the order statistics `rank` and `rank + 1`.
            lower = observed[rank]
            upper = np.inf if fractional_rank > rank else lower
            for i in range(rank + 1, len(observed)):
                upper = observed[i] if observed[i] < upper else upper
            out[level_index, column_index] = lower + (upper - lower) * (fractional_rank - rank)


@compile_kernel
def _select_rank(values: np.ndarray, rank: int) -> None:
    """Partition `values` (1-D, without NaN) in place around the order statistic `rank`.

    This is quickselect with a median-of-three pivot. Invariant: `values` is a view that contains
    the order statistic, with no larger value before the view and no smaller value after it.
    """
    while len(values) > 1:
        left = values[len(values) // 6]
        middle = values[len(values) // 2]
        right = values[len(values) * 5 // 6]
        pivot = max(min(left, middle), min(max(left, middle), right))
        boundary = _partition_values(values, pivot)
        if boundary == 0:  # The pivot is the minimum, so split off the values that equal it.
            boundary = _partition_values(values, np.nextafter(pivot, np.inf))
            if rank < boundary:
                return
        if rank < boundary:
            values = values[:boundary]
        else:
            values = values[boundary:]
            rank -= boundary


@compile_kernel
def _partition_values(values: np.ndarray, pivot: float) -> int:
    """Move the entries of `values` (1-D) that are less than `pivot` to the front, and count them.

    Invariant: ``values[:count]`` are less than `pivot`, and ``values[count:i]`` are not.
    """
    count = 0
    for i in range(len(values)):
        # Branch-free for speed: always swap, and add the comparison to `count`. The unsigned index
        # avoids numba's check for a negative one.
        value = values[i]
        boundary = np.uint64(count)
        values[i] = values[boundary]
        values[boundary] = value
        count += value < pivot
    return count


def multiply_rowwise(X: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Compute ``X @ matrix``, such that equal rows of `X` give bitwise equal results.

    In BLAS, the rounding of a row depends on its index, which would separate duplicate rows.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    matrix : ndarray of shape (n_features, n_outputs)

    Returns
    -------
    product : ndarray of shape (n_samples, n_outputs)
    """
    rows = np.require(X, np.float64, ["C", "W"])
    columns = np.require(matrix.T, np.float64, ["C", "W"])
    return _compute_dot_products(rows, columns)


@compile_kernel
def _compute_dot_products(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the dot products of `rows` (n_samples, n_features) and `columns` (n_outputs, same).

    Invariant: every dot product is summed in the same order, whatever its indices.
    """
    product = np.empty((len(rows), len(columns)))
    for i in range(len(rows)):
        for j in range(len(columns)):
            total = 0.0
            for feature_index in range(rows.shape[1]):
                total += rows[i, feature_index] * columns[j, feature_index]
            product[i, j] = total
    return product
