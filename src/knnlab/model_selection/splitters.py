"""Split a dataset into training and test sets that respect its groups and its time order.

A cluster is the unit that no split divides: a point in time, a group, or else a single sample.
"""

import warnings
from collections.abc import Callable, Sequence

import numpy as np

from knnlab.data.dataset import Dataset
from knnlab.data.splits import Split, count_clusters
from knnlab.utils.errors import MAX_FOLDS, MAX_SPLITS, InputError, ParameterError, check_limit

# Beyond this many notes on small classes, the last one only counts the remaining classes.
MAX_SMALL_CLASS_NOTES = 6


def get_max_folds(dataset: Dataset) -> int:
    """Return the largest number of folds that `make_kfold_splits` accepts."""
    testable_cluster_count = count_clusters(dataset)
    if dataset.times is not None:
        testable_cluster_count -= 1  # The first point in time has no training samples before it.
    return min(MAX_FOLDS, testable_cluster_count)


def make_kfold_splits(
    dataset: Dataset,
    folds: int,
    seed: int,
    repeats: int = 1,
    stratify: bool = True,
    shuffle: bool = True,
) -> list[Split]:
    """Make k-fold splits that keep each group in one fold.

    A dataset with `times` gets expanding-window splits instead, for which only `folds` applies.

    Parameters
    ----------
    dataset : Dataset
        The dataset to split.
    folds : int
        The number of folds.
    seed : int
        The seed of the shuffle.
    repeats : int, default=1
        The number of repetitions, each with a new shuffle.
    stratify : bool, default=True
        Whether to stratify by class. It is ignored unless a class has at least `folds` clusters.
    shuffle : bool, default=True
        Whether to shuffle the clusters before assigning them to folds.

    Returns
    -------
    list of Split
        The folds of each repetition in turn.

    Raises
    ------
    ParameterError
        If `folds` is less than 2 or exceeds `get_max_folds`.
    InputError
        If there would be more than `MAX_SPLITS` splits, or if a training window would be empty.
    """
    from sklearn.model_selection import KFold, StratifiedKFold  # Slow to import.
    from sklearn.utils import check_random_state

    check_limit("Folds times repeats", folds * repeats, MAX_SPLITS, "Use fewer folds or repeats.")
    max_folds = get_max_folds(dataset)
    if not 2 <= folds <= max_folds:
        raise ParameterError(
            "folds",
            f"must be at least 2 and at most {max_folds}, got {folds}. The number of independent "
            f"units (rows, groups or points in time) in the table is {count_clusters(dataset)}.",
        )
    if dataset.times is not None:
        return _make_time_series_splits(dataset, folds)

    cluster_ids, cluster_targets = _find_clusters(dataset)
    if stratify and dataset.n_classes and np.bincount(cluster_targets).max() >= folds:
        splitter_class = StratifiedKFold
    else:
        splitter_class = KFold
    random_state = check_random_state(seed) if shuffle else None
    splitter = splitter_class(folds, shuffle=shuffle, random_state=random_state)
    with warnings.catch_warnings():
        # `describe_small_classes` reports the classes that have fewer samples than folds.
        warnings.filterwarnings("ignore", "The least populated class")
        warnings.filterwarnings("ignore", "The number of unique classes")
        return [
            _convert_mask_to_split(np.isin(cluster_ids, test_clusters))
            for _ in range(repeats)
            for _, test_clusters in splitter.split(cluster_targets, cluster_targets)
        ]


