"""Limits on tiny values and on the number of categories, applied without using the target."""

import numpy as np

from knnlab.data.dataset import Column, count_encoded_features
from knnlab.utils.errors import MAX_CELLS, MIN_VALUE, InputError, check_limit

# Infrequent categories are pooled only if the one-hot indicators would exceed this many cells.
MAX_ONE_HOT_CELLS = 10_000_000
# Pooling keeps at least this many categories in a column.
MIN_KEPT_CATEGORIES = 100
MAX_ENCODED_CELLS = 4 * MAX_CELLS


def sanitize_features(
    X: np.ndarray, columns: tuple[Column, ...]
) -> tuple[np.ndarray, tuple[Column, ...], list[str]]:
    """Flush tiny values to zero, and pool infrequent categories.

    Call it once on the whole table, so that every split and the final model use the same values.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
        Rows in the format of `Dataset.values`. It is not modified.
    columns : tuple of Column
        The description of each feature.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
        The sanitized rows, with the code -1 for a pooled category.
    columns : tuple of Column
        The descriptions without the pooled categories.
    notes : list of str
        A message for each column whose categories were pooled.

    Raises
    ------
    InputError
        If most of a column's nonzero values are tiny, or the encoded table would have more than
        `MAX_ENCODED_CELLS` cells.
    """
    X_flushed = flush_tiny_values(X)
    if X_flushed is not X:
        for column, values in zip(columns, X.T, strict=True):
            check_magnitudes(f"Column {column.name!r}", values)
    if all(column.categories is None for column in columns):
        return X_flushed, columns, []
    X_pooled, columns, notes = _pool_infrequent_categories(X_flushed, columns)
    hint = "Leave out some columns with many categories."
    cell_count = len(X) * count_encoded_features(columns)
    check_limit("Cells after encoding", cell_count, MAX_ENCODED_CELLS, hint)
    return X_pooled, columns, notes


def flush_tiny_values(values: np.ndarray) -> np.ndarray:
    """Replace magnitudes below `MIN_VALUE` with zero. Return `values` itself if there are none."""
    is_tiny = (values < MIN_VALUE) & (values > -MIN_VALUE) & (values != 0)
    return np.where(is_tiny, 0.0, values) if is_tiny.any() else values


def check_magnitudes(name: str, values: np.ndarray) -> None:
    """Check that at most half of the nonzero values have a magnitude below `MIN_VALUE`.

    Flushing a few tiny values to zero, as among p-values, is harmless. Flushing most is not.

    Parameters
    ----------
    name : str
        The subject of the error message, such as "Column 'age'" or "The target".
    values : ndarray of shape (n_samples,)
        The values to check.

    Raises
    ------
    InputError
        If more than half of the nonzero values are tiny.
    """
    magnitudes = np.abs(values)
    is_nonzero = magnitudes > 0
    nonzero_count = np.count_nonzero(is_nonzero)
    tiny_count = np.count_nonzero(is_nonzero & (magnitudes < MIN_VALUE))
    if 2 * tiny_count > nonzero_count:
        raise InputError(
            f"{name} mostly holds numbers nearer to zero than {MIN_VALUE:g} ({tiny_count:,} of "
            f"{nonzero_count:,} nonzero values), whose squared differences could underflow. "
            "Use a smaller unit, or their logarithms."
        )


def _pool_infrequent_categories(
    X: np.ndarray, columns: tuple[Column, ...]
) -> tuple[np.ndarray, tuple[Column, ...], list[str]]:
    """Keep the most frequent categories of each column, and give the others the code -1."""
    category_counts = [len(column.categories) for column in columns if column.categories]
    max_categories = _compute_max_categories(category_counts, len(X))
    X = X.copy()
    pooled_columns = list(columns)
    notes = []
    for column_index, column in enumerate(columns):
        if column.categories is None or len(column.categories) <= max_categories:
            continue
        has_category = X[:, column_index] >= 0
        codes = X[has_category, column_index].astype(np.intp)
        frequencies = np.bincount(codes, minlength=len(column.categories))
        kept_codes = np.sort(np.argsort(-frequencies, kind="stable")[:max_categories])
        new_codes = np.full(len(column.categories), -1)
        new_codes[kept_codes] = np.arange(max_categories)
        X[has_category, column_index] = new_codes[codes]
        kept_categories = tuple(column.categories[code] for code in kept_codes)
        pooled_columns[column_index] = Column(column.name, kept_categories)
        notes.append(
            f"{column.name!r} has {len(column.categories):,} categories. In a table of this size, "
            f"the {max_categories:,} commonest are told apart and the others count as one."
        )
    return X, tuple(pooled_columns), notes


def _compute_max_categories(category_counts: list[int], n_samples: int) -> int:
    """Return the largest number of categories that a column may keep.

    The indicators that `MAX_ONE_HOT_CELLS` allows are divided equally among the columns, and those
    that a column does not need are redistributed to the others.
    """
    remaining_indicators = MAX_ONE_HOT_CELLS // n_samples
    for index, category_count in enumerate(sorted(category_counts)):
        quota = remaining_indicators // (len(category_counts) - index)
        if category_count > quota:
            return max(quota, MIN_KEPT_CATEGORIES)
        remaining_indicators -= category_count
    return max(category_counts, default=0)
