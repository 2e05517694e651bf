"""Convert candidate lists to neighbor lists, by computing float64 distances and sorting them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from knnlab.neighbors.distances import DistanceMetric
from knnlab.utils.jit import compile_kernel

# Up to this length, a rank sort (counting the smaller elements) is faster than partitioning.
MAX_RANK_SORT_SIZE = 128
# Distances are accumulated over this many columns at a time, so that they stay in the CPU cache.
COLUMN_BLOCK_SIZE = 256


class CandidateLists(NamedTuple):
    """The unsorted candidates of several queries, in compressed sparse row (CSR) format.

    Attributes
    ----------
    indptr : ndarray of shape (n_queries + 1,), dtype=int64
        The candidates of query i are ``indices[indptr[i]:indptr[i + 1]]``.
    indices : ndarray of shape (indptr[-1],), dtype=int32
        Point indices.
    radii : ndarray of shape (n_queries,), dtype=float64
        List i includes every point whose reduced distance is below ``radii[i]``.
    """

    indptr: np.ndarray
    indices: np.ndarray
    radii: np.ndarray

    @staticmethod
    def from_dense(point_indices: np.ndarray) -> CandidateLists:
        """Build lists with an infinite radius.

        Parameters
        ----------
        point_indices : ndarray of shape (n_queries, n_candidates)
            All points that are eligible as neighbors of each query.

        Returns
        -------
        CandidateLists
        """
        n_queries, n_candidates = point_indices.shape
        indptr = np.arange(n_queries + 1) * n_candidates
        indices = np.require(point_indices, np.int32, ["C", "W"]).ravel()
        return CandidateLists(indptr, indices, np.full(n_queries, np.inf))

    @staticmethod
    def concatenate(blocks: Sequence[CandidateLists]) -> CandidateLists:
        """Concatenate the lists of consecutive blocks of queries."""
        lengths = np.concatenate([np.diff(block.indptr) for block in blocks])
        indices = np.concatenate([block.indices for block in blocks])
        radii = np.concatenate([block.radii for block in blocks])
        return CandidateLists(np.append(0, lengths.cumsum()), indices, radii)

    def take(self, list_indices: np.ndarray) -> CandidateLists:
        """Return a copy of the lists at `list_indices`, in that order."""
        starts = self.indptr[list_indices]
        lengths = self.indptr[list_indices + 1] - starts
        indices = self.indices[concatenate_ranges(starts, lengths)]
        return CandidateLists(np.append(0, lengths.cumsum()), indices, self.radii[list_indices])


class CandidateGenerator(NamedTuple):
    """A source of candidate lists. It only excludes points; reranking decides their order.

    Attributes
    ----------
    generate_candidates : callable
        Maps an array of query indices to their `CandidateLists`.
    max_query_count : int, default=100_000
        The number of queries to pass to one call, at most.
    sort_keys : ndarray of int, default=None
        A key for each requested query, if the search is faster in the order of these keys.
    """

    generate_candidates: Callable[[np.ndarray], CandidateLists]
    max_query_count: int = 100_000
    sort_keys: np.ndarray | None = None


class NeighborLists(NamedTuple):
    """The neighbors of several queries, nearest first, in compressed sparse row (CSR) format.

    Attributes
    ----------
    indptr : ndarray of shape (n_queries + 1,), dtype=int64
        The neighbors of query i are ``indices[indptr[i]:indptr[i + 1]]``.
    indices : ndarray of shape (indptr[-1],), dtype=int32
        Point indices.
    distances : ndarray of shape (indptr[-1],), dtype=float64
        The distance of each of those points from its query.
    radii : ndarray of shape (n_queries,), dtype=float64
        List i includes every point whose distance is below ``radii[i]``.
    """

    indptr: np.ndarray
    indices: np.ndarray
    distances: np.ndarray
    radii: np.ndarray


@compile_kernel
def concatenate_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Concatenate ``arange(start, start + length)`` for each start and length.

    Invariant: the ranges keep their order, and range i begins at ``lengths[:i].sum()``.

    Parameters
    ----------
    starts : ndarray of shape (n_ranges,), dtype=int64
        The first value of each range.
    lengths : ndarray of shape (n_ranges,), dtype=int32 or int64
        The length of each range, which may be 0.

    Returns
    -------
    ndarray of shape (lengths.sum(),), dtype=int64
    """
    values = np.empty(lengths.sum(), dtype=np.int64)
    offset = 0
    for i in range(len(lengths)):
        segment = values[offset : offset + lengths[i]]
        for j in range(len(segment)):
            segment[j] = starts[i] + j
        offset += len(segment)
    return values


