"""Generate candidates from a k-d tree, for many points in few dimensions.

scikit-learn builds the tree. Its own search maintains a heap of the nearest points, which takes
several times as long as collecting the points within a radius estimated from the previous query.

In this module, every radius is a reduced distance.
"""

import numpy as np

from knnlab.neighbors.reranking import CandidateGenerator, CandidateLists
from knnlab.utils.jit import compile_kernel

# A leaf holds between LEAF_SIZE and 2 * LEAF_SIZE points.
LEAF_SIZE = 16
# A query's initial radius is the previous query's final radius times this factor.
RADIUS_GROWTH_FACTOR = 1.4


class KDTreeSearcher:
    """Search in a complete binary tree, in which node i has the children 2i + 1 and 2i + 2.

    Parameters
    ----------
    points : ndarray of shape (n_points, n_coordinates), dtype=float64
        All points of the index.
    point_indices : ndarray of shape (point_count,)
        The subset of `points` to search.
    power : {1, 2}
        The exponent of the reduced distance.

    Attributes
    ----------
    sorted_indices : ndarray of shape (point_count,), dtype=int32
        `point_indices`, ordered so that each node's points are contiguous.
    sorted_points : ndarray of shape (point_count, n_coordinates), dtype=float64
        The points in that order.
    node_bounds : ndarray of shape (n_nodes, 2, n_coordinates), dtype=float64
        The lower and upper corner of each node's bounding box.
    node_ranges : ndarray of shape (n_nodes, 2), dtype=uint64
        The start and stop of each node's points in `sorted_points`.
    """

    def __init__(self, points: np.ndarray, point_indices: np.ndarray, power: int) -> None:
        from sklearn.neighbors import KDTree  # Slow to import, and small datasets never need it.

        _, order, nodes, node_bounds = KDTree(points[point_indices], LEAF_SIZE).get_arrays()
        self.power = power
        self.sorted_indices = point_indices[order].astype(np.int32)
        self.sorted_points = points[self.sorted_indices]
        self.node_bounds = np.array(node_bounds.swapaxes(0, 1), order="C")
        self.node_ranges = np.column_stack([nodes["idx_start"], nodes["idx_end"]]).astype(np.uint64)

    def make_candidate_generator(
        self,
        query_points: np.ndarray,
        query_indices: np.ndarray,
        neighbor_count: int,
        n_threads: int,
    ) -> CandidateGenerator:
        """Prepare a search for about `neighbor_count` candidates per query.

        Parameters
        ----------
        query_points : ndarray of shape (n_queries, n_coordinates), dtype=float64
            The preprocessed queries.
        query_indices : ndarray of int
            The queries that will be requested, possibly with repeats.
        neighbor_count : int
            The approximate length of each list.
        n_threads : int
            Unused. The signature is that of `BruteForceSearcher.make_candidate_generator`.

        Returns
        -------
        CandidateGenerator
        """

        def generate_candidates(block_query_indices: np.ndarray) -> CandidateLists:
            indptr, indices, radii = _query_tree(
                self.sorted_points,
                self.node_bounds,
                self.node_ranges,
                self.power,
                query_points[block_query_indices],
                neighbor_count,
            )
            return CandidateLists(indptr, self.sorted_indices[indices], radii * (1 - 1e-12))

        # In leaf order, consecutive queries visit the same nodes, which stay in the CPU cache.
        leaves = _find_leaves(self.node_bounds, self.power, query_points[query_indices])
        sort_keys = leaves * len(query_points) + query_indices
        return CandidateGenerator(generate_candidates, sort_keys=sort_keys)


@compile_kernel
def _compute_min_rdist(
    node_bounds: np.ndarray, node: int, power: int, queries: np.ndarray, query: int
) -> float:
    """Compute the reduced distance from ``queries[query]`` to the bounding box of `node`.

    Invariant: the result is a lower bound for every point of the node, and is 0 inside the box.

    Parameters
    ----------
    node_bounds : ndarray of shape (n_nodes, 2, n_coordinates), dtype=float64
        The lower and upper corner of each box.
    node, power : int
    queries : ndarray of shape (n_queries, n_coordinates), dtype=float64
    query : int
    """
    rdist = 0.0
    for j in range(queries.shape[1]):
        difference = max(
            node_bounds[node, 0, j] - queries[query, j],
            queries[query, j] - node_bounds[node, 1, j],
            0.0,
        )
        rdist += difference * difference if power == 2 else difference
    return rdist


@compile_kernel
def _select_nearer_child(
    node_bounds: np.ndarray, node: int, power: int, queries: np.ndarray, query: int
) -> int:
    """Return the child of `node` whose box is nearer to the query, or the left one in a tie.

    The parameters are those of `_compute_min_rdist`. `node` must not be a leaf.
    """
    left_rdist = _compute_min_rdist(node_bounds, 2 * node + 1, power, queries, query)
    right_rdist = _compute_min_rdist(node_bounds, 2 * node + 2, power, queries, query)
    return 2 * node + 1 + (right_rdist < left_rdist)  # Branch-free for speed.


@compile_kernel
def _find_leaves(node_bounds: np.ndarray, power: int, queries: np.ndarray) -> np.ndarray:
    """Descend from the root to the nearer child, for each query.

    Invariant: each result is a leaf, that is, at least ``n_nodes // 2``.

    Parameters
    ----------
    node_bounds : ndarray of shape (n_nodes, 2, n_coordinates), dtype=float64
        The lower and upper corner of each box.
    power : int
    queries : ndarray of shape (n_queries, n_coordinates), dtype=float64

    Returns
    -------
    ndarray of shape (n_queries,), dtype=int64
        The node at which each descent ends.
    """
    leaves = np.zeros(len(queries), dtype=np.int64)
    for query in range(len(queries)):
        while leaves[query] < len(node_bounds) // 2:
            leaves[query] = _select_nearer_child(node_bounds, leaves[query], power, queries, query)
    return leaves


