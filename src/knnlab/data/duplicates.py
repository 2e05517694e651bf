"""Detection of duplicate rows."""

import numpy as np

# The first pass hashes at most this many columns.
MAX_HASHED_COLUMNS = 32
BLOCK_CELLS = 100_000


def find_first_occurrences(X: np.ndarray) -> np.ndarray:
    """Map each row to the first row that equals it.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features), dtype float64
        The rows. They are compared bitwise, except that -0.0 equals 0.0.

    Returns
    -------
    first_indices : ndarray of shape (n_samples,)
        The index of the first equal row, which is the row's own index if no earlier row equals it.
    """
    first_indices = np.arange(len(X))
    if len(X) == 1:  # Hashing would add a tenth to the time of predicting one row.
        return first_indices
    # Sorting whole rows is slow, so hashes rule out most rows first: hashes of a subset of the
    # columns, and then of all columns.
    column_step = 1 + X.shape[1] // MAX_HASHED_COLUMNS
    candidate_indices = _find_hash_collisions(X[:, ::column_step])
    if column_step > 1:
        candidate_indices = candidate_indices[_find_hash_collisions(X[candidate_indices])]
    if len(candidate_indices):
        row_bytes = _to_bits(X[candidate_indices]).view(f"V{8 * X.shape[1]}").ravel()
        _, unique_indices, inverse = np.unique(row_bytes, return_index=True, return_inverse=True)
        first_indices[candidate_indices] = candidate_indices[unique_indices[inverse]]
    return first_indices


def find_unique_rows(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the distinct rows, in the order of their first occurrence.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features), dtype float64
        The rows.

    Returns
    -------
    unique_indices : ndarray of shape (n_unique,)
        The index of each distinct row's first occurrence.
    inverse : ndarray of shape (n_samples,)
        Indices such that ``X[unique_indices][inverse]`` equals `X`.
    """
    first_indices = find_first_occurrences(X)
    is_first = first_indices == np.arange(len(first_indices))
    return np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[first_indices]


def _find_hash_collisions(X: np.ndarray) -> np.ndarray:
    """Return the ascending indices of the rows whose hash equals that of another row."""
    odd_multipliers = np.cumprod(np.full(X.shape[1], 0x9E3779B97F4A7C15, dtype=np.uint64))
    blocks = map(_to_bits, np.array_split(X, 1 + X.size // BLOCK_CELLS))
    hashes = np.concatenate([(bits ^ (bits >> np.uint64(32))) @ odd_multipliers for bits in blocks])
    order = np.argsort(hashes)
    tied_ranks = np.flatnonzero(np.diff(hashes[order]) == 0)
    has_collision = np.zeros(len(X), dtype=bool)
    has_collision[order[tied_ranks]] = True
    has_collision[order[tied_ranks + 1]] = True
    return np.flatnonzero(has_collision)


def _to_bits(X: np.ndarray) -> np.ndarray:
    """Return the bit patterns of float64 values as a C-contiguous uint64 array."""
    # Adding 0.0 converts -0.0 to 0.0.
    return np.add(X, 0.0, order="C").view(np.uint64)
