"""The weightings, which set the weight of each of the k neighbor ranks in a vote."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from knnlab.utils.errors import InputError, get_registered

# Maps distances of shape (n_queries, k) to weights of the same shape, as in scikit-learn.
type WeightFunction = Callable[[np.ndarray], np.ndarray]
type Weights = str | WeightFunction

VOTE_TIES = ("nearest", "smallest")


@dataclass(frozen=True)
class Weighting:
    """A rule that computes the weights of k ranks from their distances.

    Attributes
    ----------
    compute_weights : callable
        Takes sorted distances of shape (n_queries, k + 1) and the number of features. Returns
        weights of shape (n_queries, k), or (1, k) if they are the same for all queries.
    is_cumulative : bool, default=False
        Whether a rank's weight is independent of k, so that one pass serves every k.
    """

    compute_weights: Callable[[np.ndarray, int], np.ndarray]
    is_cumulative: bool = False


def _compute_uniform_weights(distances: np.ndarray, n_features: int) -> np.ndarray:
    return np.ones((1, distances.shape[1] - 1))


def _compute_inverse_distance_weights(distances: np.ndarray, n_features: int) -> np.ndarray:
    """Return 1 / distance. If a query has neighbors at distance 0, only those vote."""
    with np.errstate(divide="ignore"):
        weights = 1 / distances[:, :-1]
    has_exact_match = distances[:, 0] == 0
    weights[has_exact_match] = distances[has_exact_match, :-1] == 0
    return weights


def _compute_exponential_weights(distances: np.ndarray, n_features: int) -> np.ndarray:
    """Return exp(-distance), scaled so that the nearest neighbor has weight 1."""
    return np.exp(distances[:, :1] - distances[:, :-1])


def _make_kernel_weighting(kernel: WeightFunction) -> Weighting:
    """Build a weighting from a kernel of u, the distance divided by that of neighbor k + 1."""

    def compute_weights(distances: np.ndarray, n_features: int) -> np.ndarray:
        # The factor keeps u below 1, so that the weights are never all zero.
        bandwidths = distances[:, -1:] * (1 + 1e-6)
        inverse_bandwidths = 1 / np.where(bandwidths == 0, 1, bandwidths)
        return kernel(distances[:, :-1] * inverse_bandwidths)

    return Weighting(compute_weights)


def _evaluate_gaussian_kernel(u: np.ndarray) -> np.ndarray:
    """Return the unnormalized normal density, with u = 1 at its 1 / (2k + 2) quantile."""
    k = u.shape[1]
    quantile = NormalDist().inv_cdf(1 / (2 * (k + 1)))
    return np.exp(-0.5 * (u * quantile) ** 2)


def _compute_rank_weights(distances: np.ndarray, n_features: int) -> np.ndarray:
    """Return k, k - 1, ..., 1."""
    k = distances.shape[1] - 1
    return np.arange(k, 0, -1, dtype=np.float64)[None]


def _compute_samworth_weights(distances: np.ndarray, n_features: int) -> np.ndarray:
    """Return the weights of Samworth (2012), "Optimal Weighted Nearest Neighbour Classifiers"."""
    k = distances.shape[1] - 1
    increments = np.diff(np.arange(k + 1.0) ** (1 + 2 / n_features))
    slope = n_features / (2 * k ** (2 / n_features))
    weights = (1 + n_features / 2 - slope * increments) / k
    return weights[None]


CLASSIC_WEIGHTS = {
    "uniform": Weighting(_compute_uniform_weights, is_cumulative=True),
    "distance": Weighting(_compute_inverse_distance_weights, is_cumulative=True),
    "triangular": _make_kernel_weighting(lambda u: 1 - u),
    "epanechnikov": _make_kernel_weighting(lambda u: 1 - u * u),
    "biweight": _make_kernel_weighting(lambda u: (1 - u * u) ** 2),
    "triweight": _make_kernel_weighting(lambda u: (1 - u * u) ** 2 * (1 - u * u)),
    "cosine": _make_kernel_weighting(lambda u: np.cos(np.pi / 2 * u)),
    "gaussian": _make_kernel_weighting(_evaluate_gaussian_kernel),
    "rank": Weighting(_compute_rank_weights),
    "samworth": Weighting(_compute_samworth_weights),
}
# The weightings for the learned metric, whose scale is fitted to suit "exponential".
LEARNED_WEIGHTS = {
    "exponential": Weighting(_compute_exponential_weights, is_cumulative=True),
    "peaked": _make_kernel_weighting(lambda u: (1 - u) ** 2),
}
WEIGHTS = CLASSIC_WEIGHTS | LEARNED_WEIGHTS


def get_weights_name(weights: Weights) -> str:
    """Return `weights` if it is a string, and otherwise its ``__name__`` or "custom"."""
    if isinstance(weights, str):
        return weights
    return getattr(weights, "__name__", "custom")


def resolve_weighting(weights: Weights) -> Weighting:
    """Convert the `weights` hyperparameter to a `Weighting`.

    Parameters
    ----------
    weights : str or callable
        A key of `WEIGHTS`, or a function that maps distances of shape (n_queries, k) to weights of
        the same shape, as in scikit-learn. A function's result is validated on every call.

    Returns
    -------
    Weighting

    Raises
    ------
    ParameterError
        If `weights` is neither callable nor a key of `WEIGHTS`.
    """
    if callable(weights):
        return Weighting(lambda distances, _: _call_weight_function(weights, distances[:, :-1]))
    return get_registered("weights", weights, WEIGHTS)


def _call_weight_function(weight_function: WeightFunction, distances: np.ndarray) -> np.ndarray:
    """Call a user's function, validate its weights, and scale each row to a maximum of 1."""
    message_prefix = f"The weight function {get_weights_name(weight_function)}"
    try:
        with np.errstate(all="ignore"):
            weights = np.array(weight_function(distances.copy()), dtype=np.float64)
    except Exception as error:
        raise InputError(f"{message_prefix} failed: {type(error).__name__}: {error}") from error
    if weights.shape != distances.shape:
        raise InputError(
            f"{message_prefix} must return one weight for each distance, but returned shape "
            f"{weights.shape} for distances of shape {distances.shape}."
        )

    # 1 / d is infinite at distance 0. As with weights="distance", only those neighbors then vote.
    is_exact_match = np.isposinf(weights) & (distances == 0)
    weights = np.where(is_exact_match.any(axis=1, keepdims=True), is_exact_match, weights)
    is_invalid = ~(np.isfinite(weights) & (weights >= 0))
    if is_invalid.any():
        raise InputError(
            f"{message_prefix} must return weights that are finite and not negative, but returned "
            f"{weights[is_invalid][0]:g} for the distance {distances[is_invalid][0]:g}."
        )
    max_weights = weights.max(axis=1, keepdims=True)
    if not max_weights.all():
        raise InputError(
            f"{message_prefix} must return at least one positive weight for each query, but "
            "returned weight 0 for every neighbor of a query whose nearest neighbor is at distance "
            f"{distances[max_weights.argmin(), 0]:g}."
        )
    return weights / max_weights
