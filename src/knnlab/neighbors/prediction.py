"""Predict for every k, weighting and fold from one neighbor search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from knnlab.data.duplicates import find_first_occurrences
from knnlab.neighbors.batch_search import RETRY_GROWTH_FACTOR, BatchSearcher
from knnlab.neighbors.index import NeighborIndex
from knnlab.neighbors.reranking import NeighborLists
from knnlab.neighbors.ties import PointStatistics, PredictionRequests, distribute_tie_weights
from knnlab.neighbors.voting import aggregate_votes
from knnlab.neighbors.weights import VOTE_TIES, Weights, resolve_weighting
from knnlab.utils.errors import MAX_K, MAX_PREDICTIONS, ParameterError, check_limit, get_registered

# If more folds than this need a retry, one longer shared list is faster than a search per fold.
MAX_SEPARATELY_RETRIED_FOLDS = 20


@dataclass(frozen=True)
class VoteConfig:
    """The votes to take on each neighbor list: one for each k and weighting.

    Attributes
    ----------
    ks : sequence of int
        The numbers of neighbors, in any order.
    weights : sequence of str or callable, default=("uniform",)
        The weightings. See `resolve_weighting`.
    vote_ties : {"nearest", "smallest"}, default="nearest"
        Whether a tied vote goes to the class with the nearest row, or with the smallest index.
    return_probabilities : bool, default=False
        Whether to return vote fractions in place of class indices. Regression ignores it.
    """

    ks: Sequence[int]
    weights: Sequence[Weights] = ("uniform",)
    vote_ties: str = "nearest"
    return_probabilities: bool = False


def validate_ks(ks: Sequence[int], train_size: int) -> None:
    """Check that every k is a valid number of neighbors.

    Parameters
    ----------
    ks : sequence of int
        The values to check. There must be at least one.
    train_size : int
        The number of rows in the smallest training set.

    Raises
    ------
    ParameterError
        If a k is not an integer, is less than 1, or exceeds `train_size` or `MAX_K`.
    """
    for k in ks:
        if isinstance(k, bool) or not isinstance(k, int | np.integer) or k < 1:
            raise ParameterError("k", f"must be an integer of at least 1, got {k!r}.")
    max_k = max(ks)
    if max_k > train_size:
        raise ParameterError(
            "k",
            f"must be at most {train_size}, the number of rows in the smallest training set, "
            f"got {max_k}.",
        )
    if max_k > MAX_K:
        raise ParameterError(
            "k", f"must be at most the limit of {MAX_K}, got {max_k}. Choose a smaller value."
        )


def predict_rows(
    index: NeighborIndex, X: np.ndarray, vote_config: VoteConfig, n_threads: int = 1
) -> np.ndarray:
    """Predict new rows from the training set of each fold of `index`.

    Parameters
    ----------
    index : NeighborIndex
        The training rows.
    X : ndarray of shape (n_rows, n_features)
        The rows to predict.
    vote_config : VoteConfig
        The values of k and the weightings.
    n_threads : int, default=1
        The maximum number of threads.

    Returns
    -------
    ndarray of shape (n_weightings, n_ks, n_folds * n_rows)
        Class indices or regression values, fold by fold. Probabilities have an additional last axis
        of length `n_classes`.
    """
    n_folds = len(index.point_statistics.row_counts)
    fold_indices, row_indices = np.divmod(np.arange(n_folds * len(X)), len(X))
    # Duplicate rows share the neighbor list of their first occurrence.
    list_indices = find_first_occurrences(X)[row_indices]
    queries = PredictionRequests.from_list_indices(list_indices)._replace(fold_indices=fold_indices)
    collector = VoteCollector(index, queries, vote_config)
    _search_folds(collector, index.preprocess_rows(X), n_threads)
    return collector.get_result()


def predict_splits(
    index: NeighborIndex,
    test_indices_by_fold: Sequence[np.ndarray],
    vote_config: VoteConfig,
    n_threads: int = 1,
    self_targets: np.ndarray | None = None,
) -> np.ndarray:
    """Predict the test rows of each fold of `index` from that fold's training set.

    Parameters
    ----------
    index : NeighborIndex
        All rows, with the training set of each fold.
    test_indices_by_fold : sequence of ndarray
        For each fold, the indices of the rows of `index` to predict.
    vote_config : VoteConfig
        The values of k and the weightings.
    n_threads : int, default=1
        The maximum number of threads.
    self_targets : ndarray of shape (n_rows,), default=None
        The targets of all rows, for leave-one-out prediction. If given, each test row must also be
        in its fold's training set, and is excluded from its own vote.

    Returns
    -------
    ndarray of shape (n_weightings, n_ks, n_test_rows)
        Class indices or regression values, fold by fold. Probabilities have an additional last axis
        of length `n_classes`.
    """
    row_indices = np.concatenate(test_indices_by_fold)
    test_sizes = [len(test_indices) for test_indices in test_indices_by_fold]
    fold_indices = np.repeat(np.arange(len(test_sizes)), test_sizes)
    point_indices = index.point_index_by_row[row_indices]
    queries = PredictionRequests.from_list_indices(point_indices)._replace(
        fold_indices=fold_indices
    )
    if self_targets is not None:
        queries = queries._replace(
            self_indices=point_indices, self_targets=self_targets[row_indices].astype(np.float64)
        )
    collector = VoteCollector(index, queries, vote_config)
    _search_folds(collector, index.points, n_threads)
    return collector.get_result()


class VoteCollector:
    """Take the votes on neighbor lists as a search produces them.

    Parameters
    ----------
    index : NeighborIndex
        The training rows.
    queries : PredictionRequests
        The predictions to make. Request i of the search is prediction i.
    vote_config : VoteConfig
        The values of k and the weightings.
    point_statistics : PointStatistics, default=None
        The targets to vote with, if they are not those of `index`.

    Raises
    ------
    ParameterError
        If `vote_config` has an unknown name in `weights` or `vote_ties`.
    InputError
        If the result would have more than `MAX_PREDICTIONS` elements.
    """

    def __init__(
        self,
        index: NeighborIndex,
        queries: PredictionRequests,
        vote_config: VoteConfig,
        point_statistics: PointStatistics | None = None,
    ) -> None:
        self.index = index
        self.queries = queries
        self.vote_config = vote_config
        self.point_statistics = (
            index.point_statistics if point_statistics is None else point_statistics
        )
        self._weightings = [resolve_weighting(weights) for weights in vote_config.weights]
        get_registered("vote_ties", vote_config.vote_ties, dict.fromkeys(VOTE_TIES))  # Validation.
        self._sorted_ks = np.array(sorted(set(vote_config.ks)), dtype=np.int64)
        # Neighbor k + 1 sets a kernel's bandwidth.
        self.neighbor_count = int(self._sorted_ks[-1]) + 1
        self._output_count = max(index.n_classes, 1)
        self._predictions = self._allocate_predictions()

    def get_result(self) -> np.ndarray:
        """Return the predictions, once the search is complete.

        Returns
        -------
        ndarray of shape (n_weightings, n_ks, n_predictions)
            Class indices or regression values, in the order of `vote_config.ks`. Probabilities have
            an additional last axis of length `n_classes`.
        """
        predictions = self._predictions if self.index.n_classes else self._predictions[..., 0]
        ks = self.vote_config.ks
        if list(self._sorted_ks) == list(ks):
            return predictions
        return predictions[:, np.searchsorted(self._sorted_ks, ks)]

    def collect(
        self, requests: np.ndarray, list_indices: np.ndarray, neighbor_lists: NeighborLists
    ) -> np.ndarray:
        """Predict the `requests` whose lists are complete. See `Collector.collect`."""
        block_queries = PredictionRequests(
            list_indices,
            self.queries.fold_indices[requests],
            self.queries.self_indices[requests],
            self.queries.self_targets[requests],
        )
        rank_weights, is_truncated = distribute_tie_weights(
            neighbor_lists,
            self.point_statistics,
            block_queries,
            self.neighbor_count,
            self._output_count,
        )
        if not is_truncated.all():
            aggregate_votes(
                rank_weights,
                self._sorted_ks,
                self._weightings,
                self.index.n_features,
                prefer_nearest=self.vote_config.vote_ties == "nearest",
                out=self._predictions,
                out_indices=requests[~is_truncated],
            )
        return is_truncated

    def _allocate_predictions(self) -> np.ndarray:
        """Allocate the `out` array of `aggregate_votes`."""
        prediction_count = len(self.queries.fold_indices)
        shape = [len(self._weightings), len(self._sorted_ks), prediction_count]
        stores_means = self.vote_config.return_probabilities or self.index.n_classes == 0
        if stores_means:
            shape.append(self._output_count)
        hint = "Search fewer hyperparameter values, or use fewer rows."
        check_limit("Predictions at once", math.prod(shape), MAX_PREDICTIONS, hint)
        return np.empty(shape, dtype=np.float64 if stores_means else np.int16)


def _search_folds(collector: VoteCollector, query_points: np.ndarray, n_threads: int) -> None:
    """Search until `collector` has every prediction: for all folds together, then fold by fold.

    `collector.queries.list_indices` are indices into `query_points`.
    """
    index = collector.index
    queries = collector.queries
    row_counts = index.point_statistics.row_counts
    fold_indices = queries.fold_indices
    excluded_count = 1 if queries.self_indices[0] >= 0 else 0
    searcher = BatchSearcher(
        index, query_points, queries.list_indices, collector.collect, n_threads
    )
    pending_requests = np.arange(len(fold_indices))

    train_fraction = index.min_train_fraction
    if train_fraction * len(row_counts) > 0.9:
        # One list serves every fold, if it is still long enough without the fold's held-out points.
        margin = 4 * (collector.neighbor_count * (1 - train_fraction)) ** 0.5
        shared_count = int((collector.neighbor_count + margin) / train_fraction) + excluded_count
        point_indices = index.train_point_indices
        pending_requests = searcher.search_once(pending_requests, point_indices, shared_count)
        if _should_retry_shared_search(pending_requests, fold_indices):
            pending_requests = searcher.search_once(
                pending_requests, point_indices, RETRY_GROWTH_FACTOR * shared_count
            )

    pending_folds = fold_indices[pending_requests]
    for fold in np.flatnonzero(np.bincount(pending_folds)):
        searcher.search_until_complete(
            pending_requests[pending_folds == fold],
            np.flatnonzero(row_counts[fold]),
            collector.neighbor_count + excluded_count,
        )


def _should_retry_shared_search(pending_requests: np.ndarray, fold_indices: np.ndarray) -> bool:
    """Return whether the pending requests are few, or are spread over many folds."""
    if len(pending_requests) == 0:
        return False
    if RETRY_GROWTH_FACTOR * len(pending_requests) < len(fold_indices):
        return True
    return len(np.unique(fold_indices[pending_requests])) > MAX_SEPARATELY_RETRIED_FOLDS
