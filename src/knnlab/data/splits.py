"""The type of a train/test split, and the sizes of a sequence of splits."""

from collections.abc import Sequence
from typing import overload

import numpy as np

from knnlab.data.dataset import Dataset
from knnlab.utils.serialization import Array

# (train_indices, test_indices)
type Split = tuple[Array, Array]


class LeaveOneOut(Sequence[Split]):
    """The leave-one-out splits, as a lazy sequence. Split i tests row i and trains on the others.

    Parameters
    ----------
    n_samples : int
        The number of rows, and therefore of splits.
    """

    def __init__(self, n_samples: int) -> None:
        self.n_samples = n_samples

    def __len__(self) -> int:
        return self.n_samples

    @overload
    def __getitem__(self, index: int) -> Split: ...

    @overload
    def __getitem__(self, index: slice) -> list[Split]: ...

    def __getitem__(self, index: int | slice) -> Split | list[Split]:
        if isinstance(index, slice):
            return [self[split_index] for split_index in range(self.n_samples)[index]]
        row_indices = np.arange(self.n_samples)
        return np.delete(row_indices, index), row_indices[[index]]


def get_split_sizes(splits: Sequence[Split]) -> tuple[np.ndarray, np.ndarray]:
    """Return the training set sizes and the test set sizes, each of shape (n_splits,)."""
    if isinstance(splits, LeaveOneOut):
        return np.full(len(splits), len(splits) - 1), np.ones(len(splits), dtype=int)
    sizes = np.array(
        [(len(train_indices), len(test_indices)) for train_indices, test_indices in splits]
    )
    return sizes[:, 0], sizes[:, 1]


def concatenate_test_indices(splits: Sequence[Split]) -> np.ndarray:
    """Return the test indices of all splits, in the order of their out-of-fold predictions."""
    if isinstance(splits, LeaveOneOut):
        return np.arange(len(splits))
    return np.concatenate([test_indices for _, test_indices in splits])


def get_min_train_size(splits: Sequence[Split]) -> int:
    """Return the size of the smallest training set."""
    train_sizes, _ = get_split_sizes(splits)
    return int(train_sizes.min())


def count_clusters(dataset: Dataset) -> int:
    """Return the number of sampling units (times, groups or rows) that a split can separate."""
    return int(dataset.cluster_ids.max()) + 1
