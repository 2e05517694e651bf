"""Search for neighbors in blocks of queries, and retry the queries whose lists are truncated."""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from knnlab.neighbors.index import NeighborIndex
from knnlab.neighbors.reranking import (
    CandidateGenerator,
    CandidateLists,
    NeighborLists,
    rerank_candidates,
)
from knnlab.utils.threads import map_in_threads

# The number of neighbors in one block, over all its requests: small enough for the CPU cache.
NEIGHBORS_PER_BLOCK = 60_000
# Below this many coordinate differences, a second thread costs more than it saves.
MIN_THREADED_COST = 20_000_000
# The cost of processing one neighbor of a list, in coordinate differences.
COST_PER_NEIGHBOR = 500
# Each retry multiplies `neighbor_count` by this factor.
RETRY_GROWTH_FACTOR = 4

# (requests, list_indices, neighbor_lists) -> is_truncated. See `Collector.collect`.
type ResultHandler = Callable[[np.ndarray, np.ndarray, NeighborLists], np.ndarray]


class BatchSearcher:
    """Compute neighbor lists block by block, and pass each block to a handler.

    A request is an index into `query_indices`. Several requests can have the same query, such as
    one for each split that predicts it. Within a block they share one neighbor list.

    Parameters
    ----------
    index : NeighborIndex
        The points to search.
    query_points : ndarray of shape (n_queries, n_coordinates)
        The queries, as returned by `index.preprocess_rows`.
    query_indices : ndarray of shape (n_requests,)
        Request i is for the neighbors of ``query_points[query_indices[i]]``.
    result_handler : callable
        Consumes each block, with the signature of `Collector.collect`.
    n_threads : int
        The maximum number of threads.
    """

    def __init__(
        self,
        index: NeighborIndex,
        query_points: np.ndarray,
        query_indices: np.ndarray,
        result_handler: ResultHandler,
        n_threads: int,
    ) -> None:
        self.index = index
        self.query_points = query_points
        self.query_indices = query_indices
        self.result_handler = result_handler
        self.n_threads = n_threads

    def search_until_complete(
        self, requests: np.ndarray, point_indices: np.ndarray, neighbor_count: int
    ) -> None:
        """Repeat `search_once` with a growing `neighbor_count` until no list is truncated."""
        while len(requests):
            requests = self.search_once(requests, point_indices, neighbor_count)
            neighbor_count *= RETRY_GROWTH_FACTOR

    def search_once(
        self, requests: np.ndarray, point_indices: np.ndarray, neighbor_count: int
    ) -> np.ndarray:
        """Pass one neighbor list for each request to the result handler.

        Parameters
        ----------
        requests : ndarray of int
            Indices into `query_indices`. There must be at least one.
        point_indices : ndarray of int
            The subset of `index.points` to search.
        neighbor_count : int
            The approximate length of each list.

        Returns
        -------
        ndarray of int
            The requests that the handler reported as truncated.
        """
        query_indices = self.query_indices[requests]
        n_threads = self._choose_thread_count(len(requests), len(point_indices), neighbor_count)
        generator = self._make_candidate_generator(
            query_indices, point_indices, neighbor_count, n_threads
        )

        # Sorting makes the requests for one query adjacent, so that they share its list.
        sort_keys = query_indices if generator.sort_keys is None else generator.sort_keys
        sort_keys = sort_keys.astype(np.min_scalar_type(sort_keys.max()))  # Faster to sort.
        requests = requests[np.argsort(sort_keys, kind="stable")]

        max_block_size = max(1, NEIGHBORS_PER_BLOCK // min(neighbor_count, len(point_indices)))
        if len(self.query_points) > generator.max_query_count:
            requests_per_query = max(1, len(requests) // len(self.query_points))
            max_block_size = min(max_block_size, generator.max_query_count * requests_per_query)
        blocks = _split_into_blocks(requests, max_block_size, n_threads)
        truncated_requests = map_in_threads(
            lambda block: self._search_block(block, generator), blocks, n_threads
        )
        return np.concatenate(truncated_requests)

    def _choose_thread_count(
        self, request_count: int, point_count: int, neighbor_count: int
    ) -> int:
        distance_cost = point_count * self.index.points.shape[1]
        total_cost = request_count * (distance_cost + COST_PER_NEIGHBOR * neighbor_count)
        return self.n_threads if total_cost > MIN_THREADED_COST else 1

    def _make_candidate_generator(
        self,
        query_indices: np.ndarray,
        point_indices: np.ndarray,
        neighbor_count: int,
        n_threads: int,
    ) -> CandidateGenerator:
        def list_all_points(block_query_indices: np.ndarray) -> CandidateLists:
            return CandidateLists.from_dense(np.tile(point_indices, (len(block_query_indices), 1)))

        if len(point_indices) <= 1.25 * neighbor_count:  # A searcher would exclude few points.
            return CandidateGenerator(list_all_points)
        searcher = self.index.get_searcher(point_indices, self.query_points, len(query_indices))
        return searcher.make_candidate_generator(
            self.query_points, query_indices, neighbor_count, n_threads
        )

    def _search_block(self, requests: np.ndarray, generator: CandidateGenerator) -> np.ndarray:
        """Serve `requests`, which are grouped by query, and return the truncated ones."""
        query_indices = self.query_indices[requests]
        is_new_query = np.concatenate([[True], query_indices[1:] != query_indices[:-1]])
        unique_query_indices = query_indices[is_new_query]
        list_indices = is_new_query.cumsum() - 1

        candidates = generator.generate_candidates(unique_query_indices)
        neighbor_lists = rerank_candidates(
            self.index.points,
            self.query_points,
            unique_query_indices,
            candidates,
            self.index.metric,
        )
        is_truncated = self.result_handler(requests, list_indices, neighbor_lists)
        return requests[is_truncated]


def _split_into_blocks(
    requests: np.ndarray, max_block_size: int, n_threads: int
) -> list[np.ndarray]:
    """Split `requests` evenly, aiming at the same number of blocks for each thread."""
    blocks_per_thread = math.ceil(len(requests) / (max_block_size * n_threads))
    block_size = math.ceil(len(requests) / (blocks_per_thread * n_threads))
    return [requests[start : start + block_size] for start in range(0, len(requests), block_size)]


class Collector(Protocol):
    """A consumer of neighbor lists.

    Attributes
    ----------
    neighbor_count : int
        The number of neighbors that it needs for each query, in the absence of ties.
    """

    neighbor_count: int

    def collect(
        self, requests: np.ndarray, list_indices: np.ndarray, neighbor_lists: NeighborLists, /
    ) -> np.ndarray:
        """Store the results of one block of requests.

        Threads call this concurrently, with disjoint requests. A request is passed again if any
        collector of the search reports it as truncated, so storing a result must be idempotent.

        Parameters
        ----------
        requests : ndarray of shape (n_block_requests,)
            The indices of the requests.
        list_indices : ndarray of shape (n_block_requests,)
            The index of each request's list in `neighbor_lists`.
        neighbor_lists : NeighborLists
            One list for each distinct query of the block.

        Returns
        -------
        is_truncated : ndarray of shape (n_block_requests,), dtype=bool
            True where the list ends before the last neighbor that is needed, or inside a tie.
        """
        ...


def run_collectors(
    index: NeighborIndex, X: np.ndarray, collectors: Sequence[Collector], n_threads: int
) -> None:
    """Search once for the neighbors of the rows of `X`, and pass the lists to every collector.

    Parameters
    ----------
    index : NeighborIndex
        The training rows.
    X : ndarray of shape (n_queries, n_features)
        The query rows. Request i is for row i.
    collectors : sequence of Collector
        They hold the results afterward.
    n_threads : int
        The maximum number of threads.
    """

    def collect_all(
        requests: np.ndarray, list_indices: np.ndarray, neighbor_lists: NeighborLists
    ) -> np.ndarray:
        truncation_masks = [
            collector.collect(requests, list_indices, neighbor_lists) for collector in collectors
        ]
        return np.logical_or.reduce(truncation_masks)

    requests = np.arange(len(X))
    neighbor_count = max(collector.neighbor_count for collector in collectors)
    searcher = BatchSearcher(index, index.preprocess_rows(X), requests, collect_all, n_threads)
    searcher.search_until_complete(requests, index.train_point_indices, neighbor_count)
