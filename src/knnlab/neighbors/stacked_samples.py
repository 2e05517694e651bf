"""k-NN regression on many independent training sets at once, for simulations."""

from collections.abc import Sequence

import numpy as np

from knnlab.neighbors.batch_search import NEIGHBORS_PER_BLOCK
from knnlab.neighbors.distances import DISTANCE_METRICS
from knnlab.neighbors.index import NeighborIndex
from knnlab.neighbors.prediction import VoteConfig, predict_rows, validate_ks
from knnlab.neighbors.reranking import CandidateLists, rerank_candidates
from knnlab.neighbors.ties import PointStatistics, PredictionRequests, distribute_tie_weights
from knnlab.neighbors.voting import aggregate_votes
from knnlab.neighbors.weights import WEIGHTS
from knnlab.utils.threads import count_cpus, map_in_threads


def predict_samples(
    X: np.ndarray, y: np.ndarray, X_query: np.ndarray, ks: Sequence[int]
) -> np.ndarray:
    """Predict the same queries from each training set, with uniform weights and Euclidean distance.

    Parameters
    ----------
    X : ndarray of shape (n_sets, train_size, n_features)
        The rows of each training set.
    y : ndarray of shape (n_sets, train_size)
        Their regression targets.
    X_query : ndarray of shape (n_queries, n_features)
        The rows to predict.
    ks : sequence of int
        The numbers of neighbors, in any order.

    Returns
    -------
    ndarray of shape (n_ks, n_sets, n_queries)
        The predictions.

    Raises
    ------
    ParameterError
        If `validate_ks` rejects `ks`.
    """
    train_size = X.shape[1]
    validate_ks(ks, train_size)
    if train_size > 2 * max(ks) + 100:  # A large training set amortizes its own index.
        return _predict_with_indexes(X, y, X_query, ks)
    return _predict_exhaustively(X, y, X_query, ks)


def _predict_with_indexes(
    X: np.ndarray, y: np.ndarray, X_query: np.ndarray, ks: Sequence[int]
) -> np.ndarray:
    """Build and search one `NeighborIndex` for each training set."""
    predictions = []
    for X_train, y_train in zip(X, y, strict=True):
        index = NeighborIndex(X_train, y_train, n_classes=0, metric="euclidean")
        predictions.append(predict_rows(index, X_query, VoteConfig(ks))[0])
    return np.stack(predictions, axis=1)


def _predict_exhaustively(
    X: np.ndarray, y: np.ndarray, X_query: np.ndarray, ks: Sequence[int]
) -> np.ndarray:
    """Stack the training sets, and use all rows of a set as the candidates of its queries."""
    n_sets, train_size, n_features = X.shape
    n_queries = len(X_query)
    points = np.array(X, dtype=np.float64, order="C").reshape(-1, n_features)
    query_points = np.array(X_query, dtype=np.float64, order="C")
    point_statistics = PointStatistics(
        labels=np.zeros(len(points), dtype=np.uint16),
        row_counts=np.ones((1, len(points)), dtype=np.int32),
        target_sums=np.array(y, dtype=np.float64, order="C").reshape(1, -1),
    )
    sorted_ks, k_indices = np.unique(np.array(ks, dtype=np.int64), return_inverse=True)
    request_count = n_sets * n_queries
    out = np.empty((1, len(sorted_ks), request_count, 1))
    block_size = max(1, NEIGHBORS_PER_BLOCK // train_size)

    def predict_block(start: int) -> None:
        requests = np.arange(start, min(start + block_size, request_count))
        set_indices, query_indices = np.divmod(requests, n_queries)
        set_offsets = (set_indices * train_size).astype(np.int32)
        candidates = CandidateLists.from_dense(
            set_offsets[:, None] + np.arange(train_size, dtype=np.int32)
        )
        neighbor_lists = rerank_candidates(
            points, query_points, query_indices, candidates, DISTANCE_METRICS["euclidean"]
        )
        # The lists have an infinite radius, so none is truncated.
        rank_weights, _ = distribute_tie_weights(
            neighbor_lists,
            point_statistics,
            PredictionRequests.from_list_indices(requests - start),
            rank_count=int(sorted_ks[-1]) + 1,
            output_count=1,
        )
        aggregate_votes(
            rank_weights,
            sorted_ks,
            [WEIGHTS["uniform"]],
            n_features,
            prefer_nearest=False,
            out=out,
            out_indices=requests,
        )

    map_in_threads(predict_block, range(0, request_count, block_size), count_cpus())
    predictions = out.reshape(len(sorted_ks), n_sets, n_queries)
    return predictions if list(sorted_ks) == list(ks) else predictions[k_indices]
