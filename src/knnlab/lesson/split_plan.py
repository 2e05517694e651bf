"""The table's splits, which are drawn once so that every stage evaluates on the same ones."""

from dataclasses import dataclass

import numpy as np

from knnlab.data.dataset import Dataset
from knnlab.data.splits import Split, count_clusters, get_min_train_size
from knnlab.model_selection.splitters import make_kfold_splits, make_shuffle_splits
from knnlab.utils.errors import MAX_K, InputError, check_limit
from knnlab.utils.serialization import Array

# Repeats add little on a large table, so they are reduced until rows x repeats is within this
# limit, but not below MIN_REPEATS.
MAX_REPEATED_ROWS = 200_000
MIN_REPEATS = 2
MAX_STORED_INDICES = 200_000_000
# Comparing cross-validation schemes takes many splits, so it uses a subsample of a large table.
MAX_SUBSAMPLE_ROWS = 1_000
MAX_SUBSAMPLE_FOLDS = 10
MIN_NESTED_CV_CLUSTERS = 4
UNSHUFFLED_FOLDS = 3


@dataclass(frozen=True)
class SubsamplePlan:
    """The subsample on which cross-validation schemes are compared. Its splits index the subsample.

    Attributes
    ----------
    row_indices : ndarray of shape (n_subsample_rows,)
        The subsample's rows in the table, in ascending order.
    test_fraction : float
        The fraction of the rows in a hold-out's test set.
    seed_count : int
        The requested number of shuffles.
    seed : int
        The seed of those shuffles.
    unshuffled_splits : list of Split
        `UNSHUFFLED_FOLDS` folds in row order, which the report illustrates.
    outer_splits : list of Split
        The outer folds of nested cross-validation.
    inner_splits : list of Split
        The inner folds, equally many for each outer fold, ordered by outer fold.
    """

    row_indices: Array
    test_fraction: float
    seed_count: int
    seed: int
    unshuffled_splits: list[Split]
    outer_splits: list[Split]
    inner_splits: list[Split]


@dataclass(frozen=True)
class SplitPlan:
    """All splits of the table.

    Attributes
    ----------
    folds : int
        The number of folds in one repeat.
    repeated_splits : list of Split
        The folds of all repeats, ordered by repeat.
    holdout : Split
        The hold-out split.
    subsample : SubsamplePlan or None
        None if the table allows only one cross-validation scheme.
    """

    folds: int
    repeated_splits: list[Split]
    holdout: Split
    subsample: SubsamplePlan | None

    @property
    def repeats(self) -> int:
        """The number of repeats in `repeated_splits`."""
        return len(self.repeated_splits) // self.folds

    @property
    def first_repeat(self) -> list[Split]:
        """The folds from which the metrics are computed."""
        return self.repeated_splits[: self.folds]

    @property
    def max_k(self) -> int:
        """The largest k that every fold and the hold-out allow."""
        return min(MAX_K, get_min_train_size([*self.repeated_splits, self.holdout]))

    def list_ks(self, last_k: int, including: int) -> list[int]:
        """List `including` and the odd k up to min(`last_k`, `max_k`), in ascending order."""
        return sorted({including, *range(1, min(last_k, self.max_k) + 1, 2)})


def make_split_plan(
    dataset: Dataset, folds: int, repeats: int, test_fraction: float, seed_count: int, seed: int
) -> SplitPlan:
    """Draw the repeated folds, the hold-out and the subsample of a table.

    Parameters
    ----------
    dataset : Dataset
        The table.
    folds : int
        The number of folds, `cv.folds`.
    repeats : int
        The number of repeats, `cv.repeats`. A large table gets fewer.
    test_fraction : float
        The hold-out's test fraction, `cv.test_share`.
    seed_count : int
        The number of shuffles for comparing schemes, `cv.shuffles`.
    seed : int
        The random seed.

    Returns
    -------
    SplitPlan

    Raises
    ------
    InputError
        If the splits exceed `MAX_STORED_INDICES`, or the hold-out tests fewer than two clusters.
    """
    repeats = min(repeats, max(MIN_REPEATS, MAX_REPEATED_ROWS // len(dataset)))
    index_count = len(dataset) * folds * repeats
    check_limit("Rows x cv.folds x cv.repeats", index_count, MAX_STORED_INDICES, "Use fewer folds.")
    repeated_splits = _convert_to_int32(make_kfold_splits(dataset, folds, seed, repeats))
    (holdout,) = make_shuffle_splits(dataset, test_fraction, seed)
    _, test_indices = holdout
    if count_clusters(dataset.take(test_indices)) < 2:
        raise InputError(
            "cv.test_share must leave at least 2 rows, groups or points in time in the test set, "
            f"got {test_fraction} for a table with {count_clusters(dataset)}."
        )
    subsample = _make_subsample_plan(dataset, folds, test_fraction, seed_count, seed)
    return SplitPlan(folds, repeated_splits, holdout, subsample)


def _make_subsample_plan(
    dataset: Dataset, folds: int, test_fraction: float, seed_count: int, seed: int
) -> SubsamplePlan | None:
    permutation = np.random.default_rng(seed).permutation(len(dataset))
    row_indices = np.sort(permutation[:MAX_SUBSAMPLE_ROWS])
    subsample = dataset.take(row_indices)
    # Time-ordered rows allow only one scheme.
    if dataset.times is not None or count_clusters(subsample) < MIN_NESTED_CV_CLUSTERS:
        return None
    folds = min(folds, MAX_SUBSAMPLE_FOLDS, count_clusters(subsample))
    outer_splits = make_kfold_splits(subsample, folds, seed)
    return SubsamplePlan(
        row_indices=row_indices,
        test_fraction=test_fraction,
        seed_count=seed_count,
        seed=seed,
        unshuffled_splits=make_kfold_splits(subsample, UNSHUFFLED_FOLDS, seed, shuffle=False),
        outer_splits=outer_splits,
        inner_splits=_make_inner_splits(subsample, outer_splits, folds, seed),
    )


def _make_inner_splits(
    dataset: Dataset, outer_splits: list[Split], max_folds: int, seed: int
) -> list[Split]:
    """Split each outer training set into the same number of folds, with indices into `dataset`."""
    outer_train_indices = [train_indices for train_indices, _ in outer_splits]
    cluster_counts = [count_clusters(dataset.take(indices)) for indices in outer_train_indices]
    folds = min(max_folds, *cluster_counts)
    return [
        (indices[inner_train], indices[inner_test])
        for indices in outer_train_indices
        for inner_train, inner_test in make_kfold_splits(dataset.take(indices), folds, seed)
    ]


def _convert_to_int32(splits: list[Split]) -> list[Split]:
    return [(train.astype(np.int32), test.astype(np.int32)) for train, test in splits]