def rerank_candidates(
    points: np.ndarray,
    query_points: np.ndarray,
    query_indices: np.ndarray,
    candidates: CandidateLists,
    metric: DistanceMetric,
) -> NeighborLists:
    """Compute each candidate's distance from coordinate differences, and sort each list.

    Parameters
    ----------
    points : ndarray of shape (n_points, n_coordinates), dtype=float64
        The points to which `candidates.indices` refer.
    query_points : ndarray of shape (n_queries, n_coordinates), dtype=float64
        The preprocessed queries.
    query_indices : ndarray of shape (n_lists,)
        List i belongs to ``query_points[query_indices[i]]``.
    candidates : CandidateLists
        Its `indices` are sorted in place, and its `radii` may be overwritten.
    metric : DistanceMetric
        The metric of the distances.

    Returns
    -------
    NeighborLists
    """
    indptr, indices, radii = candidates
    rdists = np.zeros(len(indices))
    _accumulate_rdists(points, query_points, query_indices, metric.power, indptr, indices, rdists)
    _sort_lists(indptr, indices, rdists)
    return NeighborLists(indptr, indices, metric.rdist_to_dist(rdists), metric.rdist_to_dist(radii))


@compile_kernel
def _accumulate_rdists(
    points: np.ndarray,
    query_points: np.ndarray,
    query_indices: np.ndarray,
    power: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    rdists: np.ndarray,
) -> None:
    """Add each candidate's reduced distance from its query to `rdists`.

    Invariant: after each block of columns, `rdists` holds the sums over all columns so far. The
    terms are direct coordinate differences, which avoid the cancellation in the float32 bounds.

    Parameters
    ----------
    points : ndarray of shape (n_points, n_coordinates), dtype=float64
    query_points : ndarray of shape (n_queries, n_coordinates), dtype=float64
    query_indices : ndarray of shape (n_lists,), dtype=int64
        Each list's index into `query_points`.
    power : int
    indptr : ndarray of shape (n_lists + 1,), dtype=int64
        The boundaries of the lists in `indices`.
    indices : ndarray of shape (n_candidates,), dtype=int32
        Indices into `points`.
    rdists : ndarray of shape (n_candidates,), dtype=float64
        Output, which must be zero on entry.
    """
    for block_start in range(0, points.shape[1], COLUMN_BLOCK_SIZE):
        column_start = np.uint64(block_start)
        column_stop = np.uint64(min(block_start + COLUMN_BLOCK_SIZE, points.shape[1]))
        for list_index in range(len(query_indices)):
            query = np.uint64(query_indices[list_index])
            last_offset = indptr[list_index + 1] - 1
            # The loop is unrolled over four candidates, so that their memory latencies overlap. The
            # last candidate may repeat, which is safe because all loads precede all stores.
            for offset in range(indptr[list_index], last_offset + 1, 4):
                offset_0 = np.uint64(offset)
                offset_1 = np.uint64(min(offset + 1, last_offset))
                offset_2 = np.uint64(min(offset + 2, last_offset))
                offset_3 = np.uint64(min(offset + 3, last_offset))
                point_0 = np.uint32(indices[offset_0])
                point_1 = np.uint32(indices[offset_1])
                point_2 = np.uint32(indices[offset_2])
                point_3 = np.uint32(indices[offset_3])
                rdist_0 = rdists[offset_0]
                rdist_1 = rdists[offset_1]
                rdist_2 = rdists[offset_2]
                rdist_3 = rdists[offset_3]
                for j in range(column_start, column_stop):
                    query_value = query_points[query, j]
                    rdist_0 += _compute_rdist_term(points[point_0, j] - query_value, power)
                    rdist_1 += _compute_rdist_term(points[point_1, j] - query_value, power)
                    rdist_2 += _compute_rdist_term(points[point_2, j] - query_value, power)
                    rdist_3 += _compute_rdist_term(points[point_3, j] - query_value, power)
                rdists[offset_0] = rdist_0
                rdists[offset_1] = rdist_1
                rdists[offset_2] = rdist_2
                rdists[offset_3] = rdist_3


@compile_kernel
def _compute_rdist_term(difference: float, power: int) -> float:
    """Return ``abs(difference) ** power`` for a float64 scalar and a `power` of 1 or 2."""
    return difference * difference if power == 2 else abs(difference)


