"""Time prediction: the estimator against scikit-learn's, and the commands on many classes."""

import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.neighbors import KNeighborsClassifier

import datasets
from contenders import N_CORES
from datasets import DataLoader
from knnlab import KNeighborsClassifierCV
from timing import Workload, WorkloadSpec, print_header, print_row, run_command, time_interleaved

N_NEIGHBORS = 5
QUERY_COUNTS = (1, 10_000)
MAX_KD_TREE_FEATURES = 16
DATA_LOADERS: dict[str, DataLoader] = {
    "Glass": datasets.load_glass,
    "dataset 2": datasets.make_dataset2,
    "Satellite": datasets.load_satellite,
    "Letter": datasets.load_letter,
    "100,000 x 3": partial(datasets.make_synthetic, 100_000, 3, 2),
    "100,000 x 20": partial(datasets.make_synthetic, 100_000, 20, 20),
}


def benchmark_predict() -> None:
    """Time `predict` of standard 5-NN, of scikit-learn's fastest 5-NN and of the default model."""
    titles = ("knnlab, ms", "scikit-learn, ms", "ratio", "knnlab's default model, ms")
    print_header("training table", "new rows", *titles)
    standard_knn = KNeighborsClassifierCV(
        N_NEIGHBORS, weights="uniform", metric="euclidean", scaling="none", cv=2, n_jobs=N_CORES
    )
    default_model = KNeighborsClassifierCV(n_jobs=N_CORES)
    for (name, load_data), n_queries in product(DATA_LOADERS.items(), QUERY_COUNTS):
        X, _ = load_data()
        estimators = [standard_knn, default_model, *_list_sklearn_classifiers(X.shape[1])]
        specs = [
            WorkloadSpec(partial(_prepare_predict, estimator, load_data, n_queries))
            for estimator in estimators
        ]
        milliseconds = [1e3 * run.seconds for run in time_interleaved(specs)]
        standard_ms, default_ms = milliseconds[:2]
        sklearn_ms = min(milliseconds[2:])
        print_row(
            name,
            f"{n_queries:,}",
            f"{standard_ms:.3g}",
            f"{sklearn_ms:.3g}",
            f"{sklearn_ms / standard_ms:.1f}x",
            f"{default_ms:.3g}",
        )


def benchmark_many_classes() -> None:
    """Time `knnlab predict` and `knnlab evaluate` on 100,000 rows of 1,000 classes."""
    X, y = datasets.make_synthetic(120_000, 16, 1_000)
    train_size = 20_000
    commands = {
        "`knnlab predict`": "knnlab predict ../new.csv --out ../out.csv",
        "`knnlab evaluate`": "knnlab evaluate ../new.csv",
    }
    with tempfile.TemporaryDirectory() as directory:
        study_directory = Path(directory, "study")
        datasets.write_csv(Path(directory, "table.csv"), X[:train_size], y[:train_size])
        datasets.write_csv(Path(directory, "new.csv"), X[train_size:], y[train_size:])
        run_command(directory, "knnlab init study --data table.csv --target label")
        run_command(study_directory, "dvc repro tune_table")
        print_header("100,000 rows of 1,000 classes", "s", "peak MiB")
        for name, command in commands.items():
            run = run_command(study_directory, command)
            print_row(name, f"{run.seconds:.1f}", f"{run.peak_mib:.0f}")


def _list_sklearn_classifiers(n_features: int) -> list[KNeighborsClassifier]:
    """Return the configurations of `KNeighborsClassifier` that could be fastest."""
    classifiers = [KNeighborsClassifier(N_NEIGHBORS, algorithm="brute")]
    if n_features <= MAX_KD_TREE_FEATURES:
        classifiers += [
            KNeighborsClassifier(N_NEIGHBORS, algorithm="kd_tree", n_jobs=n_jobs)
            for n_jobs in (None, N_CORES)
        ]
    return classifiers


def _prepare_predict(estimator: BaseEstimator, load_data: DataLoader, n_queries: int) -> Workload:
    """Fit and warm up `estimator`. The workload predicts training rows plus Gaussian noise."""
    X, y = load_data()
    rng = np.random.default_rng(0)
    X_new = rng.choice(X, n_queries)
    X_new = X_new + 0.1 * X.std(axis=0) * rng.normal(size=X_new.shape)
    estimator.fit(X, y).predict(X_new[:2])
    return partial(estimator.predict, X_new)
