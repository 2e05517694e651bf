"""Aggregate the weighted votes of neighbor ranks into a prediction for every k."""

from collections.abc import Sequence

import numpy as np

from knnlab.neighbors.distances import TIE_TOLERANCE
from knnlab.neighbors.ties import RankWeights
from knnlab.neighbors.weights import Weighting
from knnlab.utils.jit import compile_kernel

# Placeholders for the output that `_accumulate_votes` is not to write.
_EMPTY_WINNERS = np.empty((0, 0), dtype=np.int16)
_EMPTY_MEANS = np.empty((0, 0, 0))


def aggregate_votes(
    rank_weights: RankWeights,
    ks: np.ndarray,
    weightings: Sequence[Weighting],
    n_features: int,
    prefer_nearest: bool,
    out: np.ndarray,
    out_indices: np.ndarray,
) -> None:
    """Write the predictions for every weighting and k to ``out[:, :, out_indices]``.

    Parameters
    ----------
    rank_weights : RankWeights
        At least ``ks[-1] + 1`` ranks for each prediction.
    ks : ndarray of shape (n_ks,), dtype=int64
        The numbers of neighbors, in ascending order.
    weightings : sequence of Weighting
        The functions that weight the ranks.
    n_features : int
        The number of features, which is passed to the weightings.
    prefer_nearest : bool
        Whether a tied vote goes to the class with the nearest row. If False, or if the rows are
        equally near, it goes to the smallest class index.
    out : ndarray of shape (n_weightings, n_ks, n_total) or (n_weightings, n_ks, n_total, n_outputs)
        A 3-D int16 array receives the winning class. A 4-D float64 array receives weighted means:
        the regression value, or the vote fractions, of which the winner's is always the largest.
    out_indices : ndarray of shape (n_predictions,)
        Each prediction's index on axis 2 of `out`.
    """
    for weighting, weighting_out in zip(weightings, out, strict=True):
        ks_per_pass = len(ks) if weighting.is_cumulative else 1
        for start in range(0, len(ks), ks_per_pass):
            pass_ks = ks[start : start + ks_per_pass]
            pass_out = weighting_out[start : start + ks_per_pass]
            distances = rank_weights.distances[:, : pass_ks[-1] + 1]
            weights = np.ascontiguousarray(weighting.compute_weights(distances, n_features))
            stores_winners = pass_out.ndim == 2
            _accumulate_votes(
                rank_weights.entry_starts,
                rank_weights.entry_stops,
                rank_weights.entry_labels,
                rank_weights.entry_values,
                weights,
                pass_ks,
                prefer_nearest,
                TIE_TOLERANCE,
                out_indices,
                pass_out if stores_winners else _EMPTY_WINNERS,
                _EMPTY_MEANS if stores_winners else pass_out,
            )


@compile_kernel
def _accumulate_votes(
    entry_starts: np.ndarray,
    entry_stops: np.ndarray,
    entry_labels: np.ndarray,
    entry_values: np.ndarray,
    weights: np.ndarray,
    ks: np.ndarray,
    prefer_nearest: bool,
    tolerance: float,
    out_indices: np.ndarray,
    winners: np.ndarray,
    means: np.ndarray,
) -> None:
    """Add up the weighted votes rank by rank, and write a prediction at each k.

    Invariant: when k is reached, `votes` holds the weighted sums over the first k ranks. Between
    predictions, every vote is 0 and every priority is -1.

    Parameters
    ----------
    entry_starts, entry_stops : ndarray of shape (n_predictions, rank_count), dtype=uint16
        Each rank's range of entries.
    entry_labels : ndarray of shape (n_predictions, rank_count + output_count), dtype=uint16
        Each entry's class index.
    entry_values : ndarray of shape (n_predictions, rank_count + output_count), dtype=float64
        Each entry's fraction of its rank, or its mean target in regression.
    weights : ndarray of shape (n_predictions or 1, ks[-1]), dtype=float64
        The weight of each rank. A single row applies to all predictions.
    ks : ndarray of shape (n_ks,), dtype=int64
        The numbers of neighbors, in ascending order.
    prefer_nearest : bool
        See `aggregate_votes`.
    tolerance : float
        The relative difference within which two classes' votes are tied.
    out_indices : ndarray of shape (n_predictions,), dtype=int64
        Each prediction's index on axis 1 of the output.
    winners : ndarray of shape (n_ks, n_total), dtype=int16
        Output: the winning class. It is written only if `means` is empty.
    means : ndarray of shape (n_ks, n_total, output_count), dtype=float64
        Output: the votes divided by the total weight.
    """
    output_count = entry_labels.shape[1] - entry_starts.shape[1]
    votes = np.empty(output_count)
    # The lowest priority value wins a tied vote. It is -1 for a label that has not occurred.
    priorities = np.empty(output_count, dtype=np.int64)
    seen_labels = np.empty(output_count, dtype=np.uint16)
    for label in range(output_count):
        votes[label] = 0.0
        priorities[label] = -1

    for i in range(len(out_indices)):
        weights_row = i if len(weights) > 1 else 0
        out_index = np.uint64(out_indices[i])
        rank = 0
        seen_count = 0
        total_weight = 0.0
        max_vote = 0.0
        for k_index in range(len(ks)):
            while rank < ks[k_index]:
                unsigned_rank = np.uint32(rank)
                weight = weights[weights_row, unsigned_rank]
                entry = np.uint32(entry_starts[i, unsigned_rank])
                total_weight += weight
                while entry < entry_stops[i, unsigned_rank]:
                    label = entry_labels[i, entry]
                    if priorities[label] < 0:
                        # Tied ranks have the same entry start, so the label orders those.
                        # Multiplying by `prefer_nearest` is branch-free, for speed.
                        priorities[label] = (
                            prefer_nearest * output_count * entry_starts[i, unsigned_rank] + label
                        )
                        seen_labels[seen_count] = label
                        seen_count += 1
                    votes[label] += weight * entry_values[i, entry]
                    max_vote = votes[label] if votes[label] > max_vote else max_vote
                    entry = np.uint32(entry + 1)
                rank += 1

            min_tied_vote = max_vote * (1 - tolerance)
            best_priority = 1 << 62
            winner = 0
            for j in range(seen_count):
                label = seen_labels[j]
                # `&` does not short-circuit, which saves a branch.
                if (votes[label] >= min_tied_vote) & (priorities[label] < best_priority):
                    best_priority = priorities[label]
                    winner = label
            if not len(means):
                winners[k_index, out_index] = winner
                continue

            tied_count = 0
            for output in range(output_count):
                means[k_index, out_index, output] = votes[output] / total_weight
                tied_count += votes[output] >= min_tied_vote  # Branch-free for speed.
            if tied_count > 1:
                # Raise the winner above the other tied classes, so that argmax selects it.
                means[k_index, out_index, winner] = np.nextafter(max_vote / total_weight, 1.0)

        for j in range(seen_count):
            votes[seen_labels[j]] = 0.0
            priorities[seen_labels[j]] = -1
