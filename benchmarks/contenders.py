"""Run one hyperparameter search with knnlab, with `GridSearchCV` or with a NumPy script.

Each implementation returns the mean cross-validated scores as an array of shape (n_candidates,),
ordered by k and then by weights.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import knnlab
from datasets import DataLoader

N_CORES = 2
WEIGHTS = ["uniform", "distance"]
MAX_KD_TREE_FEATURES = 40


@dataclass(frozen=True)
class SearchJob:
    """A cross-validated search over `ks` and `WEIGHTS`.

    Attributes
    ----------
    name : str
        Label in the printed table.
    load_data : callable
        Returns `(X, y)`.
    ks : sequence of int, default=range(1, 50, 2)
        Candidate numbers of neighbors, in increasing order.
    cv : cross-validation splitter or list of (train_indices, test_indices)
        The splits. The default is 7 shuffled, stratified folds.
    metric : str, default="euclidean"
        Distance metric.
    scaling : {"none", "standard"}, default="none"
        Feature scaling, which is fitted on each training set.
    is_regression : bool, default=False
        Whether to treat `y` as a numeric target.
    score_tolerance : float, default=1e-9
        Maximum absolute difference between the mean scores of two implementations. Data with tied
        distances need a larger value, because scikit-learn breaks those ties by row order.
    grid_search_n_jobs : int, default=N_CORES
        `n_jobs` of `GridSearchCV`.
    """

    name: str
    load_data: DataLoader
    ks: Sequence[int] = range(1, 50, 2)
    cv: Any = field(default_factory=lambda: StratifiedKFold(7, shuffle=True, random_state=42))
    metric: str = "euclidean"
    scaling: str = "none"
    is_regression: bool = False
    score_tolerance: float = 1e-9
    grid_search_n_jobs: int = N_CORES

    @property
    def scoring(self) -> str:
        """Name of the scikit-learn scorer."""
        return "neg_root_mean_squared_error" if self.is_regression else "accuracy"


def run_knnlab_search(job: SearchJob, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the mean score of each candidate, computed by knnlab's estimator."""
    estimator_class = (
        knnlab.KNeighborsRegressorCV if job.is_regression else knnlab.KNeighborsClassifierCV
    )
    search = estimator_class(
        job.ks,
        weights=WEIGHTS,
        metric=job.metric,
        scaling=job.scaling,
        cv=job.cv,
        scoring=job.scoring,
        vote_ties="smallest",
        n_jobs=N_CORES,
    )
    return search.fit(X, y).cv_results_["mean_test_score"]


def run_grid_search(job: SearchJob, X: np.ndarray, y: np.ndarray, algorithm: str) -> np.ndarray:
    """Return the mean score of each candidate, computed by `GridSearchCV` without a refit."""
    estimator_class = KNeighborsRegressor if job.is_regression else KNeighborsClassifier
    estimator = estimator_class(metric=job.metric, algorithm=algorithm)
    param_grid = {"n_neighbors": list(job.ks), "weights": WEIGHTS}
    if job.scaling == "standard":
        estimator = Pipeline([("scale", StandardScaler()), ("knn", estimator)])
        param_grid = {f"knn__{name}": values for name, values in param_grid.items()}
    search = GridSearchCV(
        estimator,
        param_grid,
        cv=job.cv,
        scoring=job.scoring,
        n_jobs=job.grid_search_n_jobs,
        refit=False,
    )
    return search.fit(X, y).cv_results_["mean_test_score"]


def run_manual_search(
    job: SearchJob, X: np.ndarray, y: np.ndarray, algorithm: str, n_threads: int
) -> np.ndarray:
    """Return the mean score of each candidate, from one `kneighbors` call per fold.

    The votes are accumulated over the neighbor ranks. Only unscaled classification is supported.
    `n_threads` folds are scored concurrently.
    """
    classes, y_encoded = np.unique(y, return_inverse=True)

    def score_fold(split: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        train_indices, test_indices = split
        n_queries = len(test_indices)
        searcher = NearestNeighbors(metric=job.metric, algorithm=algorithm).fit(X[train_indices])
        distances, neighbor_indices = searcher.kneighbors(X[test_indices], max(job.ks))
        with np.errstate(divide="ignore"):
            # If a query has neighbors at distance 0, only those vote.
            distance_weights = np.where(distances[:, :1] == 0, distances == 0, 1 / distances)
        # Indices into the flattened (n_queries, n_classes) array of votes.
        query_offsets = len(classes) * np.arange(n_queries)[:, None]
        vote_indices = y_encoded[train_indices][neighbor_indices] + query_offsets

        # The copies have shape (max_k, n_queries), so that each rank is contiguous in memory.
        weights_by_rank = distance_weights.T.copy()
        indices_by_rank = vote_indices.T.copy()
        votes = np.zeros((len(WEIGHTS), n_queries * len(classes)))
        scores = []
        for rank, indices in enumerate(indices_by_rank):
            votes[0][indices] += 1
            votes[1][indices] += weights_by_rank[rank]
            if rank + 1 in job.ks:
                y_pred = votes.reshape(len(WEIGHTS), n_queries, -1).argmax(axis=2)
                scores.append((y_pred == y_encoded[test_indices]).mean(axis=1))
        return np.ravel(scores)

    with ThreadPoolExecutor(n_threads) as executor:
        return np.mean(list(executor.map(score_fold, job.cv.split(X, y))), axis=0)


def list_algorithms(job: SearchJob, X: np.ndarray) -> list[str]:
    """Return the values of scikit-learn's `algorithm` that could be fastest for `job`."""
    if job.metric != "cosine" and X.shape[1] <= MAX_KD_TREE_FEATURES:
        return ["brute", "kd_tree"]
    return ["brute"]


def list_manual_searches(job: SearchJob, X: np.ndarray) -> list[Callable[..., np.ndarray]]:
    """Return `run_manual_search` for each combination of `algorithm` and `n_threads`."""
    return [
        partial(run_manual_search, algorithm=algorithm, n_threads=n_threads)
        for algorithm in list_algorithms(job, X)
        for n_threads in (1, N_CORES)
    ]
