"""Generate candidates from float32 lower bounds on the distances to all points.

The points are shuffled, so their first block is a random sample. It gives each query a threshold
that probably includes `neighbor_count` points. One pass over the other blocks keeps the pairs whose
bound is within the threshold, and the nearest of those become the candidates.
"""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from knnlab.neighbors.distance_bounds import CandidatePairs, DistanceBounds, Float32Rows
from knnlab.neighbors.reranking import CandidateGenerator, CandidateLists
from knnlab.utils.jit import compile_kernel
from knnlab.utils.threads import map_in_threads

MIN_SAMPLE_SIZE = 1_024
# A tile of BLOCK_SIZE x BLOCK_SIZE cells fits in the CPU cache.
BLOCK_SIZE = 512
# The number of pairs that one block of queries may hold. A pair takes 12 bytes.
MAX_BLOCK_PAIRS = 10_000_000
# The number of pairs that a symmetric search may hold.
MAX_SYMMETRIC_PAIRS = 30_000_000
# A symmetric search halves the work per query, but treats every point as a query. It is used only
# if more than this fraction of the points are queries.
MIN_SYMMETRIC_QUERY_FRACTION = 0.6


class BruteForceSearcher:
    """Blocked brute-force search.

    Parameters
    ----------
    points : ndarray of shape (n_points, n_coordinates), dtype=float64
        All points of the index.
    point_indices : ndarray of shape (point_count,)
        The subset of `points` to search.
    power : {1, 2}
        The exponent of the reduced distance.
    coordinate_range : float
        The scale of the coordinates. See `DistanceBounds`.

    Attributes
    ----------
    shuffled_indices : ndarray of shape (point_count,), dtype=int32
        A fixed permutation of `point_indices`.
    shuffled_points : Float32Rows
        The points in that order. Blocks and pairs index these.
    """

    def __init__(
        self, points: np.ndarray, point_indices: np.ndarray, power: int, coordinate_range: float
    ) -> None:
        self.points = points
        self.point_count = len(point_indices)
        self.shuffled_indices = np.random.default_rng(0).permutation(point_indices).astype(np.int32)
        self.bounds = DistanceBounds(points, power, coordinate_range)
        self.shuffled_points = self.bounds.convert_to_float32(points, self.shuffled_indices)
        # Point thresholds that select no pair, so that only the queries' thresholds apply.
        self._disabled_thresholds = np.full(self.point_count, -np.inf, dtype=np.float32)

    def make_candidate_generator(
        self,
        query_points: np.ndarray,
        query_indices: np.ndarray,
        neighbor_count: int,
        n_threads: int,
    ) -> CandidateGenerator:
        """Prepare a search for about `neighbor_count` candidates per query.

        If most points are also queries, all lists are computed here by a symmetric search.

        Parameters
        ----------
        query_points : ndarray of shape (n_queries, n_coordinates), dtype=float64
            A symmetric search requires this to be the same object as `points`.
        query_indices : ndarray of int
            The queries that will be requested, possibly with repeats.
        neighbor_count : int
            The approximate length of each list.
        n_threads : int
            The number of threads for a symmetric search.

        Returns
        -------
        CandidateGenerator
        """
        sample_size = int((2 * self.point_count * neighbor_count) ** 0.5)
        sample_size = min(self.point_count, max(MIN_SAMPLE_SIZE, neighbor_count, sample_size))
        if self._should_search_symmetric(query_points, query_indices, sample_size):
            all_candidates = self._search_symmetric(sample_size, neighbor_count, n_threads)
            if all_candidates is not None:
                list_indices = np.argsort(self.shuffled_indices)
                return CandidateGenerator(
                    lambda indices: all_candidates.take(list_indices[indices])
                )
        return CandidateGenerator(
            partial(self._search_queries, query_points, sample_size, neighbor_count),
            max_query_count=max(BLOCK_SIZE, BLOCK_SIZE**2 // sample_size),
        )

    def _should_search_symmetric(
        self, query_points: np.ndarray, query_indices: np.ndarray, sample_size: int
    ) -> bool:
        if query_points is not self.points or self.point_count < len(query_points):
            return False
        if 2 * sample_size >= self.point_count or sample_size**2 >= MAX_SYMMETRIC_PAIRS:
            return False
        unique_query_count = np.count_nonzero(np.bincount(query_indices))
        return bool(unique_query_count > MIN_SYMMETRIC_QUERY_FRACTION * self.point_count)

    def _search_queries(
        self,
        query_points: np.ndarray,
        sample_size: int,
        neighbor_count: int,
        query_indices: np.ndarray,
    ) -> CandidateLists:
        """Compare ``query_points[query_indices]`` with every block of points."""
        queries = self.bounds.convert_to_float32(query_points, query_indices)
        thresholds, sample_pairs = self._compare_with_sample(
            queries, sample_size, neighbor_count, self._disabled_thresholds
        )
        # A query with very many tied points gets an empty list, and is retried in a smaller block.
        sample_pair_counts = np.bincount(sample_pairs.query_indices, minlength=len(thresholds))
        expected_pair_counts = sample_pair_counts * (self.point_count / sample_size)
        thresholds[expected_pair_counts > MAX_BLOCK_PAIRS / len(thresholds)] = -np.inf

        block_size = max(BLOCK_SIZE, BLOCK_SIZE**2 // len(query_indices))
        pairs_by_block = [sample_pairs]
        for block in self._make_blocks(sample_size, block_size):
            pairs_by_block.append(
                self._compare_with_block(queries, thresholds, block, self._disabled_thresholds)
            )
        return self._select_candidates(queries, thresholds, pairs_by_block, neighbor_count)

    def _search_symmetric(
        self, sample_size: int, neighbor_count: int, n_threads: int
    ) -> CandidateLists | None:
        """Compute every point's list, using d(i, j) = d(j, i) to compare two blocks only once.

        The lists are in the order of `shuffled_indices`. Return None if the sample predicts more
        than `MAX_SYMMETRIC_PAIRS` pairs.
        """
        blocks = [slice(0, sample_size), *self._make_blocks(sample_size, BLOCK_SIZE)]
        queries_by_block = [self.shuffled_points.slice_rows(block) for block in blocks]
        thresholds = self._disabled_thresholds.copy()
        # For j <= i, pairs[i][j] has the queries of block i and the points of block j.
        pairs: list[list[CandidatePairs]] = [[] for _ in blocks]

        def initialize_thresholds(i: int) -> None:
            block_thresholds, sample_pairs = self._compare_with_sample(
                queries_by_block[i], sample_size, neighbor_count, thresholds
            )
            thresholds[blocks[i]] = block_thresholds
            pairs[i].append(sample_pairs)

        def compare_blocks(i: int) -> None:
            compare = partial(self._compare_with_block, queries_by_block[i], thresholds[blocks[i]])
            for block in blocks[1:i]:
                pairs[i].append(compare(block, thresholds))
            # The diagonal tile holds each pair in both orders, so it needs no point thresholds.
            pairs[i].append(compare(blocks[i], self._disabled_thresholds))

        def select_block_candidates(i: int) -> CandidateLists:
            transposed_pairs = [pairs[j][i].transpose() for j in range(i + 1, len(blocks))]
            return self._select_candidates(
                queries_by_block[i],
                thresholds[blocks[i]],
                pairs[i] + transposed_pairs,
                neighbor_count,
            )

        # The sample is first, because the other blocks are compared against its thresholds.
        initialize_thresholds(0)
        expected_pair_count = len(pairs[0][0].bounds) * (self.point_count / sample_size) ** 2
        if expected_pair_count > MAX_SYMMETRIC_PAIRS:
            return None
        map_in_threads(initialize_thresholds, range(1, len(blocks)), n_threads)
        map_in_threads(compare_blocks, range(len(blocks) - 1, 0, -1), n_threads)
        candidates_by_block = map_in_threads(select_block_candidates, range(len(blocks)), n_threads)
        return CandidateLists.concatenate(candidates_by_block)

    def _make_blocks(self, first_index: int, block_size: int) -> list[slice]:
        """Split the shuffled points from `first_index` onward into slices of `block_size`."""
        boundaries = [*range(first_index, self.point_count, block_size), self.point_count]
        return [slice(start, stop) for start, stop in pairwise(boundaries)]

    def _compare_with_sample(
        self,
        queries: Float32Rows,
        sample_size: int,
        neighbor_count: int,
        point_thresholds: np.ndarray,
    ) -> tuple[np.ndarray, CandidatePairs]:
        """Estimate the queries' thresholds from the sample. Return them and the sample's pairs."""
        # The number of the `neighbor_count` nearest points that fall in the sample is binomial, and
        # rarely exceeds its mean by 3 standard deviations.
        sample_fraction = sample_size / self.point_count
        mean = sample_fraction * neighbor_count
        std = (mean * (1 - sample_fraction)) ** 0.5
        rank = min(neighbor_count, int(mean + 3 * std) + 2)
        group_count = min(sample_size, 16 * math.ceil(rank / 4))

        sample = self.shuffled_points.slice_rows(slice(0, sample_size))
        tile = self.bounds.compute_tile(queries, sample)
        group_minima = self.bounds.compute_group_minima(tile, queries, sample, group_count)
        thresholds = self.bounds.compute_thresholds(group_minima, rank, queries)
        pairs = self.bounds.select_pairs(
            tile, queries, sample, thresholds, point_thresholds[:sample_size]
        )
        return thresholds, pairs

    def _compare_with_block(
        self,
        queries: Float32Rows,
        query_thresholds: np.ndarray,
        block: slice,
        point_thresholds: np.ndarray,
    ) -> CandidatePairs:
        """Return the pairs with the points of `block` that are within either threshold."""
        points = self.shuffled_points.slice_rows(block)
        tile = self.bounds.compute_tile(queries, points)
        return self.bounds.select_pairs(
            tile, queries, points, query_thresholds, point_thresholds[block]
        )

    def _select_candidates(
        self,
        queries: Float32Rows,
        thresholds: np.ndarray,
        pairs_by_block: Sequence[CandidatePairs],
        neighbor_count: int,
    ) -> CandidateLists:
        """Tighten `thresholds` to about `neighbor_count` points, and list the pairs within them."""
        query_indices = np.concatenate([pairs.query_indices for pairs in pairs_by_block])
        point_indices = np.concatenate([pairs.point_indices for pairs in pairs_by_block])
        bounds = np.concatenate([pairs.bounds for pairs in pairs_by_block])
        query_indices -= queries.start_index
        # With one block the sample was all the points, so the thresholds are already tight.
        if len(pairs_by_block) > 1:
            group_minima = _compute_round_robin_minima(
                query_indices, bounds, thresholds, 3 * neighbor_count
            )
            thresholds = np.minimum(
                thresholds, self.bounds.compute_thresholds(group_minima, neighbor_count, queries)
            )
        indptr, indices = _group_by_query(
            query_indices, point_indices, bounds, thresholds, self.shuffled_indices
        )
        return CandidateLists(indptr, indices, self.bounds.convert_to_radii(thresholds))


@compile_kernel
def _compute_round_robin_minima(
    query_indices: np.ndarray, bounds: np.ndarray, thresholds: np.ndarray, group_count: int
) -> np.ndarray:
    """Assign each query's bounds to groups in round-robin order, and keep each group's minimum.

    Invariant: a pair belongs to exactly one group, so a query's r-th smallest group minimum is at
    least its r-th smallest bound.

    Parameters
    ----------
    query_indices : ndarray of shape (n_pairs,), dtype=uint32
        Each pair's index into `thresholds`.
    bounds : ndarray of shape (n_pairs,), dtype=float32
        Each pair's lower bound.
    thresholds : ndarray of shape (n_queries,), dtype=float32
        Only a bound within its query's threshold advances to the next group.
    group_count : int
        The number of groups for each query.

    Returns
    -------
    ndarray of shape (n_queries, group_count), dtype=float32
        The minima, with inf for an empty group.
    """
    minima = np.full((len(thresholds), group_count), np.inf, dtype=np.float32)
    current_groups = np.zeros(len(thresholds), dtype=np.uint32)
    for pair in range(len(query_indices)):
        i = query_indices[pair]
        minima[i, current_groups[i]] = min(minima[i, current_groups[i]], bounds[pair])
        # Adding the comparison is branch-free, for speed.
        next_group = current_groups[i] + (bounds[pair] <= thresholds[i])
        current_groups[i] = next_group if next_group < group_count else 0
    return minima


@compile_kernel
def _group_by_query(
    query_indices: np.ndarray,
    point_indices: np.ndarray,
    bounds: np.ndarray,
    thresholds: np.ndarray,
    shuffled_indices: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Convert pairs to CSR lists by a counting sort on the query.

    Invariant: a pair is listed if and only if its bound is at most its query's threshold.

    Parameters
    ----------
    query_indices : ndarray of shape (n_pairs,), dtype=uint32
        Each pair's index into `thresholds`.
    point_indices : ndarray of shape (n_pairs,), dtype=uint32
        Each pair's index into `shuffled_indices`.
    bounds : ndarray of shape (n_pairs,), dtype=float32
        Each pair's lower bound.
    thresholds : ndarray of shape (n_queries,), dtype=float32
        The largest bound to keep for each query.
    shuffled_indices : ndarray of shape (point_count,), dtype=int32
        The original index of each shuffled point.

    Returns
    -------
    indptr : ndarray of shape (n_queries + 1,), dtype=int64
        The boundaries of the lists in `indices`.
    indices : ndarray of shape (indptr[-1],), dtype=int32
        The original indices of the listed points.
    """
    kept_pairs = np.empty(len(query_indices) + 1, dtype=np.uint32)
    kept_count = np.uint64(0)
    for pair in range(len(query_indices)):
        # Branch-free for speed: always write, and advance only for a pair that is kept.
        kept_pairs[kept_count] = pair
        kept_count += np.uint64(bounds[pair] <= thresholds[query_indices[pair]])

    # The counts are shifted by 2, so that indptr[i + 1] is the write cursor of query i. It moves
    # from the start of that list to its end, which is its final value.
    indptr = np.zeros(len(thresholds) + 2, dtype=np.int64)
    for pair in kept_pairs[:kept_count]:
        indptr[query_indices[pair] + 2] += 1
    for i in range(len(thresholds)):
        indptr[i + 2] += indptr[i + 1]
    indices = np.empty(kept_count, dtype=np.int32)
    for pair in kept_pairs[:kept_count]:
        indices[indptr[query_indices[pair] + 1]] = shuffled_indices[point_indices[pair]]
        indptr[query_indices[pair] + 1] += 1
    return indptr[:-1], indices
