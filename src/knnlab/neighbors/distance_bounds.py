"""Lower bounds on reduced distances, in float32, for one tile of queries and points at a time.

Since (q - x)^2 = q^2 + x^2 - 2 q x, and |q - x| = q + x - 2 min(q, x), a bound is::

    query_norm_terms[i] + point_norm_terms[j] - 2 * tile[i, j]

The tile holds the sums of q x or of min(q, x). A norm term is the sum of q^2 or of q, minus the
maximum rounding error.

A bound thus never exceeds the true reduced distance, and every pair whose reduced distance is
below a threshold also has its bound below that threshold.
"""

from typing import NamedTuple

import numpy as np

from knnlab.utils.jit import compile_kernel

# Both 1 / scale and scale ** 2 must be normal float64 numbers.
MIN_SCALE_EXPONENT = -480
# An upper bound on what float32 sums lose to underflow.
UNDERFLOW_MARGIN = 1e-30
# A plain 2 would promote the kernels' float32 arithmetic to float64.
FLOAT32_TWO = np.float32(2)
# Maps 2 ** i % 37 to i. The 32 powers of two have distinct remainders modulo 37.
BIT_INDEX_BY_REMAINDER = np.bincount(2 ** np.arange(32) % 37, np.arange(32)).astype(np.uint32)
# The shape of the buffer that `_sum_pairwise_minima` keeps in the CPU cache.
BUFFER_COLUMNS = 32
BUFFER_POINTS = 256


class Float32Rows(NamedTuple):
    """Centered and scaled rows, with the terms that they contribute to their bounds.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_coordinates), dtype=float32
        The coordinates.
    norms : ndarray of shape (n_rows,), dtype=float32
        The sum of ``abs(coordinate) ** power``.
    norm_terms : ndarray of shape (n_rows,), dtype=float32
        The sum of ``coordinate ** power``, minus the maximum rounding error.
    start_index : int, default=0
        The index of the first row in the rows from which these were sliced.
    """

    values: np.ndarray
    norms: np.ndarray
    norm_terms: np.ndarray
    start_index: int = 0

    def slice_rows(self, block: slice) -> Float32Rows:
        """Return a view of the rows in `block`, whose `start` must be an integer."""
        return Float32Rows(
            self.values[block], self.norms[block], self.norm_terms[block], block.start
        )


class CandidatePairs(NamedTuple):
    """Pairs of a query and a point, in coordinate (COO) format.

    Attributes
    ----------
    query_indices, point_indices : ndarray of shape (n_pairs,), dtype=uint32
        The row indices, including the `start_index` of their `Float32Rows`.
    bounds : ndarray of shape (n_pairs,), dtype=float32
        The lower bound on each pair's scaled reduced distance.
    """

    query_indices: np.ndarray
    point_indices: np.ndarray
    bounds: np.ndarray

    def transpose(self) -> CandidatePairs:
        """Swap the roles of the queries and the points."""
        return CandidatePairs(self.point_indices, self.query_indices, self.bounds)


