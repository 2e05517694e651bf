"""Tests of the estimators' compatibility with scikit-learn, DataFrames and joblib."""

import os
import pickle
import shutil
import threading

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from joblib import parallel_config
from sklearn import config_context
from sklearn.decomposition import PCA
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    LeaveOneOut,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info

from knnlab import KNeighborsClassifierCV, KNeighborsRegressorCV
from knnlab.data.dataset import Dataset
from knnlab.metrics.scorers import SCORERS
from knnlab.model_selection.parameter_grid import SearchConfig
from knnlab.model_selection.search import search_hyperparameters
from tables import make_blobs
from workspace import ROOT, Workspace

PARAM_GRID = {"n_neighbors": [1, 4, 9], "weights": ["uniform", "distance"], "metric": ["euclidean"]}
# The arguments with which the estimators predict as scikit-learn's do.
SKLEARN_PARITY_PARAMS = {"scaling": "none", "vote_ties": "smallest"}
# For each task: the estimator, its scikit-learn counterpart, and the classes of the test data.
TASKS = {
    "classification": (KNeighborsClassifierCV, KNeighborsClassifier, 3),
    "regression": (KNeighborsRegressorCV, KNeighborsRegressor, 0),
}
FRAME_CONSTRUCTORS = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}


def assert_cv_scores_match(model, grid_search):
    assert model.n_splits_ == grid_search.n_splits_
    for key, expected in grid_search.cv_results_.items():
        if key.endswith("_test_score") and not key.startswith("rank"):
            np.testing.assert_allclose(model.cv_results_[key], expected, atol=1e-9, err_msg=key)
    assert model.best_score_ == pytest.approx(grid_search.best_score_)


@parametrize_with_checks([KNeighborsClassifierCV(), KNeighborsRegressorCV()])
def test_sklearn_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("scorer", SCORERS.values(), ids=SCORERS)
def test_scoring_matches_grid_search(scorer):
    estimator_class, sklearn_class, n_classes = TASKS[scorer.task]
    if scorer.needs_positive_class:
        n_classes = 2
    X, y = make_blobs(n_classes=n_classes)
    param_grid = PARAM_GRID | {"metric": ["cosine", "euclidean", "manhattan"]}
    search_params = {"cv": 3, "scoring": scorer.sklearn_name}

    model = estimator_class(**param_grid, **search_params, **SKLEARN_PARITY_PARAMS).fit(X, y)
    grid_search = GridSearchCV(sklearn_class(), param_grid, **search_params).fit(X, y)

    assert_cv_scores_match(model, grid_search)
    assert model.best_params_ == grid_search.best_params_ | {"scaling": "none"}
    assert model.cv_results_["rank_test_score"][model.best_index_] == 1
    X_test, y_test = make_blobs(n_classes=n_classes, seed=1)
    assert model.score(X_test, y_test) == pytest.approx(grid_search.score(X_test, y_test))
    if n_classes:
        np.testing.assert_allclose(model.predict_proba(X_test), grid_search.predict_proba(X_test))


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize(
    "cv",
    [
        RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0),
        GroupKFold(3),
        TimeSeriesSplit(2),
        ShuffleSplit(3, train_size=0.3, test_size=0.2, random_state=0),
        LeaveOneOut(),
        [(np.arange(20), np.arange(10, 40))],
    ],
)
@pytest.mark.parametrize("scaling", ["none", "standard"])
def test_cv_and_per_fold_scaling_match_grid_search(cv, scaling):
    X, y = make_blobs(40)
    groups = np.arange(40) // 4
    model = KNeighborsClassifierCV(**PARAM_GRID, scaling=scaling, vote_ties="smallest", cv=cv)
    scaler = StandardScaler() if scaling == "standard" else "passthrough"
    pipeline = Pipeline([("scale", scaler), ("knn", KNeighborsClassifier(algorithm="kd_tree"))])
    pipeline_grid = {f"knn__{name}": values for name, values in PARAM_GRID.items()}
    grid_search = GridSearchCV(pipeline, pipeline_grid, cv=cv)
    assert_cv_scores_match(model.fit(X, y, groups=groups), grid_search.fit(X, y, groups=groups))


def test_nested_cv_in_pipeline_matches_grid_search():
    X, y = make_blobs()
    model = KNeighborsClassifierCV(**PARAM_GRID, **SKLEARN_PARITY_PARAMS, cv=3)
    grid_search = GridSearchCV(KNeighborsClassifier(), PARAM_GRID, cv=3)
    scores = cross_val_score(make_pipeline(PCA(2), model), X, y)
    expected = cross_val_score(make_pipeline(PCA(2), grid_search), X, y)
    np.testing.assert_allclose(scores, expected)


def test_default_arguments_match_default_search():
    X, y = make_blobs()
    dataset = Dataset.from_arrays(X, y, is_classification=True)
    expected = search_hyperparameters(dataset, SearchConfig()).scores.mean(axis=1)
    model = KNeighborsClassifierCV().fit(X, y)
    assert (model.cv_results_["mean_test_score"] == expected).all()


@pytest.mark.parametrize("cv", [None, 4])
def test_groups_prevent_near_duplicate_leakage(cv):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(80), 3)
    X = rng.normal(size=(80, 3))[groups] + rng.normal(0, 1e-3, (240, 3))
    y = groups % 2
    model = KNeighborsClassifierCV(1, weights="uniform", metric="euclidean", scaling="none", cv=cv)
    assert model.fit(X, y, groups=groups).best_score_ < 0.7


