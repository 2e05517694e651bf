"""The neighbor index: deduplicated training rows, their counts per fold, and cached searchers."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from knnlab.data.duplicates import find_unique_rows
from knnlab.neighbors.brute_force import BruteForceSearcher
from knnlab.neighbors.distances import DISTANCE_METRICS
from knnlab.neighbors.kd_tree import KDTreeSearcher
from knnlab.neighbors.ties import PointStatistics
from knnlab.utils.errors import get_registered

# The largest magnitude of a scaled query coordinate. Its square is far from float32 overflow.
MAX_SCALED_COORDINATE = 2**20
# Beyond this cumulative number of queries, a k-d tree can amortize its construction.
MIN_KD_TREE_QUERIES = 2_000
# For a brute-force search, reading all points costs as much as this many queries.
CALL_OVERHEAD_IN_QUERIES = 50

type Searcher = BruteForceSearcher | KDTreeSearcher


class NeighborIndex:
    """Training rows prepared for neighbor searches.

    Duplicate rows become one point, with a count for each fold. In classification, duplicates with
    different labels remain separate points.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_features)
        Finite feature values.
    y : ndarray of shape (n_rows,)
        Class indices, or regression targets if `n_classes` is 0.
    n_classes : int
        The number of classes, or 0 for regression.
    metric : str
        A key of `DISTANCE_METRICS`.
    train_indices_by_fold : sequence of ndarray, default=None
        The training rows of each fold. By default there is one fold, with all rows.

    Attributes
    ----------
    metric : DistanceMetric
        The metric of that name.
    n_features : int
        The number of columns of `X`.
    points : ndarray of shape (n_points, n_coordinates), dtype=float64
        The distinct rows, preprocessed for the metric.
    point_index_by_row : ndarray of shape (n_rows,)
        Each row's index into `points`.
    point_statistics : PointStatistics
        The label of each point, and its row count and target sum in each fold.

    Raises
    ------
    ParameterError
        If `metric` is unknown.
    """

    def __init__(
        self,
        X: np.ndarray,
        y: np.ndarray,
        n_classes: int,
        metric: str,
        train_indices_by_fold: Sequence[np.ndarray] | None = None,
    ) -> None:
        self.metric = get_registered("metric", metric, DISTANCE_METRICS)
        self.n_classes = n_classes
        self.n_features = X.shape[1]

        labels = y.astype(np.int64) if n_classes else np.zeros(len(X), dtype=np.int64)
        unique_indices, self.point_index_by_row = find_unique_rows(X)
        if len(unique_indices) < len(X):
            # The key includes the label, so duplicates with different labels are not merged.
            keys = self.point_index_by_row * max(n_classes, 1) + labels
            _, unique_indices, self.point_index_by_row = np.unique(
                keys, return_index=True, return_inverse=True
            )
            X = X[unique_indices]
        self.points = self.preprocess_rows(X)
        self._min_coordinate = float(self.points.min())
        self._max_coordinate = float(self.points.max())

        if train_indices_by_fold is None:
            train_indices_by_fold = [np.arange(len(y))]
        self.point_statistics = self._aggregate_rows(
            y, labels[unique_indices], train_indices_by_fold
        )
        # The key is whether the searcher is a k-d tree.
        self._searcher_cache: dict[bool, Searcher] = {}
        self._total_query_count = 0

    @classmethod
    def from_points(cls, X: np.ndarray, metric: str) -> Self:
        """Build an index of the rows of `X` without targets, for searches that take no vote."""
        return cls(X, np.zeros(len(X)), 0, metric)

    @cached_property
    def train_point_indices(self) -> np.ndarray:
        """The indices of the points that are in the training set of at least one fold."""
        return np.flatnonzero(self.point_statistics.row_counts.any(axis=0))

    @cached_property
    def min_train_fraction(self) -> float:
        """The smallest fraction of `train_point_indices` that one fold trains on."""
        point_counts = np.count_nonzero(self.point_statistics.row_counts, axis=1)
        return float(point_counts.min() / len(self.train_point_indices))

    @cached_property
    def rows_by_point(self) -> tuple[np.ndarray, np.ndarray]:
        """The row indices sorted by point, and the offset at which each point's rows start."""
        row_counts = np.bincount(self.point_index_by_row)
        return np.argsort(self.point_index_by_row, kind="stable"), row_counts.cumsum() - row_counts

    def compute_point_statistics(self, y: np.ndarray) -> PointStatistics:
        """Return `point_statistics` with the sums of other regression targets.

        The index must have one fold, with all rows.

        Parameters
        ----------
        y : ndarray of shape (n_rows,)
            The target of each row.

        Returns
        -------
        PointStatistics
        """
        return self.point_statistics._replace(
            target_sums=np.bincount(self.point_index_by_row, y)[None]
        )

    def preprocess_rows(self, X: np.ndarray) -> np.ndarray:
        """Convert the rows of `X` to the metric's points, as a writable C-ordered float64 array."""
        return np.require(self.metric.preprocess_rows(X), np.float64, ["C", "W"])

    def get_searcher(
        self, point_indices: np.ndarray, query_points: np.ndarray, query_count: int
    ) -> Searcher:
        """Return a brute-force or k-d tree searcher, building it if necessary.

        A searcher of all points is cached, unless the queries are so distant that it needs a
        different scale.

        Parameters
        ----------
        point_indices : ndarray of int
            The subset of `points` to search.
        query_points : ndarray of shape (n_queries, n_coordinates)
            The preprocessed queries.
        query_count : int
            The number of queries that this search will request.

        Returns
        -------
        BruteForceSearcher or KDTreeSearcher
        """
        point_range = self._max_coordinate - self._min_coordinate
        coordinate_range = point_range
        if query_points is not self.points:
            max_coordinate = max(query_points.max(), self._max_coordinate)
            min_coordinate = min(query_points.min(), self._min_coordinate)
            joint_range = float(max_coordinate - min_coordinate)
            coordinate_range = max(point_range, joint_range / MAX_SCALED_COORDINATE)
        is_cacheable = len(point_indices) == len(self.points) and coordinate_range == point_range

        self._total_query_count += query_count + CALL_OVERHEAD_IN_QUERIES
        use_kd_tree = _should_use_kd_tree(
            len(point_indices), self.n_features, self._total_query_count
        )
        if is_cacheable and use_kd_tree in self._searcher_cache:
            return self._searcher_cache[use_kd_tree]

        searcher: Searcher
        power = self.metric.power
        if use_kd_tree:
            searcher = KDTreeSearcher(self.points, point_indices, power)
        else:
            searcher = BruteForceSearcher(self.points, point_indices, power, coordinate_range)
        if is_cacheable:
            self._searcher_cache[use_kd_tree] = searcher
        return searcher

    def _aggregate_rows(
        self, y: np.ndarray, point_labels: np.ndarray, train_indices_by_fold: Sequence[np.ndarray]
    ) -> PointStatistics:
        """Count each fold's training rows at each point, and in regression sum their targets."""
        n_folds = len(train_indices_by_fold)
        n_points = len(self.points)
        is_regression = self.n_classes == 0
        row_counts = np.empty((n_folds, n_points), dtype=np.int32)
        target_sums = np.empty((n_folds if is_regression else 0, n_points))
        for fold, train_indices in enumerate(train_indices_by_fold):
            point_indices = self.point_index_by_row[train_indices]
            row_counts[fold] = np.bincount(point_indices, minlength=n_points)
            if is_regression:
                target_sums[fold] = np.bincount(point_indices, y[train_indices], minlength=n_points)
        return PointStatistics(point_labels.astype(np.uint16), row_counts, target_sums)


def _should_use_kd_tree(point_count: int, n_features: int, query_count: int) -> bool:
    return (
        n_features <= 8
        and point_count > 1_000 * 2.5**n_features
        and query_count > MIN_KD_TREE_QUERIES
    )
