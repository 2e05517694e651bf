"""The distance metrics, each expressed through a reduced distance between preprocessed rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# Two distances, or two vote totals, are tied if their relative difference is within this tolerance.
TIE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class DistanceMetric:
    """A metric that is a monotone function of ``sum(abs(difference) ** power)`` between points.

    Attributes
    ----------
    power : {1, 2}
        The exponent of that sum, the reduced distance.
    preprocess_rows : callable, default=np.asarray
        Maps rows of shape (n_rows, n_features) to points of shape (n_rows, n_coordinates).
    rdist_to_dist : callable, default=np.asarray
        Maps reduced distances to distances, preserving their order. It may overwrite its argument.
    """

    power: int
    preprocess_rows: Callable[[np.ndarray], np.ndarray] = np.asarray
    rdist_to_dist: Callable[[np.ndarray], np.ndarray] = np.asarray


def _project_onto_unit_sphere(X: np.ndarray) -> np.ndarray:
    """Normalize the rows of `X`, and append a coordinate that is 1 only for an all-zero row.

    All-zero rows thus have cosine distance 0 from each other, and 1 from every other row.
    """
    norms = np.sqrt(np.einsum("ij,ij->i", X, X))[:, None]
    is_zero = norms == 0
    points = np.empty((len(X), X.shape[1] + 1))
    np.divide(X, np.where(is_zero, 1, norms), out=points[:, :-1])
    points[:, -1:] = is_zero
    return points


def _convert_to_cosine_distances(rdists: np.ndarray) -> np.ndarray:
    """Convert squared Euclidean distances between unit vectors to 1 - cos(angle)."""
    # Rounding gives parallel rows a tiny positive distance, which no relative tolerance ties to 0.
    return np.where(rdists < 1e-26, 0.0, rdists / 2)


DISTANCE_METRICS = {
    "euclidean": DistanceMetric(power=2, rdist_to_dist=lambda rdists: np.sqrt(rdists, out=rdists)),
    "manhattan": DistanceMetric(power=1),
    "cosine": DistanceMetric(
        power=2,
        preprocess_rows=_project_onto_unit_sphere,
        rdist_to_dist=_convert_to_cosine_distances,
    ),
}
