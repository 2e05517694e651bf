"""Compare the default estimators with CatBoost and a random forest, or run an ablation study.

python benchmarks/accuracy.py [--development] [--steps]
"""

import warnings
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from time import perf_counter
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from knnlab import KNeighborsClassifierCV, KNeighborsRegressorCV
from knnlab.preprocessing.metric_learning import learned_metric
from public_tables import DEVELOPMENT_DATASETS, HOLDOUT_DATASETS, PublicDataset, iter_folds
from timing import print_header, print_row

WARMUP_SAMPLES = 300

# Maps `is_classification` to a context manager that yields an estimator, to be fitted within it.
type EstimatorFactory = Callable[[bool], AbstractContextManager[BaseEstimator]]


@contextmanager
def make_competitor(
    classifier_class: type, regressor_class: type, is_classification: bool, **params: Any
) -> Iterator[BaseEstimator]:
    """Yield a pipeline of median imputation, one-hot encoding and an estimator with `params`."""
    preprocessor = make_column_transformer(
        (SimpleImputer(strategy="median"), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    estimator_class = classifier_class if is_classification else regressor_class
    yield make_pipeline(preprocessor, estimator_class(**params))


@contextmanager
def make_knnlab_estimator(
    is_classification: bool, ablated: tuple[str, ...] = (), **params: Any
) -> Iterator[BaseEstimator]:
    """Yield a knnlab estimator, with components of the learned metric disabled.

    No public parameter disables a component, so `learned_metric` is patched within the context.

    Parameters
    ----------
    is_classification : bool
        Whether to yield the classifier or the regressor.
    ablated : tuple of {"feature_weights", "linear_predictor", "features", "trend"}, default=()
        The components to disable. "feature_weights" takes full effect only together with "trend".
    **params : dict
        Parameters of the estimator.

    Yields
    ------
    KNeighborsClassifierCV or KNeighborsRegressorCV
        The unfitted estimator.
    """
    fit_feature_weights = learned_metric.fit_feature_weights

    def fit_weights_without_trend(*args: Any, **kwargs: Any) -> tuple[np.ndarray, float]:
        weight_factors, _ = fit_feature_weights(*args, **kwargs)
        if "feature_weights" in ablated:
            weight_factors = np.ones_like(weight_factors)
        return weight_factors, 0.0

    patches: dict[str, dict[str, Any]] = {
        "feature_weights": {"COMPONENT_STD_OFFSET": 1e9},
        "linear_predictor": {"INITIAL_PREDICTOR_DISTANCE": 1e-12},
        "features": {"INITIAL_FEATURE_DISTANCE": 1e-12},
        "trend": {"fit_feature_weights": fit_weights_without_trend},
    }
    estimator_class = KNeighborsClassifierCV if is_classification else KNeighborsRegressorCV
    with ExitStack() as stack:
        for component in ablated:
            stack.enter_context(patch.multiple(learned_metric, **patches[component]))
        yield estimator_class(**params)


def _make_ablation_factory(*ablated: str) -> EstimatorFactory:
    return partial(make_knnlab_estimator, ablated=ablated, scaling="learned")


COMPARISON_FACTORIES: dict[str, EstimatorFactory] = {
    "CatBoost": partial(
        make_competitor, CatBoostClassifier, CatBoostRegressor, verbose=0, allow_writing_files=False
    ),
    "random forest": partial(
        make_competitor, RandomForestClassifier, RandomForestRegressor, random_state=0, n_jobs=-1
    ),
    "knnlab": make_knnlab_estimator,
}
ABLATION_FACTORIES: dict[str, EstimatorFactory] = {
    "a grid search over k and weights, standardised": partial(
        make_knnlab_estimator,
        n_neighbors=range(1, 50, 2),
        weights=["uniform", "distance"],
        metric="euclidean",
        scaling="standard",
    ),
    "the whole search over plain k-NN": partial(
        make_knnlab_estimator, weights=["uniform", "distance", "biweight"]
    ),
    "monotone scaling, calibrated": _make_ablation_factory(
        "feature_weights", "linear_predictor", "trend"
    ),
    "+ feature weights": _make_ablation_factory("linear_predictor", "trend"),
    "+ the additive model's linear predictor": _make_ablation_factory("trend"),
    "+ trend adjustment": _make_ablation_factory(),
    "+ whitened as an alternative: the default": make_knnlab_estimator,
    "for comparison, the linear predictor as the only coordinate": _make_ablation_factory(
        "features", "trend"
    ),
}


def evaluate_estimator(
    factory: EstimatorFactory, is_classification: bool, X: pd.DataFrame, y: np.ndarray
) -> dict[str, float]:
    """Score the pooled out-of-fold predictions of an estimator.

    Parameters
    ----------
    factory : EstimatorFactory
        Provides a new estimator for each fold.
    is_classification : bool
        Whether `y` holds class indices.
    X : DataFrame of shape (n_samples, n_features)
        The features.
    y : ndarray of shape (n_samples,)
        The target.

    Returns
    -------
    dict of str to float
        "accuracy" in percent and "log loss" for classification, or "R²" in percent for regression.
        The last key, "s", is the mean duration of a fit in seconds.
    """
    predictions = np.zeros((len(y), y.max() + 1) if is_classification else len(y))
    fit_durations = []
    for train_indices, test_indices in iter_folds(y, is_classification):
        with factory(is_classification) as estimator:
            start_time = perf_counter()
            estimator.fit(X.iloc[train_indices], y[train_indices])
            fit_durations.append(perf_counter() - start_time)
        X_test = X.iloc[test_indices]
        if is_classification:
            predictions[np.ix_(test_indices, estimator.classes_)] = estimator.predict_proba(X_test)
        else:
            predictions[test_indices] = estimator.predict(X_test)

    if is_classification:
        scores = {
            "accuracy": 100 * np.mean(predictions.argmax(axis=1) == y),
            "log loss": log_loss(y, predictions),
        }
    else:
        scores = {"R²": 100 * r2_score(y, predictions)}
    return scores | {"s": np.mean(fit_durations)}


def benchmark_estimators(
    datasets: list[PublicDataset], factories: dict[str, EstimatorFactory]
) -> None:
    """Print the scores of each estimator on each subset of each dataset, and then their means."""
    # Warm up, so that numba compilation is not counted as fit time.
    for _, X, y in datasets[0].iter_subsets():
        evaluate_estimator(
            make_knnlab_estimator,
            datasets[0].is_classification,
            X[:WARMUP_SAMPLES],
            y[:WARMUP_SAMPLES],
        )

    print_header("table", "rows x columns", *factories)
    records = []
    for dataset in datasets:
        for subset_name, X, y in dataset.iter_subsets():
            cells = []
            for estimator_name, factory in factories.items():
                scores = evaluate_estimator(factory, dataset.is_classification, X, y)
                cells.append(" / ".join(f"{value:.3g}" for value in scores.values()))
                records += [
                    (f"{score_name}, {subset_name}", dataset.name, estimator_name, value)
                    for score_name, value in scores.items()
                ]
            print_row(dataset.name, f"{len(X):,} x {X.shape[1]}", *cells)
    results = pd.DataFrame(records, columns=["score", "dataset", "estimator", "value"])
    print_summary(results, list(factories))


def print_summary(results: pd.DataFrame, estimator_names: list[str]) -> None:
    """Print each score's mean over the datasets, and compare the last estimator with the first.

    `results` has the columns "score", "dataset", "estimator" and "value".
    """
    comparison_titles = ("last minus first (standard error)", "median", "last is higher on")
    print_header("mean over tables", "tables", *estimator_names, *comparison_titles)
    for score_name, score_results in results.groupby("score"):
        values = score_results.pivot(index="dataset", columns="estimator", values="value")
        differences = values[estimator_names[-1]] - values[estimator_names[0]]
        decimals = 3 if "loss" in score_name else 2
        print_row(
            score_name,
            len(differences),
            *(f"{values[name].mean():.{decimals}f}" for name in estimator_names),
            f"{differences.mean():+.{decimals}f} ({differences.sem():.{decimals}f})",
            f"{differences.median():+.{decimals}f}",
            (differences > 0).sum(),
        )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        "--development",
        action="store_true",
        help="use the development datasets instead of the hold-out datasets",
    )
    parser.add_argument(
        "--steps",
        action="store_true",
        help="run the ablation study instead of the comparison with other models",
    )
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "The least populated class")
    benchmark_estimators(
        DEVELOPMENT_DATASETS if args.development else HOLDOUT_DATASETS,
        ABLATION_FACTORIES if args.steps else COMPARISON_FACTORIES,
    )


if __name__ == "__main__":
    main()