def test_dataframe_with_categories_and_missing_values():
    X = pd.DataFrame({"color": ["red", "blue", None] * 10, "size": [1.0, np.nan] * 15})
    model = KNeighborsClassifierCV().fit(X, ["warm", "cold", "none"] * 10)
    model = pickle.loads(pickle.dumps(model))
    X_test = pd.DataFrame({"color": ["blue", None, "red", "green"], "size": [np.nan, 1, 1, 1]})
    assert model.predict(X_test)[:3].tolist() == ["cold", "none", "warm"]
    assert np.allclose(model.predict_proba(X_test).sum(axis=1), 1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fit_library", FRAME_CONSTRUCTORS)
@pytest.mark.parametrize("predict_library", FRAME_CONSTRUCTORS)
def test_dataframe_columns_are_matched_by_name(fit_library, predict_library):
    a, b = np.random.default_rng(0).normal(size=(2, 80))
    town = np.where(b > 0, "north", "south").tolist()
    y = a > 0
    model = KNeighborsClassifierCV(1, scaling="standard")
    model.fit(FRAME_CONSTRUCTORS[fit_library]({"a": a, "b": b, "town": town}), y)

    make_frame = FRAME_CONSTRUCTORS[predict_library]
    assert model.score(make_frame({"town": town, "b": b, "extra": b, "a": a}), y) == 1
    assert model.feature_names_in_.tolist() == ["a", "b", "town"]
    with pytest.raises(ValueError, match="missing:\n- a"):
        model.predict(make_frame({"A": a, "b": b, "town": town}))


def test_integer_column_labels_are_matched():
    X, y = make_blobs()
    model = KNeighborsClassifierCV(1).fit(pd.DataFrame(X), y)
    assert model.score(pd.DataFrame(X)[[3, 1, 2, 0]], y) == 1
    with pytest.raises(ValueError, match="5 features"):
        model.predict(pd.DataFrame(np.c_[y, X]))


@pytest.mark.parametrize("estimator_class", [KNeighborsClassifierCV, KNeighborsRegressorCV])
def test_metadata_routing_passes_groups(estimator_class):
    X, y = make_blobs(60)
    groups = np.arange(60) // 3
    model = estimator_class(**PARAM_GRID, scaling="none", cv=GroupKFold(3))
    outer_cv = GroupKFold(2)
    expected = [
        model.fit(X[train], y[train], groups=groups[train]).score(X[test], y[test])
        for train, test in outer_cv.split(X, y, groups)
    ]
    with config_context(enable_metadata_routing=True):
        for estimator in (model, make_pipeline("passthrough", model)):
            scores = cross_val_score(estimator, X, y, cv=outer_cv, params={"groups": groups})
            np.testing.assert_allclose(scores, expected)


def test_numpy_arguments():
    rng = np.random.RandomState(0)
    model = KNeighborsClassifierCV(np.linspace(1, 9, 5), scaling="none", random_state=rng)
    model.fit(*make_blobs())
    assert set(model.cv_results_["param_n_neighbors"]) == {1, 3, 5, 7, 9}
    assert type(model.best_params_["n_neighbors"]) is int


def test_predict_respects_n_jobs():
    # Pairs of a calling thread's identifier and the number of BLAS threads.
    thread_usage = set()

    def record_threads(distances):
        blas_pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
        thread_usage.add((threading.get_ident(), max(pool["num_threads"] for pool in blas_pools)))
        return 1 / (1 + distances)

    X, y = make_blobs(6000)
    model = KNeighborsClassifierCV(
        5, weights=record_threads, metric="euclidean", scaling="none", cv=2
    )
    model.fit(X, y)
    thread_usage.clear()
    model.set_params(n_jobs=1).predict_proba(X)
    assert thread_usage == {(threading.get_ident(), 1)}
    model.set_params(n_jobs=2).predict(X)
    assert len(thread_usage) > 1


@pytest.mark.slow
def test_fit_without_writable_cache_directory(tmp_path):
    package_path = tmp_path / "knnlab"
    shutil.copytree(ROOT / "src/knnlab", package_path, ignore=shutil.ignore_patterns("__pycache__"))
    # A file at a directory's path prevents its creation, even for root.
    (tmp_path / "home").touch()
    for init_path in list(package_path.rglob("__init__.py")):
        init_path.with_name("__pycache__").touch()
    script = (
        "import knnlab; print(knnlab.__file__);"
        "model = knnlab.KNeighborsRegressorCV(1).fit([[1], [2], [4], [9]], [1, 2, 4, 9]);"
        "print(model.predict([[4]]))"
    )
    environment = {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": None, "NUMBA_CACHE_DIR": None}
    output = Workspace(tmp_path).run("python", "-c", script, env=environment).stdout
    assert output.startswith(str(tmp_path))
    assert output.endswith("[4.]\n")


def test_predict_matches_argmax_of_predict_proba_in_tied_vote():
    model = KNeighborsClassifierCV(2, weights="uniform", metric="euclidean", scaling="none")
    model.fit([[1], [3], [50], [60], [70], [80]], list("zazaza"))
    assert model.predict([[0]]) == model.classes_[model.predict_proba([[0]]).argmax()] == "z"


@pytest.mark.slow
@pytest.mark.parametrize("scaling", [None, "learned"])
def test_dask_backend_matches_local_scores(tmp_path, scaling):
    distributed = pytest.importorskip("distributed")

    def record_process_id(distances):
        (tmp_path / str(os.getpid())).touch()
        return 1 / (1 + distances)

    X, y = make_blobs(1500)
    model = KNeighborsClassifierCV([1, 9], weights=[record_process_id], scaling=scaling, cv=5)
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client, parallel_config(backend="dask"):
        dask_scores = model.fit(X, y).cv_results_["mean_test_score"]
        worker_process_ids = set(client.run(os.getpid).values())
    assert {int(path.name) for path in tmp_path.iterdir()} == worker_process_ids
    assert (dask_scores == model.fit(X, y).cv_results_["mean_test_score"]).all()
