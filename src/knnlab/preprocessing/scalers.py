"""The affine scalers, each of which fits an offset and a scale."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# An offset of shape (n_scaled,), and a scale: factors of shape (n_scaled,), or a matrix of shape
# (n_scaled, n_scaled). The features after the first n_scaled are left unchanged.
type AffineMap = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Scaler:
    """A scaling method and its limits.

    Attributes
    ----------
    fit : callable
        Maps `X` of shape (n_samples, n_features) and `y` of shape (n_samples,) to an `AffineMap`.
    is_supervised : bool
        Whether `fit` uses `y`, which then holds class indices. A supervised scaler also scales
        the one-hot indicators.
    max_default_features : float
        The largest number of encoded features for which a standard k-NN search includes it.
    max_features : float
        The largest number of features that it accepts.
    """

    fit: Callable[[np.ndarray, np.ndarray], AffineMap]
    is_supervised: bool = False
    max_default_features: float = np.inf
    max_features: float = np.inf


def replace_zero_scale(scale: float) -> float:
    """Return `scale`, or 1 if it is zero, so that it can be used as a divisor."""
    return 1 if scale == 0 else scale


def _invert_scales(scales: np.ndarray) -> np.ndarray:
    """Return ``1 / scales``, with 1 for a scale of zero."""
    return 1 / np.where(scales > 0, scales, 1)


def _compute_mean_and_variance(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Shifting by the first row makes the variance of a constant column exactly zero.
    deviations = X - X[0]
    shifted_mean = deviations.mean(axis=0)
    deviations -= shifted_mean
    return X[0] + shifted_mean, np.einsum("ij,ij->j", deviations, deviations) / len(X)


def _compute_matrix_power(covariance: np.ndarray, power: float, ridge: float) -> np.ndarray:
    """Return ``covariance + ridge * I`` raised to `power`, by eigendecomposition."""
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    return (eigenvectors * (eigenvalues + ridge) ** power) @ eigenvectors.T


def _decompose_by_class(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's class mean, and its deviation from that mean. Both have the shape of X."""
    _, class_indices, class_counts = np.unique(y, return_inverse=True, return_counts=True)
    class_starts = np.cumsum(class_counts) - class_counts
    class_sums = np.add.reduceat(X[np.argsort(class_indices)], class_starts)
    X_between = (class_sums / class_counts[:, None])[class_indices]
    return X_between, X - X_between


def _fit_identity(X: np.ndarray, y: np.ndarray) -> AffineMap:
    return np.zeros(0), np.ones(0)


def _fit_standard(X: np.ndarray, y: np.ndarray) -> AffineMap:
    mean, variance = _compute_mean_and_variance(X)
    return mean, _invert_scales(np.sqrt(variance))


def _fit_minmax(X: np.ndarray, y: np.ndarray) -> AffineMap:
    minimum = X.min(axis=0)
    return minimum, _invert_scales(X.max(axis=0) - minimum)


def _fit_robust(X: np.ndarray, y: np.ndarray) -> AffineMap:
    from knnlab.preprocessing.kernels import compute_quantiles  # numba is slow to import.

    lower_quartile, median, upper_quartile = compute_quantiles(X, [0.25, 0.5, 0.75])
    return median, _invert_scales(upper_quartile - lower_quartile)


def _fit_damped(X: np.ndarray, y: np.ndarray) -> AffineMap:
    """Shrink the high-variance features without inflating the low-variance ones."""
    mean, variance = _compute_mean_and_variance(X)
    return mean, _invert_scales(np.sqrt(variance + np.median(variance)))


def _fit_whitened(X: np.ndarray, y: np.ndarray) -> AffineMap:
    """Apply the damped scaling, then shrink the principal axes of above-average variance."""
    mean, factors = _fit_damped(X, y)
    X_damped = (X - mean) * factors
    covariance = X_damped.T @ X_damped / len(X)
    mean_variance = np.trace(covariance) / len(covariance)
    whitening = _compute_matrix_power(covariance, -0.5, ridge=replace_zero_scale(mean_variance))
    return mean, factors[:, None] * whitening


def _fit_relevance(X: np.ndarray, y: np.ndarray) -> AffineMap:
    """Standardize, then weight each feature by its correlation ratio with the classes."""
    mean, factors = _fit_standard(X, y)
    X_between, _ = _decompose_by_class((X - mean) * factors, y)
    explained_variance = np.einsum("ij,ij->j", X_between, X_between) / len(X)
    return mean, factors * np.sqrt(explained_variance + 1e-6)


def _fit_discriminant(X: np.ndarray, y: np.ndarray) -> AffineMap:
    """Whiten the within-class covariance, then scale up the axes that separate the class means."""
    mean, factors = _fit_standard(X, y)
    X_between, X_within = _decompose_by_class((X - mean) * factors, y)
    whitening = _compute_matrix_power(X_within.T @ X_within / len(X), -0.5, ridge=0.05)
    between_covariance = whitening @ (X_between.T @ X_between / len(X)) @ whitening
    between_root = _compute_matrix_power(between_covariance, 0.5, ridge=0.2)
    return mean, (factors[:, None] * whitening) @ between_root


# The scaling of the default model. It is not affine, and `metric_learning` implements it.
LEARNED_SCALING = "learned"
SCALERS = {
    "none": Scaler(_fit_identity),
    "standard": Scaler(_fit_standard),
    "minmax": Scaler(_fit_minmax),
    "robust": Scaler(_fit_robust),
    "damped": Scaler(_fit_damped),
    "whitened": Scaler(_fit_whitened, max_default_features=0, max_features=3000),
    "relevance": Scaler(_fit_relevance, is_supervised=True),
    "discriminant": Scaler(
        _fit_discriminant, is_supervised=True, max_default_features=300, max_features=3000
    ),
}
