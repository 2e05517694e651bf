"""Assign training rows to neighbor ranks, skipping held-out rows and dividing tied ranks."""

from typing import NamedTuple

import numpy as np

from knnlab.neighbors.distances import TIE_TOLERANCE
from knnlab.neighbors.reranking import NeighborLists
from knnlab.utils.jit import compile_kernel


class PointStatistics(NamedTuple):
    """The training rows aggregated by point. Duplicate rows are one point with a count.

    Attributes
    ----------
    labels : ndarray of shape (n_points,), dtype=uint16
        The class index of each point, or zeros in regression.
    row_counts : ndarray of shape (n_folds, n_points), dtype=int32
        The number of each fold's training rows at each point.
    target_sums : ndarray of shape (n_folds, n_points), dtype=float64
        The sum of those rows' targets. In classification its shape is (0, n_points).
    """

    labels: np.ndarray
    row_counts: np.ndarray
    target_sums: np.ndarray


class PredictionRequests(NamedTuple):
    """The neighbor list, the fold and the excluded row of each prediction.

    Attributes
    ----------
    list_indices : ndarray of shape (n_predictions,), dtype=int64
        The index of the neighbor list to vote on.
    fold_indices : ndarray of shape (n_predictions,), dtype=int64
        The fold whose training rows vote.
    self_indices : ndarray of shape (n_predictions,), dtype=int64
        The point from which to exclude one row, the query itself, or -1 to exclude none.
    self_targets : ndarray of shape (n_predictions,), dtype=float64
        The target of the excluded row.
    """

    list_indices: np.ndarray
    fold_indices: np.ndarray
    self_indices: np.ndarray
    self_targets: np.ndarray

    @classmethod
    def from_list_indices(cls, list_indices: np.ndarray) -> PredictionRequests:
        """Create one prediction for each of `list_indices`, in fold 0 and excluding no row."""
        prediction_count = len(list_indices)
        return cls(
            list_indices,
            fold_indices=np.zeros(prediction_count, dtype=np.int64),
            self_indices=np.full(prediction_count, -1),
            self_targets=np.zeros(prediction_count),
        )


class RankWeights(NamedTuple):
    """The distance of each neighbor rank, and how its vote is divided among labels.

    Rank r of prediction i has the entries from ``entry_starts[i, r]`` up to but excluding
    ``entry_stops[i, r]``, one for each label among its rows. Tied ranks have the same entries.

    Attributes
    ----------
    distances : ndarray of shape (n_predictions, rank_count), dtype=float64
        The distance of each rank. Tied ranks all have the smallest distance of their tie.
    entry_starts, entry_stops : ndarray of shape (n_predictions, rank_count), dtype=uint16
        Each rank's range of columns in the next two arrays.
    entry_labels : ndarray of shape (n_predictions, rank_count + output_count), dtype=uint16
        The class index of each entry, or 0 in regression.
    entry_values : ndarray of shape (n_predictions, rank_count + output_count), dtype=float64
        The fraction of the tie's rows that have that label. In regression a rank has one entry,
        whose value is the mean target of the tie's rows.
    """

    distances: np.ndarray
    entry_starts: np.ndarray
    entry_stops: np.ndarray
    entry_labels: np.ndarray
    entry_values: np.ndarray


