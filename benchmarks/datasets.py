"""Load or generate the datasets of the speed benchmarks."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import rdata
from sklearn.datasets import make_classification

PROJECT_ROOT = Path(__file__).parents[1]
# The default is the data directory of Debian's r-cran-mlbench package.
MLBENCH_DIRECTORY = Path(os.environ.get("MLBENCH", "/usr/lib/R/site-library/mlbench/data"))

# X of shape (n_samples, n_features), and y of shape (n_samples,).
type DataArrays = tuple[np.ndarray, np.ndarray]
type DataLoader = Callable[[], DataArrays]


def load_mlbench(
    name: str, target: str, dropped_columns: tuple[str, ...] = ()
) -> tuple[pd.DataFrame, np.ndarray]:
    """Load a dataset of the R package mlbench from `MLBENCH_DIRECTORY`.

    Parameters
    ----------
    name : str
        Name of the dataset.
    target : str
        Name of the target column.
    dropped_columns : tuple of str, default=()
        Columns to exclude from the features.

    Returns
    -------
    X : DataFrame of shape (n_samples, n_features)
        The features.
    y : ndarray of shape (n_samples,)
        The target, as strings.
    """
    # rdata warns that the files do not declare their encoding.
    with warnings.catch_warnings(action="ignore"):
        frame = rdata.read_rda(MLBENCH_DIRECTORY / f"{name}.rda")[name].rename(columns=str)
    return frame.drop(columns=[target, *dropped_columns]), frame[target].to_numpy(dtype=str)


def make_synthetic(n_samples: int, n_features: int, n_classes: int) -> DataArrays:
    """Generate a classification dataset with at most 50 informative features and a fixed seed."""
    return make_classification(
        n_samples,
        n_features,
        n_informative=min(n_features, 50),
        n_redundant=0,
        n_classes=n_classes,
        n_clusters_per_class=1 if n_classes > 2 else 2,
        random_state=0,
    )


def load_glass() -> DataArrays:
    """Load the lesson's Glass dataset."""
    frame = pd.read_csv(PROJECT_ROOT / "data" / "glass.csv")
    return frame.drop(columns="Type").to_numpy(), frame["Type"].to_numpy()


def make_dataset2() -> DataArrays:
    """Generate the lesson's dataset 2, which has 700 samples and 500 features."""
    return make_classification(700, 500, n_informative=359, random_state=42)


def load_satellite() -> DataArrays:
    """Load mlbench's Satellite, or synthetic data of its shape if mlbench is not installed."""
    if not MLBENCH_DIRECTORY.exists():
        return make_synthetic(6_435, 36, 6)
    return _load_mlbench_arrays("Satellite", "classes")


def load_letter() -> DataArrays:
    """Load mlbench's LetterRecognition, or synthetic data of its shape if it is not installed."""
    if not MLBENCH_DIRECTORY.exists():
        return make_synthetic(20_000, 16, 26)
    return _load_mlbench_arrays("LetterRecognition", "lettr")


def make_duplicate_rows() -> DataArrays:
    """Generate 20,000 samples that have only 81 distinct feature vectors."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (20_000, 4)).astype(float)
    y = (X.sum(axis=1) + rng.normal(size=len(X)) > 4).astype(int)
    return X, y


def make_one_hot() -> DataArrays:
    """Generate 8,000 samples of five one-hot encoded features with 12 categories each."""
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 12, (8_000, 5))
    X = np.eye(12)[codes].reshape(len(codes), -1)
    y = (codes[:, :2].sum(axis=1) + rng.integers(0, 6, len(codes))) // 9
    return X, y


def write_csv(path: Path, X: np.ndarray, y: np.ndarray) -> None:
    """Write a CSV file with the feature columns x0, x1, ... and the class column `label`."""
    frame = pd.DataFrame(X).add_prefix("x").assign(label=[f"c{label}" for label in y])
    frame.to_csv(path, index=False, float_format="%.6g")


def _load_mlbench_arrays(name: str, target: str) -> DataArrays:
    frame, labels = load_mlbench(name, target)
    _, y = np.unique(labels, return_inverse=True)
    return np.ascontiguousarray(frame, dtype=float), y
