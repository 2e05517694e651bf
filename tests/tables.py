"""Small datasets that many tests use."""

from pathlib import Path

import numpy as np
import pandas as pd

from knnlab.data.dataset import Dataset

GLASS_PATH = Path(__file__).parents[1] / "data" / "glass.csv"


def load_glass_arrays():
    """Return the features `X` and the integer class labels `y` of the Glass dataset."""
    table = np.loadtxt(GLASS_PATH, delimiter=",", skiprows=1)
    return table[:, :-1], table[:, -1].astype(int)


def load_glass():
    """Return the Glass dataset as a `Dataset`."""
    return Dataset.from_arrays(*load_glass_arrays(), is_classification=True)


def make_blobs(n_samples=120, n_features=4, n_classes=3, seed=0):
    """Generate Gaussian features on scales from 1 to 10, of which only the first is informative.

    Parameters
    ----------
    n_samples, n_features : int
        The numbers of samples and features.
    n_classes : int
        The number of balanced, overlapping classes, or 0 for a regression target.
    seed : int
        The random seed.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
        Continuous values, so no distances are tied.
    y : ndarray of shape (n_samples,)
    """
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_samples, n_features))
    y = np.arange(n_samples) % n_classes if n_classes else rng.normal(size=n_samples)
    X[:, 0] += y
    return X * np.logspace(0, 1, n_features), y


def make_houses(n_samples, is_classification, seed=0):
    """Generate house prices from a skewed, an incomplete and a categorical feature.

    Parameters
    ----------
    n_samples : int
        The number of samples.
    is_classification : bool
        Whether the target is the price class ("low", "middle" or "high") rather than the price.
    seed : int
        The random seed.

    Returns
    -------
    X : DataFrame
        The columns "area", "age", "town" and the uninformative "noise".
    y : ndarray of shape (n_samples,)
    """
    rng = np.random.default_rng(seed)
    area = rng.lognormal(4, 0.5, n_samples)
    age = rng.integers(0, 80, n_samples).astype(float)
    town_codes = rng.choice(3, n_samples, p=[0.5, 0.3, 0.2])
    price = area * (1 + town_codes / 2) * np.exp(-age / 100 + rng.normal(0, 0.1, n_samples))
    age[rng.random(n_samples) < 0.1] = np.nan
    town = np.take(["north", "east", "west"], town_codes)
    X = pd.DataFrame({"area": area, "age": age, "town": town, "noise": rng.normal(size=n_samples)})
    if is_classification:
        return X, np.take(["low", "middle", "high"], np.searchsorted([45, 90], price))
    return X, price