def distribute_tie_weights(
    neighbor_lists: NeighborLists,
    point_statistics: PointStatistics,
    queries: PredictionRequests,
    rank_count: int,
    output_count: int,
) -> tuple[RankWeights, np.ndarray]:
    """Compute the first `rank_count` ranks of each prediction from its neighbor list.

    Parameters
    ----------
    neighbor_lists : NeighborLists
        The lists to which `queries.list_indices` refer.
    point_statistics : PointStatistics
        The labels, row counts and target sums of the points.
    queries : PredictionRequests
        The predictions to make.
    rank_count : int
        The largest k plus 1.
    output_count : int
        The number of classes, or 1 in regression.

    Returns
    -------
    rank_weights : RankWeights
        One row for each prediction that is not truncated, in order.
    is_truncated : ndarray of shape (n_predictions,), dtype=bool
        True where the list may lack a row of the first `rank_count` ranks, or a row tied with one.
    """
    prediction_count = len(queries.fold_indices)
    rank_shape = (prediction_count, rank_count)
    entry_shape = (prediction_count, rank_count + output_count)
    rank_weights = RankWeights(
        distances=np.empty(rank_shape),
        entry_starts=np.empty(rank_shape, dtype=np.uint16),
        entry_stops=np.empty(rank_shape, dtype=np.uint16),
        entry_labels=np.empty(entry_shape, dtype=np.uint16),
        entry_values=np.empty(entry_shape),
    )
    is_truncated = np.zeros(prediction_count, dtype=bool)
    _fill_rank_weights(
        *neighbor_lists, *point_statistics, *queries, *rank_weights, is_truncated, TIE_TOLERANCE
    )
    complete_count = prediction_count - np.count_nonzero(is_truncated)
    return RankWeights._make(array[:complete_count] for array in rank_weights), is_truncated


