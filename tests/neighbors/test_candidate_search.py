"""Candidate generation by brute force, symmetric brute force and k-d tree."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from knnlab.neighbors import batch_search, brute_force
from knnlab.neighbors.brute_force import BruteForceSearcher
from knnlab.neighbors.index import NeighborIndex
from knnlab.neighbors.kd_tree import KDTreeSearcher
from knnlab.neighbors.kneighbors import find_kneighbors
from knnlab.neighbors.prediction import VoteConfig, predict_rows
from knnlab.neighbors.reranking import rerank_candidates

N_POINTS = 2_500
NEIGHBOR_COUNT = 20
POINT_GENERATORS = {
    "normal": lambda rng: rng.normal(size=(N_POINTS, 37)),
    "sorted": lambda rng: np.sort(rng.normal(size=(N_POINTS, 2)), axis=0),
    "lattice": lambda rng: rng.integers(0, 4, (N_POINTS, 9)) / 10,
    "one_hot": lambda rng: np.column_stack(
        [
            np.eye(70)[rng.integers(0, 70, N_POINTS)],
            rng.integers(-1, 2, N_POINTS),
            rng.random(N_POINTS),
        ]
    ),
    "heavy_tails": lambda rng: rng.standard_cauchy((N_POINTS, 3)) ** 3,
    "distant_clusters": lambda rng: (
        rng.normal(size=(N_POINTS, 4)) + 3e3 * rng.integers(0, 2, (N_POINTS, 1))
    ),
    "extreme_outlier": lambda rng: np.vstack([rng.normal(size=(N_POINTS - 1, 2)), [1e22, 0]]),
}
SCIPY_METRIC_BY_POWER = {1: "cityblock", 2: "sqeuclidean"}


def make_brute_force_searcher(points, power=2):
    return BruteForceSearcher(points, np.arange(len(points)), power, np.ptp(points))


@pytest.mark.parametrize("algorithm", ["brute_force", "symmetric", "kd_tree"])
@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("distribution", POINT_GENERATORS)
def test_candidates_complete_within_radius_and_rarely_truncated(distribution, power, algorithm):
    points = POINT_GENERATORS[distribution](np.random.default_rng(0))
    if algorithm == "kd_tree":
        searcher = KDTreeSearcher(points, np.arange(N_POINTS), power)
    else:
        searcher = make_brute_force_searcher(points, power)
    # The search is symmetric only if the queries are the same object as the points.
    query_points = points.copy() if algorithm == "brute_force" else points
    generator = searcher.make_candidate_generator(
        query_points, np.arange(N_POINTS), NEIGHBOR_COUNT, n_threads=2
    )
    query_indices = np.arange(0, N_POINTS, 7)

    indptr, indices, radii = generator.generate_candidates(query_indices)

    rdists = cdist(points[query_indices], points, SCIPY_METRIC_BY_POWER[power])
    is_within_radius = rdists < radii[:, None]
    for mask, candidates in zip(is_within_radius, np.split(indices, indptr[1:-1]), strict=True):
        assert len(set(candidates)) == len(candidates)
        assert set(np.flatnonzero(mask)) <= set(candidates)
    # The k-d tree drops a large tie, and relies on a retry with more neighbors.
    if (distribution, algorithm) != ("lattice", "kd_tree"):
        assert np.mean(is_within_radius.sum(axis=1) >= NEIGHBOR_COUNT) > 0.97


def test_symmetric_search_computes_about_half_of_pairs(monkeypatch):
    n_points = 6_000
    points = np.random.default_rng(0).normal(size=(n_points, 8))
    searcher = make_brute_force_searcher(points)
    compute_tile = searcher.bounds.compute_tile
    tile_sizes = []

    def record_tile_size(queries, block_points):
        tile = compute_tile(queries, block_points)
        tile_sizes.append(tile.size)
        return tile

    monkeypatch.setattr(searcher.bounds, "compute_tile", record_tile_size)
    generator = searcher.make_candidate_generator(
        points, np.arange(n_points), NEIGHBOR_COUNT, n_threads=1
    )
    generator.generate_candidates(np.arange(9))

    assert 0.5 < sum(tile_sizes) / n_points**2 < 0.6


def test_symmetric_search_aborts_if_ties_exceed_pair_limit(monkeypatch):
    monkeypatch.setattr(brute_force, "MAX_SYMMETRIC_PAIRS", 1_000_000)
    untied_points = np.random.default_rng(0).normal(size=(N_POINTS, 8))
    equidistant_points = np.eye(N_POINTS)

    def search_symmetric(points):
        searcher = make_brute_force_searcher(points)
        return searcher._search_symmetric(1_024, NEIGHBOR_COUNT, n_threads=1)

    assert search_symmetric(untied_points) is not None
    assert search_symmetric(equidistant_points) is None


def test_find_kneighbors_breaks_ties_by_index():
    X = np.unique(np.random.default_rng(0).integers(0, 4, (N_POINTS, 7)), axis=0).astype(float)

    indices, _ = find_kneighbors(NeighborIndex.from_points(X, "manhattan"), X[:300], 9)

    expected = np.argsort(cdist(X[:300], X, "cityblock"), kind="stable")[:, :9]
    np.testing.assert_array_equal(indices, expected)


def test_block_pair_limit_holds_when_all_points_tie(monkeypatch):
    max_block_pairs = 60_000
    candidate_counts = []

    def record_candidate_count(points, query_points, query_indices, candidates, metric):
        candidate_counts.append(len(candidates.indices))
        return rerank_candidates(points, query_points, query_indices, candidates, metric)

    monkeypatch.setattr(brute_force, "MAX_BLOCK_PAIRS", max_block_pairs)
    monkeypatch.setattr(batch_search, "rerank_candidates", record_candidate_count)
    y = np.arange(600.0)
    index = NeighborIndex(np.eye(600), y, 0, "euclidean")
    X_query = np.outer(np.linspace(0, 1, 400), np.ones(600))

    y_pred = predict_rows(index, X_query, VoteConfig([3]))

    assert np.allclose(y_pred, y.mean())
    assert max(candidate_counts) <= max_block_pairs