class DistanceBounds:
    """Compute lower bounds on rows that are centered and scaled to fit the range of float32.

    Bounds and thresholds are in the scaled units. `convert_to_radii` undoes the scaling.

    Parameters
    ----------
    points : ndarray of shape (n_points, n_coordinates), dtype=float64
        The points from which the center is estimated.
    power : {1, 2}
        The exponent of the reduced distance.
    coordinate_range : float
        The maximum coordinate of the points minus the minimum, or more if a query is far outside.

    Attributes
    ----------
    center : ndarray of shape (n_coordinates,)
        The coordinate-wise median of up to 8 evenly spaced points.
    scale : float
        The divisor of the centered coordinates: `coordinate_range` rounded up to a power of two.
    relative_error : float
        The maximum error of a float32 sum, as a fraction of the sum of the two rows' norms.
    """

    def __init__(self, points: np.ndarray, power: int, coordinate_range: float) -> None:
        sample = points[:: 1 + len(points) // 8]
        median_index = len(sample) // 2
        self.center = np.partition(sample, median_index, axis=0)[median_index]
        _, exponent = np.frexp(coordinate_range)
        self.scale = 2.0 ** max(int(exponent), MIN_SCALE_EXPONENT)
        self.power = power
        self.relative_error = float(np.expm1((points.shape[1] + 16) * 2.0**-23 / power))

    def convert_to_float32(self, rows: np.ndarray, row_indices: np.ndarray) -> Float32Rows:
        """Center, scale and cast ``rows[row_indices]``, and compute their norms."""
        values = np.empty((len(row_indices), rows.shape[1]), dtype=np.float32)
        norms = np.empty(len(row_indices), dtype=np.float32)
        norm_terms = np.empty(len(row_indices), dtype=np.float32)
        _convert_to_float32(
            rows,
            row_indices,
            self.center,
            1 / self.scale,
            self.power,
            self.relative_error,
            values,
            norms,
            norm_terms,
        )
        return Float32Rows(values, norms, norm_terms)

    def compute_tile(self, queries: Float32Rows, points: Float32Rows) -> np.ndarray:
        """Compute the cross term of every pair of `queries` and `points`.

        Returns
        -------
        ndarray of shape (n_queries, n_points), dtype=float32
            The dot products if `power` is 2, or the sums of coordinate-wise minima if it is 1.
        """
        if self.power == 1:
            return _sum_pairwise_minima(queries.values, points.values)
        query_values = queries.values
        # For A @ A.T, NumPy computes one triangle and is slow to copy it to the other.
        if np.may_share_memory(query_values, points.values):
            query_values = query_values.copy()
        return query_values @ points.values.T

    def compute_group_minima(
        self, tile: np.ndarray, queries: Float32Rows, points: Float32Rows, group_count: int
    ) -> np.ndarray:
        """Compute each query's minimum bound in each of `group_count` groups of points.

        Parameters
        ----------
        tile : ndarray of shape (n_queries, n_points), dtype=float32
            The result of `compute_tile`.
        queries, points : Float32Rows
            The rows of the tile. Point j is in group ``j % group_count``.
        group_count : int
            The number of groups.

        Returns
        -------
        ndarray of shape (n_queries, group_count), dtype=float32
        """
        return _compute_group_minima(tile, queries.norm_terms, points.norm_terms, group_count)

    def select_pairs(
        self,
        tile: np.ndarray,
        queries: Float32Rows,
        points: Float32Rows,
        query_thresholds: np.ndarray,
        point_thresholds: np.ndarray,
    ) -> CandidatePairs:
        """Select the pairs whose bound is within the query's threshold or the point's.

        Parameters
        ----------
        tile : ndarray of shape (n_queries, n_points), dtype=float32
            The result of `compute_tile`.
        queries, points : Float32Rows
            The rows of the tile.
        query_thresholds : ndarray of shape (n_queries,), dtype=float32
            The largest bound to select for each query.
        point_thresholds : ndarray of shape (n_points,), dtype=float32
            The same for each point in a symmetric search, and otherwise -inf.

        Returns
        -------
        CandidatePairs
        """
        query_indices, point_indices, bounds = _select_pairs(
            tile,
            queries.norm_terms,
            query_thresholds,
            queries.start_index,
            points.norm_terms,
            point_thresholds,
            points.start_index,
        )
        return CandidatePairs(query_indices, point_indices, bounds)

    def compute_thresholds(
        self, group_minima: np.ndarray, rank: int, queries: Float32Rows
    ) -> np.ndarray:
        """Compute thresholds that include `rank` points for each query, and any tied with them.

        Parameters
        ----------
        group_minima : ndarray of shape (n_queries, n_groups), dtype=float32
            The bounds of distinct points. It is partitioned in place.
        rank : int
            The number of smallest bounds to include, from 1 to `n_groups`.
        queries : Float32Rows
            The queries to which the bounds belong.

        Returns
        -------
        ndarray of shape (n_queries,), dtype=float32
        """
        group_minima.partition(rank - 1)
        kth_bounds = group_minima[:, rank - 1]
        # A bound underestimates by about `relative_error` times the sum of both norms, and the
        # point's norm is at most twice the sum of the query's norm and the reduced distance.
        rounding_margins = self.relative_error * (4 * queries.norms + 3 * np.abs(kth_bounds))
        return kth_bounds + rounding_margins + 2 * UNDERFLOW_MARGIN

    def convert_to_radii(self, thresholds: np.ndarray) -> np.ndarray:
        """Convert `thresholds` to float64 reduced distances in the points' original units."""
        scaled_radii = np.maximum(thresholds.astype(np.float64) - UNDERFLOW_MARGIN, 0)
        return scaled_radii * self.scale**self.power


@compile_kernel
def _convert_to_float32(
    rows: np.ndarray,
    row_indices: np.ndarray,
    center: np.ndarray,
    inverse_scale: float,
    power: int,
    relative_error: float,
    values: np.ndarray,
    norms: np.ndarray,
    norm_terms: np.ndarray,
) -> None:
    """Fill the arrays of a `Float32Rows`.

    Invariant: all arithmetic is in float64, so each output is rounded to float32 only once.

    Parameters
    ----------
    rows : ndarray of shape (n_rows, n_coordinates), dtype=float64
        The unscaled coordinates.
    row_indices : ndarray of shape (n_selected,), integer dtype
        The rows to convert.
    center : ndarray of shape (n_coordinates,), dtype=float64
        Subtracted from each row.
    inverse_scale, power, relative_error : float, int, float
        See `DistanceBounds`.
    values : ndarray of shape (n_selected, n_coordinates), dtype=float32
        Output: the centered and scaled coordinates.
    norms : ndarray of shape (n_selected,), dtype=float32
        Output: the sum of ``abs(value) ** power``.
    norm_terms : ndarray of shape (n_selected,), dtype=float32
        Output: the sum of ``value ** power``, minus ``relative_error * norm``.
    """
    for i in range(len(row_indices)):
        row_index = np.uint64(row_indices[i])
        signed_sum = 0.0
        norm = 0.0
        for j in range(rows.shape[1]):
            value = (rows[row_index, j] - center[j]) * inverse_scale
            values[i, j] = value
            term = value * value if power == 2 else value
            signed_sum += term
            norm += abs(term)
        norms[i] = norm
        norm_terms[i] = signed_sum - relative_error * norm


@compile_kernel
def _sum_pairwise_minima(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Compute ``tile[i, j] = minimum(queries[i], points[j]).sum()``.

    Invariant: a column is skipped only if the query is 0 there and no buffered point is negative,
    so that every minimum is 0. This skips most columns of a one-hot encoded feature.

    Parameters
    ----------
    queries : ndarray of shape (n_queries, n_coordinates), dtype=float32
    points : ndarray of shape (n_points, n_coordinates), dtype=float32

    Returns
    -------
    tile : ndarray of shape (n_queries, n_points), dtype=float32
    """
    tile = np.zeros((len(queries), len(points)), dtype=np.float32)
    # A transposed block of `points`, which stays in the CPU cache for all the queries.
    buffer = np.empty((BUFFER_COLUMNS, BUFFER_POINTS), dtype=np.float32)
    column_minima = np.empty(BUFFER_COLUMNS, dtype=np.float32)
    active_columns = np.empty(BUFFER_COLUMNS + 1, dtype=np.uint32)
    for point_start in range(0, len(points), BUFFER_POINTS):
        point_count = min(BUFFER_POINTS, len(points) - point_start)
        point_offset = np.uint64(point_start)
        for column_start in range(0, points.shape[1], BUFFER_COLUMNS):
            column_count = min(BUFFER_COLUMNS, points.shape[1] - column_start)
            column_offset = np.uint64(column_start)

            column_minima[:] = 0
            for point in range(np.uint64(point_count)):
                for j in range(np.uint64(column_count)):
                    buffer[j, point] = points[point_offset + point, column_offset + j]
                for j in range(np.uint64(column_count)):
                    column_minima[j] = _select_min(
                        column_minima[j], points[point_offset + point, column_offset + j]
                    )

            for i in range(len(queries)):
                active_count = 0
                for j in range(np.uint64(column_count)):
                    # Branch-free for speed: always write, and advance only for an active column.
                    active_columns[active_count] = j
                    active_count += (queries[i, column_offset + j] != 0) | (column_minima[j] < 0)
                # The loop is unrolled over four columns. The next one handles the remainder.
                for slot in range(0, active_count - 3, 4):
                    column_0 = active_columns[slot]
                    column_1 = active_columns[slot + 1]
                    column_2 = active_columns[slot + 2]
                    column_3 = active_columns[slot + 3]
                    value_0 = queries[i, column_offset + column_0]
                    value_1 = queries[i, column_offset + column_1]
                    value_2 = queries[i, column_offset + column_2]
                    value_3 = queries[i, column_offset + column_3]
                    for point in range(np.uint64(point_count)):
                        min_0 = _select_min(buffer[column_0, point], value_0)
                        min_1 = _select_min(buffer[column_1, point], value_1)
                        min_2 = _select_min(buffer[column_2, point], value_2)
                        min_3 = _select_min(buffer[column_3, point], value_3)
                        tile[i, point_offset + point] += (min_0 + min_1) + (min_2 + min_3)
                for slot in range(active_count // 4 * 4, active_count):
                    column = active_columns[slot]
                    value = queries[i, column_offset + column]
                    for point in range(np.uint64(point_count)):
                        tile[i, point_offset + point] += _select_min(buffer[column, point], value)
    return tile


@compile_kernel
def _select_min(left: float, right: float) -> float:
    """Return the smaller of two float32 scalars, neither of which may be NaN."""
    return left if left < right else right


@compile_kernel
def _compute_group_minima(
    tile: np.ndarray, query_norm_terms: np.ndarray, point_norm_terms: np.ndarray, group_count: int
) -> np.ndarray:
    """Compute each query's minimum bound over the points j with the same ``j % group_count``.

    Invariant: a point belongs to exactly one group, so a query's r-th smallest group minimum is at
    least its r-th smallest bound.

    Parameters
    ----------
    tile : ndarray of shape (n_queries, n_points), dtype=float32
        The cross terms.
    query_norm_terms : ndarray of shape (n_queries,), dtype=float32
    point_norm_terms : ndarray of shape (n_points,), dtype=float32
    group_count : int

    Returns
    -------
    ndarray of shape (n_queries, group_count), dtype=float32
    """
    minima = np.full((len(tile), group_count), np.inf, dtype=np.float32)
    for i in range(len(tile)):
        query_minima = minima[i]
        query_term = query_norm_terms[i]
        for start in range(0, tile.shape[1], group_count):
            cross_terms = tile[i, start : start + group_count]
            point_terms = point_norm_terms[start:]
            for group in range(len(cross_terms)):
                bound = query_term + point_terms[group] - FLOAT32_TWO * cross_terms[group]
                query_minima[group] = _select_min(bound, query_minima[group])
    return minima


@compile_kernel
def _select_pairs(
    tile: np.ndarray,
    query_norm_terms: np.ndarray,
    query_thresholds: np.ndarray,
    query_start_index: int,
    point_norm_terms: np.ndarray,
    point_thresholds: np.ndarray,
    point_start_index: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Extract the pairs whose bound is at most the larger of their two thresholds.

    Few pairs qualify, so they are first marked in a bitset, with one word for each point and group
    of 32 queries. Invariant: each set bit yields exactly one pair. Their order is unspecified.

    Parameters
    ----------
    tile : ndarray of shape (n_queries, n_points), dtype=float32
        The cross terms.
    query_norm_terms, query_thresholds : ndarray of shape (n_queries,), dtype=float32
    query_start_index : int
        Added to each query's index in the tile.
    point_norm_terms, point_thresholds : ndarray of shape (n_points,), dtype=float32
    point_start_index : int
        Added to each point's index in the tile.

    Returns
    -------
    query_indices, point_indices : ndarray of shape (n_pairs,), dtype=uint32
    bounds : ndarray of shape (n_pairs,), dtype=float32
    """
    point_count = tile.shape[1]
    words_per_point = -(-len(tile) // 32)  # Ceiling division.
    words = np.zeros(words_per_point * point_count, dtype=np.uint32)
    for i in range(len(tile)):
        query_words = words[i // 32 * point_count :]
        query_bit = np.uint32(1 << i % 32)
        cross_terms = tile[i]
        query_term = query_norm_terms[i]
        query_threshold = query_thresholds[i]
        for j in range(point_count):
            bound = query_term + point_norm_terms[j] - FLOAT32_TWO * cross_terms[j]
            is_selected = bound <= max(query_threshold, point_thresholds[j])
            query_words[j] |= query_bit if is_selected else np.uint32(0)

    # Enqueue the nonzero words. Here and below, always writing and conditionally advancing `tail`
    # avoids branches that the CPU cannot predict.
    queue = np.empty(tile.size + 1, dtype=np.uint32)
    tail = np.uint64(0)
    for word_index in range(len(words)):
        queue[tail] = word_index
        tail += np.uint64(words[word_index] != 0)

    # Clear the lowest set bit of the word at the head, and enqueue the word again if it is nonzero.
    lowest_bits = np.empty(tile.size, dtype=np.uint32)
    head = np.uint64(0)
    while head < tail:
        head_index = queue[head]
        queue[tail] = head_index
        remaining_bits = words[head_index] & np.uint32(words[head_index] - 1)
        lowest_bits[head] = words[head_index] ^ remaining_bits
        words[head_index] = remaining_bits
        tail += np.uint64(remaining_bits != 0)
        head += np.uint64(1)

    query_indices = np.empty(tail, dtype=np.uint32)
    point_indices = np.empty(tail, dtype=np.uint32)
    bounds = np.empty(tail, dtype=np.float32)
    for pair in range(len(bounds)):
        query_group, point = divmod(queue[pair], np.uint32(point_count))
        bit_index = BIT_INDEX_BY_REMAINDER[lowest_bits[pair] % np.uint32(37)]
        query = np.uint32(32 * query_group + bit_index)
        query_indices[pair] = query_start_index + query
        point_indices[pair] = point_start_index + point
        bounds[pair] = (
            query_norm_terms[query] + point_norm_terms[point] - FLOAT32_TWO * tile[query, point]
        )
    return query_indices, point_indices, bounds
