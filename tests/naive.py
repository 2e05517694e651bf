"""A naive k-NN for one query in pure Python, which shares no code with the package."""

import math
from functools import lru_cache
from statistics import NormalDist


def compute_distance(row, query, metric):
    """Return the "manhattan", "euclidean" or "cosine" distance between two sequences."""
    if metric == "manhattan":
        return math.fsum(abs(left - right) for left, right in zip(row, query, strict=True))
    if metric == "euclidean":
        return math.dist(row, query)
    norm_product = math.hypot(*row) * math.hypot(*query)
    if norm_product == 0:
        return 1.0 if any(row) or any(query) else 0.0
    dot_product = math.fsum(left * right for left, right in zip(row, query, strict=True))
    distance = 1 - dot_product / norm_product
    return distance if distance > 1e-14 else 0.0


def compute_rank_weight(weights, rank, sorted_distances, k, n_features):
    """Return the weight of `rank`, from 1 to `k`, for a weighting's name or function."""
    distance = sorted_distances[rank - 1]
    if callable(weights):
        return float(weights(distance))
    if weights == "distance":
        if sorted_distances[0] == 0:
            return 1.0 if distance == 0 else 0.0
        return 1 / distance

    bandwidth = sorted_distances[min(k, len(sorted_distances) - 1)]
    u = distance / (bandwidth * (1 + 1e-6)) if bandwidth else 0.0
    exponent = 1 + 2 / n_features
    increment = rank**exponent - (rank - 1) ** exponent
    return {
        "uniform": 1,
        "triangular": 1 - u,
        "epanechnikov": 1 - u**2,
        "biweight": (1 - u**2) ** 2,
        "triweight": (1 - u**2) ** 3,
        "cosine": math.cos(math.pi * u / 2),
        "gaussian": NormalDist().pdf(u * abs(NormalDist().inv_cdf(1 / (2 * (k + 1))))),
        "exponential": math.exp(sorted_distances[0] - distance),
        "peaked": (1 - u) ** 2,
        "rank": k + 1 - rank,
        "samworth": (1 + n_features / 2 - n_features / (2 * k ** (2 / n_features)) * increment) / k,
    }[weights]


@lru_cache(maxsize=64)  # The tests repeat each query for every k and weighting.
def compute_tied_distances(rows, query, metric):
    """Return each row's distance from `query`. Nearly equal distances all take their minimum."""
    distances = [compute_distance(row, query, metric) for row in rows]
    return tuple(
        min(other for other in distances if math.isclose(distance, other, rel_tol=1e-9))
        for distance in distances
    )


def compute_row_weights(rows, query, k, weights, metric):
    """Return two lists: each training row's normalized vote weight, and its tied distance."""
    distances = list(compute_tied_distances(tuple(map(tuple, rows)), tuple(query), metric))
    sorted_distances = sorted(distances)
    weight_by_distance = dict.fromkeys(distances, 0)
    for rank in range(1, k + 1):
        rank_weight = compute_rank_weight(weights, rank, sorted_distances, k, len(query))
        weight_by_distance[sorted_distances[rank - 1]] += rank_weight
    # The rows at one distance divide the weight of their ranks equally.
    row_weights = [
        weight_by_distance[distance] / distances.count(distance) for distance in distances
    ]
    total_weight = sum(row_weights)
    return [weight / total_weight for weight in row_weights], distances


def predict_value(rows, targets, query, k, weights="uniform", metric="euclidean"):
    """Return the weighted mean target of the neighbors of `query`."""
    row_weights, _ = compute_row_weights(rows, query, k, weights, metric)
    return sum(weight * target for weight, target in zip(row_weights, targets, strict=True))


def predict_class(
    rows, labels, query, k, weights="uniform", metric="euclidean", vote_ties="nearest"
):
    """Return the winning label, and a dict of each label's fraction of the vote."""
    row_weights, distances = compute_row_weights(rows, query, k, weights, metric)
    votes = {}
    min_distances = {}
    for label, weight, distance in zip(labels, row_weights, distances, strict=True):
        votes[label] = votes.get(label, 0) + weight
        min_distances[label] = min(min_distances.get(label, math.inf), distance)

    min_tied_vote = max(votes.values()) * (1 - 1e-9)
    tied_labels = [label for label in sorted(votes) if votes[label] >= min_tied_vote]
    if vote_ties == "nearest":
        return min(tied_labels, key=min_distances.get), votes
    return tied_labels[0], votes
