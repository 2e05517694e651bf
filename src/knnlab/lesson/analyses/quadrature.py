"""The exact mean and variance of k-NN regression over all samples from a known process.

The probability mass m within the distance of neighbor k+1 is Beta(k+1, n-k). Given m, the k
nearer points are independent and uniform on a window of half-width m. The window is centered on
the query, or shifted inward at an edge of [-1, 1]. Each moment is therefore one integral over m.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from knnlab.lesson.analyses.data_generating_process import DataGeneratingProcess

# Gauss-Legendre nodes per panel, in the integrals over m and over x.
MASS_NODE_COUNT = 32
X_NODE_COUNT = 12
# Integrals are split at up to this many jumps and corners. If there are more, each matters little.
MAX_SINGULARITIES = 6


class FitMoments(NamedTuple):
    """The mean of the fit at each query, and the two components of its variance.

    Attributes
    ----------
    mean : ndarray of shape (n_queries,)
        The expected fit.
    variance_from_noise : ndarray of shape (n_queries,)
        The variance due to the noise in the neighbors' targets.
    variance_from_positions : ndarray of shape (n_queries,)
        The variance due to the neighbors' positions.
    """

    mean: np.ndarray
    variance_from_noise: np.ndarray
    variance_from_positions: np.ndarray


def compute_fit_moments(
    process: DataGeneratingProcess, x: np.ndarray, n: int, k: int
) -> FitMoments:
    """Compute the moments of the k-NN fit at the 1-D queries `x`, for samples of size `n`."""
    if k == n:
        # Every point is a neighbor, so the window is all of [-1, 1].
        masses = np.ones((len(x), 1))
        probabilities = np.ones((len(x), 1))
    else:
        masses, probabilities = _discretize_mass(_compute_mass_breakpoints(process, x), n, k)
    left = np.clip(x[:, None] - masses, -1, 1 - 2 * masses)
    right = left + 2 * masses
    window_mean, window_variance, noise_variance = process.compute_window_moments(left, right)
    mean = (probabilities * window_mean).sum(axis=1)
    squared_deviations = (window_mean - mean[:, None]) ** 2 + window_variance / k
    return FitMoments(
        mean=mean,
        variance_from_noise=(probabilities * noise_variance).sum(axis=1) / k,
        variance_from_positions=(probabilities * squared_deviations).sum(axis=1),
    )


def compute_excess_error(
    process: DataGeneratingProcess, x: np.ndarray, n: int, k: int
) -> np.ndarray:
    """Compute bias² + variance, the expected squared error above the noise, at each of `x`."""
    moments = compute_fit_moments(process, x, n, k)
    bias = moments.mean - process.evaluate_curve(x)
    return bias**2 + moments.variance_from_noise + moments.variance_from_positions


def integrate_excess_error(
    process: DataGeneratingProcess, half_width: float, n: int, k: int
) -> float:
    """Compute the mean excess error over |x| <= `half_width`, for samples of size `n`."""
    low, high = _compute_mass_bounds(n, k)
    # The error changes quickly where the window starts to reach an edge, a jump or a corner.
    offsets = [-high, -(low + high) / 2, -low, 0, low, (low + high) / 2, high]
    breakpoints = np.add.outer([-1, 1, *_list_singularities(process)], offsets).ravel()
    panel_edges = np.union1d(
        np.linspace(-half_width, half_width, 5), breakpoints.clip(-half_width, half_width)
    )
    x, weights = _make_composite_rule(panel_edges, X_NODE_COUNT)
    return float((weights * compute_excess_error(process, x, n, k)).sum() / (2 * half_width))


def _list_singularities(process: DataGeneratingProcess) -> list[float]:
    return [*process.shape.jumps, *process.shape.corners][:MAX_SINGULARITIES]


def _compute_mass_breakpoints(process: DataGeneratingProcess, x: np.ndarray) -> np.ndarray:
    """Return the masses at which each query's window reaches an edge, a jump or a corner.

    The shape is (n_queries, 1 + n_singularities).
    """
    edge_distances = 1 - np.abs(x)[:, None]
    distances = np.abs(x[:, None] - np.array(_list_singularities(process)))
    # After the window has reached the edge, its other side grows twice as fast.
    return np.hstack([edge_distances, np.minimum(distances, (distances + edge_distances) / 2)])


def _discretize_mass(breakpoints: np.ndarray, n: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return nodes and probabilities of Beta(k+1, n-k), each of shape (n_queries, n_nodes).

    Each query's panels are split at its row of `breakpoints`.
    """
    low, high = _compute_mass_bounds(n, k)
    # A breakpoint outside the bounds needs no split, so an evenly spaced one replaces it.
    uniform_edges = np.linspace(low, high, breakpoints.shape[1] + 2)[1:-1]
    is_inside = (low + 1e-9 < breakpoints) & (breakpoints < high - 1e-9)
    inner_edges = np.where(is_inside, breakpoints, uniform_edges)
    panel_edges = np.pad(np.sort(inner_edges), [(0, 0), (1, 1)], constant_values=(low, high))
    masses, weights = _make_composite_rule(panel_edges, MASS_NODE_COUNT)
    log_density = k * np.log(masses) + (n - k - 1) * np.log1p(-masses)
    weights = weights * np.exp(log_density - log_density.max())
    return masses, weights / weights.sum(axis=1, keepdims=True)


def _compute_mass_bounds(n: int, k: int) -> tuple[float, float]:
    """Return an interval outside which Beta(k+1, n-k) has negligible probability."""
    mean = (k + 1) / (n + 1)
    sd = (mean * (1 - mean) / (n + 2)) ** 0.5
    margin = 7 * sd + 25 / n
    return max(0.0, mean - margin), min(1.0, mean + margin)


def _make_composite_rule(panel_edges: np.ndarray, node_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return Gauss-Legendre nodes and weights for the panels on the last axis of `panel_edges`."""
    unit_nodes, unit_weights = _get_gauss_legendre_rule(node_count)
    half_widths = np.diff(panel_edges)[..., None] / 2
    nodes = panel_edges[..., :-1, None] + half_widths * (unit_nodes + 1)
    weights = half_widths * unit_weights
    shape = (*panel_edges.shape[:-1], -1)
    return nodes.reshape(shape), weights.reshape(shape)


@cache
def _get_gauss_legendre_rule(node_count: int) -> tuple[np.ndarray, np.ndarray]:
    return np.polynomial.legendre.leggauss(node_count)
