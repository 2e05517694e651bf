"""Time knnlab's whole search against only the neighbor queries of FAISS and scikit-learn-intelex.

Each workload returns the name of the OpenBLAS kernel that it ran with.
"""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from contenders import N_CORES, SearchJob
from datasets import load_letter, make_synthetic
from searches import prepare_knnlab_search
from timing import Measurement, Workload, WorkloadSpec, print_header, print_row, time_interleaved

N_NEIGHBORS = 49
MAX_TILE_SIZE = 1_000
MAX_KD_TREE_FEATURES = 8
WARMUP_SAMPLES = 500
# The (n_samples, n_features) of each synthetic dataset.
SYNTHETIC_SHAPES = [
    (20_000, 64),
    (50_000, 16),
    (50_000, 64),
    (10_000, 500),
    (10_000, 800),
    (400, 8_000),
    (700, 6_000),
    (50_000, 2),
]


def benchmark_libraries() -> None:
    """Time knnlab, both libraries and the bare matrix products on each dataset."""
    jobs = [SearchJob("Letter, 20,000 x 16", load_letter)]
    for n_samples, n_features in SYNTHETIC_SHAPES:
        load_data = partial(make_synthetic, n_samples, n_features, 2)
        jobs.append(SearchJob(f"{n_samples:,} x {n_features:,}", load_data))

    time_titles = ("knnlab, s", "FAISS, s", "intelex, s", "products, s")
    print_header("job", *time_titles, "against the faster", "kernels, same order")
    for job in jobs:
        runs = _time_fastest_configurations(job)
        knnlab_run, faiss_run, intelex_run, _ = runs
        speedup = min(faiss_run.seconds, intelex_run.seconds) / knnlab_run.seconds
        print_row(
            job.name,
            *(f"{run.seconds:.3g}" for run in runs),
            f"{speedup:.2f}x",
            ", ".join(run.result for run in runs),
        )


def _time_fastest_configurations(job: SearchJob) -> list[Measurement]:
    """Return the fastest run of knnlab, FAISS, scikit-learn-intelex and the matrix products."""
    # An OpenBLAS build that does not recognize the CPU falls back to a slow kernel, unless
    # OPENBLAS_CORETYPE selects another.
    kernels = {"Haswell", _get_blas_kernel("numpy")}
    environments = [{}, *({"OPENBLAS_CORETYPE": kernel} for kernel in kernels)]
    X, _ = job.load_data()
    algorithms = ["brute", "kd_tree"] if X.shape[1] <= MAX_KD_TREE_FEATURES else ["brute"]
    specs_by_implementation = [
        [WorkloadSpec(partial(_prepare_knnlab, job), environment) for environment in environments],
        [
            WorkloadSpec(partial(_prepare_faiss, job, n_threads), environment)
            for environment in environments
            for n_threads in (1, N_CORES)
        ],
        [WorkloadSpec(partial(_prepare_intelex, job, algorithm)) for algorithm in algorithms],
        [WorkloadSpec(partial(_prepare_matmul, job), environment) for environment in environments],
    ]
    runs = iter(time_interleaved([spec for specs in specs_by_implementation for spec in specs]))
    return [
        min(islice(runs, len(specs)), key=lambda run: run.seconds)
        for specs in specs_by_implementation
    ]


def _get_blas_kernel(package: str) -> str:
    """Return the kernel of the OpenBLAS that `package` bundles, or "its own" if there is none."""
    for library in threadpool_info():
        if library["internal_api"] == "openblas" and package in library["filepath"]:
            return library["architecture"]
    return "its own"


def _attach_kernel_name(package: str, workload: Workload) -> Workload:
    """Wrap `workload` so that it returns the OpenBLAS kernel of `package`."""
    kernel = _get_blas_kernel(package)

    def run_workload() -> str:
        workload()
        return kernel

    return run_workload


def _prepare_knnlab(job: SearchJob) -> Workload:
    return _attach_kernel_name("numpy", prepare_knnlab_search(job))


def _prepare_faiss(job: SearchJob, n_threads: int) -> Workload:
    """Query `N_CORES // n_threads` folds concurrently, each with `n_threads` OpenMP threads."""
    import faiss

    def query_neighbors(X_train: np.ndarray, X_test: np.ndarray) -> object:
        return faiss.knn(X_test, X_train, N_NEIGHBORS)

    # The default threshold skips BLAS when there are few queries.
    faiss.cvar.distance_compute_blas_threshold = 1
    executor = ThreadPoolExecutor(
        N_CORES // n_threads, initializer=partial(faiss.omp_set_num_threads, n_threads)
    )
    return _attach_kernel_name("faiss", _prepare_fold_queries(job, query_neighbors, executor.map))


def _prepare_intelex(job: SearchJob, algorithm: str) -> Workload:
    from sklearnex.neighbors import NearestNeighbors

    def query_neighbors(X_train: np.ndarray, X_test: np.ndarray) -> object:
        searcher = NearestNeighbors(n_neighbors=N_NEIGHBORS, algorithm=algorithm, n_jobs=N_CORES)
        return searcher.fit(X_train).kneighbors(X_test)

    return _attach_kernel_name("sklearnex", _prepare_fold_queries(job, query_neighbors))


def _prepare_fold_queries(
    job: SearchJob,
    query_neighbors: Callable[[np.ndarray, np.ndarray], object],
    map_function: Callable[..., Iterable[object]] = map,
) -> Workload:
    """Return a workload that calls `query_neighbors(X_train, X_test)` on each fold.

    The conversion to float32 and the split into folds are not timed.
    """
    X, y = job.load_data()
    X = X.astype(np.float32)
    splits = list(job.cv.split(X, y))
    training_sets = [X[train_indices] for train_indices, _ in splits]
    test_sets = [X[test_indices] for _, test_indices in splits]
    query_neighbors(X[:WARMUP_SAMPLES], X[:WARMUP_SAMPLES])
    return lambda: list(map_function(query_neighbors, training_sets, test_sets))


def _prepare_matmul(job: SearchJob) -> Workload:
    """Return a workload that computes the float32 dot product of each pair of rows once.

    This is a lower bound on the work of a brute-force search. Only a tree can do less.
    """
    X, _ = job.load_data()
    X = X.astype(np.float32)
    tile_size = min(MAX_TILE_SIZE, math.ceil(len(X) / 4))

    def multiply_row_block(row_start: int) -> None:
        tile = np.empty((tile_size, tile_size), dtype=np.float32)
        row_block = X[row_start : row_start + tile_size]
        for column_start in range(0, row_start + 1, tile_size):
            column_block = X[column_start : column_start + tile_size]
            np.matmul(row_block, column_block.T, out=tile[: len(row_block), : len(column_block)])

    threadpool_limits(1)
    executor = ThreadPoolExecutor(N_CORES)
    row_starts = range(0, len(X), tile_size)[::-1]
    return _attach_kernel_name("numpy", lambda: list(executor.map(multiply_row_block, row_starts)))