@compile_kernel
def _query_tree(
    points: np.ndarray,
    node_bounds: np.ndarray,
    node_ranges: np.ndarray,
    power: int,
    queries: np.ndarray,
    neighbor_count: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Collect about `neighbor_count` nearest points for each query, by depth-first search.

    Invariant: list i holds exactly the points whose reduced distance is below ``radii[i]``. It is
    shorter than `neighbor_count` if `_shrink_radius` had to drop a large tie.

    Parameters
    ----------
    points : ndarray of shape (point_count, n_coordinates), dtype=float64
        The points, ordered so that each node's are contiguous.
    node_bounds : ndarray of shape (n_nodes, 2, n_coordinates), dtype=float64
        The lower and upper corner of each box.
    node_ranges : ndarray of shape (n_nodes, 2), dtype=uint64
        The start and stop of each node's points.
    power : int
    queries : ndarray of shape (n_queries, n_coordinates), dtype=float64
    neighbor_count : int

    Returns
    -------
    indptr : ndarray of shape (n_queries + 1,), dtype=int64
        The boundaries of the lists in `indices`.
    indices : ndarray of shape (indptr[-1],), dtype=uint32
        Indices into `points`, unsorted within a list.
    radii : ndarray of shape (n_queries,), dtype=float64
        The reduced distance below which each list is complete.
    """
    capacity = 3 * neighbor_count + 2 * LEAF_SIZE + 2
    indices = np.empty(capacity * len(queries), dtype=np.uint32)
    rdists = np.empty(capacity)
    indptr = np.zeros(len(queries) + 1, dtype=np.int64)
    radii = np.empty(len(queries))
    stack = np.empty(64, dtype=np.int64)
    radius = np.inf
    for query in range(len(queries)):
        candidates = indices[indptr[query] :]
        # If the estimated radius contains too few points, search again without a bound.
        for initial_radius in (RADIUS_GROWTH_FACTOR * radius, np.inf):
            radius = initial_radius
            count = 0
            stack[0] = 0
            stack_size = 1
            while stack_size:
                stack_size -= 1
                node = stack[stack_size]
                if _compute_min_rdist(node_bounds, node, power, queries, query) >= radius:
                    continue
                if node < len(node_bounds) // 2:  # An internal node.
                    nearer_child = _select_nearer_child(node_bounds, node, power, queries, query)
                    stack[stack_size] = 4 * node + 3 - nearer_child  # The farther child.
                    stack[stack_size + 1] = nearer_child
                    stack_size += 2
                    continue
                for point in range(node_ranges[node, 0], node_ranges[node, 1]):
                    rdist = 0.0
                    for j in range(points.shape[1]):
                        difference = points[point, j] - queries[query, j]
                        rdist += difference * difference if power == 2 else abs(difference)
                    # Branch-free for speed: always write, and advance only within the radius.
                    rdists[np.uint64(count)] = rdist
                    candidates[np.uint64(count)] = point
                    count += rdist < radius
                    if count == capacity:
                        radius, count = _shrink_radius(
                            rdists, candidates, count, neighbor_count, radius
                        )
            if count >= neighbor_count:
                radius, count = _shrink_radius(rdists, candidates, count, neighbor_count, radius)
                break
        indptr[query + 1] = indptr[query] + count
        radii[query] = radius
    return indptr, indices[: indptr[-1]], radii


@compile_kernel
def _shrink_radius(
    rdists: np.ndarray, candidates: np.ndarray, count: int, neighbor_count: int, radius: float
) -> tuple[float, int]:
    """Lower `radius` by bisection, until it contains little more than `neighbor_count` candidates.

    Invariant: the candidates that remain are exactly those below the new radius, and they fill less
    than half of the capacity. A tie that would fill more is dropped entirely.

    Parameters
    ----------
    rdists : ndarray of shape (capacity,), dtype=float64
        The reduced distances of the candidates. It is compacted in place.
    candidates : ndarray of shape (at least capacity,), dtype=uint32
        Their point indices, compacted likewise.
    count : int
        The number of valid entries in both arrays.
    neighbor_count : int
        The number of candidates to aim for.
    radius : float
        The current radius, which exceeds every valid entry of `rdists`.

    Returns
    -------
    radius : float
    count : int
    """
    max_rdist = 0.0
    for i in range(count):
        max_rdist = max(max_rdist, rdists[i])

    low = 0.0
    high = min(radius, max_rdist * (1 + 1e-6) + 1e-300)
    count_below_high = count
    while count_below_high > 1.1 * neighbor_count and high - low > 1e-6 * high + 1e-300:
        middle = (low + high) / 2
        count_below_middle = 0
        for i in range(count):
            count_below_middle += rdists[i] < middle  # Branch-free for speed.
        if count_below_middle >= neighbor_count:
            high = middle
            count_below_high = count_below_middle
        else:
            low = middle
    radius = high if 2 * count_below_high < len(rdists) else low

    kept_count = np.uint64(0)
    for i in range(count):
        # Branch-free for speed: always write, and advance only within the radius.
        rdist = rdists[i]
        rdists[kept_count] = rdist
        candidates[kept_count] = candidates[i]
        kept_count += np.uint64(rdist < radius)
    return radius, int(kept_count)