@compile_kernel
def _sort_lists(indptr: np.ndarray, indices: np.ndarray, rdists: np.ndarray) -> None:
    """Sort each list in place by reduced distance.

    A three-way quicksort splits long segments, and a rank sort finishes short ones. The inner loops
    of both add comparisons in place of branching, because the CPU cannot predict such branches.

    Invariant: `indices` and `rdists` are permuted together, and no entry leaves its list. The order
    of equal distances is unspecified.

    Parameters
    ----------
    indptr : ndarray of shape (n_lists + 1,), dtype=int64
        The boundaries of the lists.
    indices : ndarray of shape (n_candidates,), dtype=int32
        The point indices.
    rdists : ndarray of shape (n_candidates,), dtype=float64
        The sort keys.
    """
    stack = np.empty((64, 2), dtype=np.int64)  # The start and stop of each unsorted segment.
    # The padding lets the rank sort run over whole SIMD vectors.
    unsorted_rdists = np.empty(MAX_RANK_SORT_SIZE + 32)
    smaller_counts = np.empty(MAX_RANK_SORT_SIZE + 32, dtype=np.int64)
    unsorted_indices = np.empty(MAX_RANK_SORT_SIZE, dtype=np.int32)
    tie_counts = np.empty(MAX_RANK_SORT_SIZE, dtype=np.int32)  # Entries written for each rank.
    for list_index in range(len(indptr) - 1):
        stack[0, 0] = indptr[list_index]
        stack[0, 1] = indptr[list_index + 1]
        stack_size = 1
        while stack_size:
            stack_size -= 1
            start = stack[stack_size, 0]
            stop = stack[stack_size, 1]
            segment_rdists = rdists[start:stop]
            segment_indices = indices[start:stop]
            size = stop - start

            if size > MAX_RANK_SORT_SIZE:
                # The pivot is the median of three samples.
                sample_0 = segment_rdists[size // 6]
                sample_1 = segment_rdists[size // 2]
                sample_2 = segment_rdists[size - size // 6]
                pivot = max(min(sample_0, sample_1), min(max(sample_0, sample_1), sample_2))
                equal_stop = _partition_by_pivot(segment_rdists, segment_indices, pivot, True)
                equal_start = _partition_by_pivot(
                    segment_rdists[:equal_stop], segment_indices[:equal_stop], pivot, False
                )
                # The shorter segment goes on top, which keeps the stack's depth logarithmic.
                left_slot = stack_size + (equal_start < size - equal_stop)
                right_slot = 2 * stack_size + 1 - left_slot
                stack[left_slot, 0] = start
                stack[left_slot, 1] = start + equal_start
                stack[right_slot, 0] = start + equal_stop
                stack[right_slot, 1] = stop
                stack_size += 2
                continue

            padded_size = (size + 31) // 32 * 32
            for i in range(padded_size):
                unsorted_rdists[i] = np.inf
                smaller_counts[i] = 0
            for i in range(size):
                unsorted_rdists[i] = segment_rdists[i]
                unsorted_indices[i] = segment_indices[i]
                tie_counts[i] = 0
            for j in range(0, size, 4):
                other_0 = unsorted_rdists[j]
                other_1 = unsorted_rdists[j + 1]
                other_2 = unsorted_rdists[j + 2]
                other_3 = unsorted_rdists[j + 3]
                for i in range(padded_size):
                    rdist = unsorted_rdists[i]
                    smaller_counts[i] += (
                        (other_0 < rdist)
                        + (other_1 < rdist)
                        + (other_2 < rdist)
                        + (other_3 < rdist)
                    )
            for i in range(size):
                rank = np.uint64(smaller_counts[i])
                destination = np.uint64(smaller_counts[i] + tie_counts[rank])
                tie_counts[rank] += 1
                segment_rdists[destination] = unsorted_rdists[i]
                segment_indices[destination] = unsorted_indices[i]


@compile_kernel
def _partition_by_pivot(
    rdists: np.ndarray, indices: np.ndarray, pivot: float, include_equal: bool
) -> int:
    """Move the entries below `pivot` to the front (Lomuto's scheme), and return their number.

    Invariant: ``rdists[:count]`` holds exactly the qualifying entries among those visited so far.

    Parameters
    ----------
    rdists : ndarray of shape (size,), dtype=float64
        The keys, permuted in place.
    indices : ndarray of shape (size,), dtype=int32
        The point indices, permuted with them.
    pivot : float
    include_equal : bool
        Whether the entries equal to `pivot` also qualify.
    """
    count = 0
    for i in range(len(rdists)):
        rdist = rdists[i]
        point = indices[i]
        boundary = np.uint64(count)
        # Branch-free for speed: always swap, and advance only for an entry that qualifies.
        rdists[i] = rdists[boundary]
        indices[i] = indices[boundary]
        rdists[boundary] = rdist
        indices[boundary] = point
        count += (rdist < pivot) | (include_equal & (rdist == pivot))
    return count