@compile_kernel
def _fill_rank_weights(
    indptr: np.ndarray,
    indices: np.ndarray,
    distances: np.ndarray,
    radii: np.ndarray,
    labels: np.ndarray,
    row_counts: np.ndarray,
    target_sums: np.ndarray,
    list_indices: np.ndarray,
    fold_indices: np.ndarray,
    self_indices: np.ndarray,
    self_targets: np.ndarray,
    rank_distances: np.ndarray,
    entry_starts: np.ndarray,
    entry_stops: np.ndarray,
    entry_labels: np.ndarray,
    entry_values: np.ndarray,
    is_truncated: np.ndarray,
    tolerance: float,
) -> None:
    """Fill the arrays of a `RankWeights`, and flag the predictions whose list is truncated.

    A tie is the nearest remaining row together with all rows within the relative `tolerance` of it.

    Invariant: a tie of m rows takes up to m consecutive ranks, and its entries average over all m
    rows, including any beyond the last rank. So the order of tied rows affects only rounding.
    Truncated predictions take no output row.

    The array parameters are the fields of `NeighborLists`, `PointStatistics`, `PredictionRequests`
    and `RankWeights`, in that order.

    Parameters
    ----------
    indptr : ndarray of shape (n_lists + 1,), dtype=int64
        The boundaries of the neighbor lists.
    indices : ndarray of shape (n_neighbors,), dtype=int32
        The points of the lists, nearest first.
    distances : ndarray of shape (n_neighbors,), dtype=float64
        Their distances.
    radii : ndarray of shape (n_lists,), dtype=float64
        The distance below which each list is complete.
    labels : ndarray of shape (n_points,), dtype=uint16
        Each point's class index.
    row_counts : ndarray of shape (n_folds, n_points), dtype=int32
        Each point's number of training rows.
    target_sums : ndarray of shape (n_folds or 0, n_points), dtype=float64
        The sum of their targets. It is empty in classification.
    list_indices, fold_indices, self_indices : ndarray of shape (n_predictions,), dtype=int64
        Each prediction's list, its fold, and the point of its excluded row or -1.
    self_targets : ndarray of shape (n_predictions,), dtype=float64
        The target of the excluded row.
    rank_distances : ndarray of shape (n_predictions, rank_count), dtype=float64
        Output: the distance of each rank.
    entry_starts, entry_stops : ndarray of shape (n_predictions, rank_count), dtype=uint16
        Output: each rank's range of entries.
    entry_labels : ndarray of shape (n_predictions, rank_count + output_count), dtype=uint16
        Output: each entry's class index.
    entry_values : ndarray of shape (n_predictions, rank_count + output_count), dtype=float64
        Output: each entry's fraction of the tie's rows, or their mean target.
    is_truncated : ndarray of shape (n_predictions,), dtype=bool
        Output: whether the list has too few rows, or its last tie extends to its radius.
    tolerance : float
    """
    # With unsigned indices, numba omits its check for a negative index at every access.
    unsigned_zero = np.uint64(0)
    unsigned_one = np.uint64(1)
    rank_count = np.uint64(rank_distances.shape[1])
    is_regression = len(target_sums) > 0
    max_list_length = 0
    for list_index in range(len(radii)):
        max_list_length = max(max_list_length, indptr[list_index + 1] - indptr[list_index])
    # The offsets in `indices`, and the row counts, of one prediction's training points.
    train_offsets = np.empty(max_list_length + 1, dtype=np.uint32)
    train_row_counts = np.empty(max_list_length + 1, dtype=np.int64)

    out_row = unsigned_zero
    for prediction in range(len(fold_indices)):
        fold = np.uint64(fold_indices[prediction])
        self_index = self_indices[prediction]
        train_count = unsigned_zero
        list_index = list_indices[prediction]
        # Filter out the held-out points. This is branch-free for speed: the comparison subtracts
        # the excluded row, and `train_count` advances only if the point has rows left.
        for offset in range(indptr[list_index], indptr[list_index + 1]):
            point = np.uint32(indices[np.uint64(offset)])
            row_count = row_counts[fold, point] - (point == self_index)
            train_offsets[train_count] = offset
            train_row_counts[train_count] = row_count
            train_count += np.uint64(train_row_counts[train_count] != 0)

        cursor = unsigned_zero
        rank = unsigned_zero
        entry_count = unsigned_zero
        tie_entry_start = unsigned_zero
        tie_row_count = 0
        tie_min_distance = 0.0
        tie_max_distance = 0.0
        while rank < rank_count and cursor < train_count:
            point = np.uint32(indices[train_offsets[cursor]])
            row_count = train_row_counts[cursor]
            entry = tie_entry_start
            value = float(row_count)
            if is_regression:
                # Multiplying by the comparison is branch-free, for speed.
                value = target_sums[fold, point] - (point == self_index) * self_targets[prediction]

            # Add the point to its label's entry in the current tie, or start a new tie.
            if tie_row_count:
                while entry < entry_count and entry_labels[out_row, entry] != labels[point]:
                    entry += unsigned_one
            else:
                tie_min_distance = distances[train_offsets[cursor]]
                tie_max_distance = tie_min_distance * (1 + tolerance)
            if entry == entry_count:
                entry_labels[out_row, entry] = labels[point]
                entry_values[out_row, entry] = value
                entry_count += unsigned_one
            else:
                entry_values[out_row, entry] += value
            tie_row_count += row_count
            cursor += unsigned_one
            if cursor < train_count and distances[train_offsets[cursor]] <= tie_max_distance:
                continue

            # The tie is complete. Convert its sums to means, and assign it one rank for each row.
            if tie_row_count > 1:
                for tie_entry in range(tie_entry_start, entry_count):
                    entry_values[out_row, tie_entry] /= tie_row_count
            while tie_row_count and rank < rank_count:
                rank_distances[out_row, rank] = tie_min_distance
                entry_starts[out_row, rank] = tie_entry_start
                entry_stops[out_row, rank] = entry_count
                rank += unsigned_one
                tie_row_count -= 1
            tie_entry_start = entry_count
            tie_row_count = 0

        radius = radii[list_index]
        is_truncated[prediction] = radius < np.inf and (
            rank < rank_count or tie_max_distance >= radius
        )
        # If k is the number of training rows, the farthest row substitutes for neighbor k + 1.
        for unfilled_rank in range(rank, rank_count):
            rank_distances[out_row, unfilled_rank] = tie_min_distance
        # The next prediction overwrites the row of a truncated one. Branch-free for speed.
        out_row += np.uint64(not is_truncated[prediction])