def make_shuffle_splits(
    dataset: Dataset, test_fraction: float, seed: int, repeats: int = 1, stratify: bool = True
) -> list[Split]:
    """Make random hold-out splits that keep each group on one side.

    A dataset with `times` gets a single split instead, which tests the latest points in time.

    Parameters
    ----------
    dataset : Dataset
        The dataset to split.
    test_fraction : float
        The fraction of the clusters in each test set, rounded up.
    seed : int
        The seed of the shuffle.
    repeats : int, default=1
        The number of splits.
    stratify : bool, default=True
        Whether to stratify by class. It is ignored if either side is too small for all classes.

    Returns
    -------
    list of Split
        The training and test indices.

    Raises
    ------
    InputError
        If the training set or the test set would be empty.
    """
    from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit  # Slow to import.

    cluster_count = count_clusters(dataset)
    test_count = int(np.ceil(test_fraction * cluster_count))
    train_count = cluster_count - test_count
    if test_count <= 0 or train_count <= 0:
        raise InputError(
            "The test fraction must leave both the training set and the test set non-empty, "
            f"got {test_fraction} of {cluster_count} rows."
        )
    if dataset.times is not None:
        first_test_time = np.unique(dataset.times)[-test_count]
        return [_make_time_ordered_split(dataset, dataset.times >= first_test_time)]

    cluster_ids, strata = _find_clusters(dataset)
    splitter_class = ShuffleSplit
    if stratify and dataset.n_classes:
        # scikit-learn cannot stratify a class with one member, so it joins the largest class.
        class_counts = np.bincount(strata)
        strata = np.where(class_counts[strata] == 1, class_counts.argmax(), strata)
        stratum_count = np.count_nonzero(class_counts > 1)
        if 0 < stratum_count <= min(test_count, train_count):
            splitter_class = StratifiedShuffleSplit
    splitter = splitter_class(repeats, test_size=test_fraction, random_state=seed)
    cluster_splits = splitter.split(strata, strata)
    if dataset.groups is None:
        return list(cluster_splits)
    return [
        _convert_mask_to_split(np.isin(cluster_ids, test_clusters))
        for _, test_clusters in cluster_splits
    ]


def make_paired_shuffles(
    dataset: Dataset, assign_folds: Callable[[int], np.ndarray], shuffle_count: int, seed: int
) -> dict[str, np.ndarray]:
    """Assign samples to folds in many shuffles, with and without stratification.

    Both variants use the same random numbers, so they differ only through stratification.

    Parameters
    ----------
    dataset : Dataset
        The dataset to split. Each group stays in one fold.
    assign_folds : callable
        Maps a number of clusters to an array with the fold of each. Every contiguous run of that
        array must contain the folds in about their overall proportions.
    shuffle_count : int
        The number of shuffles.
    seed : int
        The seed of the shuffles.

    Returns
    -------
    dict of str to ndarray of shape (shuffle_count, n_samples)
        Each sample's fold, under "stratified" (in classification only) and under "unstratified".
    """
    cluster_ids, cluster_targets = _find_clusters(dataset)
    cluster_count = len(cluster_targets)
    sort_keys = np.random.default_rng(seed).random((shuffle_count, cluster_count))
    fold_sequence = assign_folds(cluster_count)

    strata_by_variant = {}
    if dataset.n_classes:
        strata_by_variant["stratified"] = cluster_targets
    strata_by_variant["unstratified"] = np.zeros(cluster_count)

    fold_assignments = {}
    for variant, strata in strata_by_variant.items():
        # The keys are in [0, 1), so adding the stratum shuffles the clusters within each stratum.
        ranks = np.argsort(np.argsort(sort_keys + strata))
        fold_by_rank = fold_sequence[np.lexsort((fold_sequence, np.sort(strata)))]
        fold_assignments[variant] = fold_by_rank[ranks][:, cluster_ids]
    return fold_assignments


def make_disjoint_halves(
    dataset: Dataset, splits: Sequence[Split], seed: int
) -> tuple[list[Split], list[Split]]:
    """Divide each training set into two stratified halves that share no sample or group.

    Parameters
    ----------
    dataset : Dataset
        The dataset that `splits` index.
    splits : sequence of Split
        The splits to divide. A training set of one sample is used for both halves.
    seed : int
        The seed of the shuffle.

    Returns
    -------
    first_splits, second_splits : list of Split
        Each has one half of every training set, and the unchanged test sets.
    """
    rng = np.random.default_rng(seed)
    first_splits = []
    second_splits = []
    for train_indices, test_indices in splits:
        is_first_half = _draw_stratified_ranks(dataset, train_indices, rng) % 2 == 0
        second_half = train_indices[~is_first_half] if len(train_indices) > 1 else train_indices
        first_splits.append((train_indices[is_first_half], test_indices))
        second_splits.append((second_half, test_indices))
    return first_splits, second_splits


