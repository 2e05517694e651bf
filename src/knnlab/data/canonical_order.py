"""An order of the rows and classes that depends only on the dataset's content.

Sampling, fold assignment and iteration in this order give the same result for any order of the
input rows and for any class labels.
"""

from dataclasses import replace

import numpy as np

from knnlab.data.dataset import Dataset


def sort_canonically(dataset: Dataset) -> tuple[Dataset, np.ndarray]:
    """Put the rows in a pseudorandom order that their content determines.

    Parameters
    ----------
    dataset : Dataset
        The rows, in any order.

    Returns
    -------
    sorted_dataset : Dataset
        The reordered rows. Class indices and groups are renumbered, so use it for fitting only,
        and not for output.
    row_indices : ndarray of shape (n_samples,)
        The index in `dataset` of each row of `sorted_dataset`.
    """
    primary_hashes, secondary_hashes = _hash_rows(dataset)
    y = dataset.target
    if dataset.n_classes:
        class_hashes = np.zeros(dataset.n_classes, dtype=np.uint64)
        np.add.at(class_hashes, y, primary_hashes)
        class_ranks = np.argsort(np.argsort(class_hashes, kind="stable"))
        y = class_ranks[y]
    hash_order = np.lexsort((y, secondary_hashes, primary_hashes))
    # Duplicate rows are adjacent in `hash_order`, so a subsample would take all or none of them.
    row_indices = hash_order[np.random.default_rng(0).permutation(len(hash_order))]
    sorted_dataset = replace(dataset, target=y).take(row_indices)
    if sorted_dataset.groups is not None:
        sorted_dataset = replace(sorted_dataset, groups=_renumber_groups(sorted_dataset.groups))
    return sorted_dataset, row_indices


def _renumber_groups(groups: np.ndarray) -> np.ndarray:
    """Number the groups from 0, in the order of their first rows."""
    _, first_indices, group_indices = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_indices))[group_indices]


def _hash_rows(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return two uint64 hashes for each row, both invariant to the units of the columns.

    The primary hash is also invariant to the order of the columns and to the category labels.
    The secondary hash is not, and breaks ties in the primary one.
    """
    primary_hashes = np.zeros(len(dataset), dtype=np.uint64)
    secondary_hashes = np.zeros(len(dataset), dtype=np.uint64)
    for column, is_numeric in zip(dataset.values.T, dataset.is_numeric, strict=True):
        _, ranks, counts = np.unique(column, return_inverse=True, return_counts=True)
        keys = ranks + 1 if is_numeric else counts[ranks]
        primary_hashes += _mix_bits(keys.astype(np.uint64))
        secondary_hashes = _mix_bits(secondary_hashes + ranks.astype(np.uint64))
    return primary_hashes, secondary_hashes


def _mix_bits(keys: np.ndarray) -> np.ndarray:
    """Hash uint64 keys by a multiplication, an xorshift and another multiplication."""
    keys = keys * np.uint64(0x9E3779B97F4A7C15)
    return (keys ^ (keys >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
