"""Exact k-nearest neighbors, with every k and weighting evaluated from one neighbor search."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from knnlab.estimators.classifier import KNeighborsClassifierCV
    from knnlab.estimators.loading import load_model
    from knnlab.estimators.regressor import KNeighborsRegressorCV
    from knnlab.neighbors.reference import knn_classifier, knn_regression

__all__ = [
    "KNeighborsClassifierCV",
    "KNeighborsRegressorCV",
    "knn_classifier",
    "knn_regression",
    "load_model",
]

# Each name is imported on first access, so that importing a submodule does not load scikit-learn.
_MODULE_BY_NAME = {
    "KNeighborsClassifierCV": "knnlab.estimators.classifier",
    "KNeighborsRegressorCV": "knnlab.estimators.regressor",
    "knn_classifier": "knnlab.neighbors.reference",
    "knn_regression": "knnlab.neighbors.reference",
    "load_model": "knnlab.estimators.loading",
}


def __getattr__(name: str) -> object:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'knnlab' has no attribute {name!r}")
    return getattr(import_module(_MODULE_BY_NAME[name]), name)