def subsample_training_sets(
    dataset: Dataset, splits: Sequence[Split], step: int, seed: int
) -> list[Split]:
    """Reduce each training set to about ``1 / step`` of its clusters.

    Parameters
    ----------
    dataset : Dataset
        The dataset that `splits` index. With `times`, the latest points in time are kept.
        Otherwise a stratified random sample is kept.
    splits : sequence of Split
        The splits to reduce.
    step : int
        The reduction factor.
    seed : int
        The seed of the shuffle.

    Returns
    -------
    list of Split
        The reduced training sets, with the unchanged test sets.
    """
    rng = np.random.default_rng(seed)
    subsampled_splits = []
    for train_indices, test_indices in splits:
        if dataset.times is None:
            is_kept = _draw_stratified_ranks(dataset, train_indices, rng) % step == 0
        else:
            train_times = dataset.times[train_indices]
            unique_times = np.unique(train_times)
            kept_count = max(1, len(unique_times) // step)
            is_kept = train_times >= unique_times[-kept_count]
        subsampled_splits.append((train_indices[is_kept], test_indices))
    return subsampled_splits


def describe_small_classes(dataset: Dataset, folds: int) -> list[str]:
    """Return notes on the classes that have fewer samples than `folds`."""
    if dataset.classes is None:
        return []
    class_counts = np.bincount(dataset.target, minlength=dataset.n_classes)
    notes = []
    for label, count in zip(dataset.classes, class_counts.tolist(), strict=True):
        if count < folds:
            noun = "row" if count == 1 else "rows"
            notes.append(
                f"Class {label!r} has {count} {noun}, fewer than the {folds} folds, "
                "so some folds cannot test it."
            )
    if len(notes) <= MAX_SMALL_CLASS_NOTES:
        return notes
    listed_count = MAX_SMALL_CLASS_NOTES - 1
    return [*notes[:listed_count], f"{len(notes) - listed_count} more classes are as small."]


def _find_clusters(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return each sample's cluster id, and each cluster's first target. `times` are ignored."""
    if dataset.groups is None:
        return np.arange(len(dataset)), dataset.target
    _, first_indices, cluster_ids = np.unique(
        dataset.groups, return_index=True, return_inverse=True
    )
    return cluster_ids, dataset.target[first_indices]


def _draw_stratified_ranks(
    dataset: Dataset, indices: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the rank of each sample's cluster in a shuffle that keeps each class contiguous."""
    keys = indices if dataset.groups is None else dataset.groups[indices]
    if np.ptp(keys) == 0:  # A single group can only be divided between its samples.
        keys = indices
    _, first_indices, cluster_ids = np.unique(keys, return_index=True, return_inverse=True)
    sort_keys = rng.random(len(first_indices))
    if dataset.n_classes:
        sort_keys += dataset.target[indices[first_indices]]
    return np.argsort(np.argsort(sort_keys))[cluster_ids]


def _convert_mask_to_split(is_test: np.ndarray) -> Split:
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)


def _make_time_series_splits(dataset: Dataset, folds: int) -> list[Split]:
    """Make expanding-window splits that test consecutive periods."""
    assert dataset.times is not None
    # Only the later half is tested: a model of a few early samples is unlike the final model.
    unique_times = np.unique(dataset.times)
    test_time_count = max(folds, len(unique_times) // 2)
    periods = np.array_split(unique_times[-test_time_count:], folds)
    return [_make_time_ordered_split(dataset, np.isin(dataset.times, period)) for period in periods]


def _make_time_ordered_split(dataset: Dataset, is_test: np.ndarray) -> Split:
    """Train on the samples before the test set, except those of a group that is in the test set."""
    assert dataset.times is not None
    is_train = dataset.times < dataset.times[is_test].min()
    if dataset.groups is not None:
        is_train &= ~np.isin(dataset.groups, dataset.groups[is_test])
    if not is_train.any():
        raise InputError(
            "The training set is empty, because every row before the test period shares a group "
            "with a test row. Use the group column or the time column, not both."
        )
    return np.flatnonzero(is_train), np.flatnonzero(is_test)
