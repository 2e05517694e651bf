"""Time knnlab's hyperparameter search against `GridSearchCV` and a NumPy script."""

from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, LeaveOneOut, RepeatedStratifiedKFold

import datasets
from contenders import (
    SearchJob,
    list_algorithms,
    list_manual_searches,
    run_grid_search,
    run_knnlab_search,
)
from datasets import make_synthetic
from timing import (
    Measurement,
    Workload,
    measure_in_subprocess,
    print_header,
    print_row,
    time_workload,
)

GLASS_JOB = SearchJob("Glass", datasets.load_glass, score_tolerance=0.01)
DATASET2_JOB = SearchJob("dataset 2", datasets.make_dataset2)
SATELLITE_JOB = SearchJob("Satellite", datasets.load_satellite, score_tolerance=0.005)
LETTER_JOB = SearchJob("Letter", datasets.load_letter, score_tolerance=0.005)
# For each variant, the fields of `SearchJob` that it overrides.
JOB_VARIANTS: dict[str, dict[str, Any]] = {
    "10 x 7 folds": {"cv": RepeatedStratifiedKFold(n_splits=7, n_repeats=10, random_state=42)},
    "Manhattan": {"metric": "manhattan"},
    "cosine": {"metric": "cosine"},
    "scaled per fold": {"scaling": "standard"},
    "regression": {"is_regression": True, "cv": KFold(7, shuffle=True, random_state=42)},
}
SHAPE_JOBS = [
    SearchJob("wide: 400 x 8,000", partial(make_synthetic, 400, 8_000, 2)),
    SearchJob("300 classes: 9,000 x 24", partial(make_synthetic, 9_000, 24, 300)),
    SearchJob("k to 961: 5,000 x 12", partial(make_synthetic, 5_000, 12, 3), range(1, 1000, 40)),
    SearchJob("duplicates: 20,000 x 4", datasets.make_duplicate_rows, score_tolerance=0.15),
    SearchJob("one-hot: 8,000 x 60", datasets.make_one_hot, score_tolerance=0.1),
    SearchJob("few columns: 50,000 x 2", partial(make_synthetic, 50_000, 2, 2)),
]


def benchmark_base_jobs() -> None:
    """Time the default `SearchJob` on four datasets."""
    jobs = [GLASS_JOB, DATASET2_JOB, SATELLITE_JOB, LETTER_JOB]
    speedups = _compare_searches(jobs, include_manual_search=True)
    geometric_mean = np.exp(np.log(speedups).mean())
    print(f"\nAgainst the hand-written script, geometric mean: {geometric_mean:.1f}x")


def benchmark_job_variants() -> None:
    """Time leave-one-out cross-validation and each of `JOB_VARIANTS`."""
    # Dispatching ten thousand tiny fits to workers can take far longer than the fits themselves.
    jobs = [replace(GLASS_JOB, name="Glass, leave-one-out", cv=LeaveOneOut(), grid_search_n_jobs=1)]
    for variant_name, overrides in JOB_VARIANTS.items():
        for job in (GLASS_JOB, DATASET2_JOB, SATELLITE_JOB):
            jobs.append(replace(job, name=f"{job.name}, {variant_name}", **overrides))
    _compare_searches(jobs, include_manual_search=False)


def benchmark_data_shapes() -> None:
    """Time the searches of `SHAPE_JOBS`."""
    _compare_searches(SHAPE_JOBS, include_manual_search=True)


def prepare_knnlab_search(job: SearchJob) -> Workload:
    """Return knnlab's search as a workload, after a warm-up run that loads the numba kernels."""
    X, y = job.load_data()
    workload = partial(run_knnlab_search, job, X, y)
    workload()
    return workload


def _compare_searches(jobs: list[SearchJob], include_manual_search: bool) -> list[float]:
    """Print a row for each job, and return knnlab's speedups over the last competitor.

    Exit if the scores of knnlab and a competitor differ by more than `job.score_tolerance`.
    """
    competitor_timers = {"`GridSearchCV`": _time_grid_search}
    if include_manual_search:
        competitor_timers["by hand"] = _time_manual_search
    titles = []
    for name in competitor_timers:
        titles += [f"{name}, s", "ratio"]
    print_header("job", "knnlab, s", *titles, "peak MiB, same order", "largest score difference")

    speedups = []
    for job in jobs:
        knnlab_run = measure_in_subprocess(_time_knnlab_search, job)
        competitor_runs = [
            measure_in_subprocess(timer, job) for timer in competitor_timers.values()
        ]
        max_difference = max(
            np.abs(knnlab_run.result - run.result).max() for run in competitor_runs
        )
        if not max_difference <= job.score_tolerance:  # The negation also rejects NaN.
            raise SystemExit(
                f"{job.name}: the mean scores must differ by at most "
                f"score_tolerance={job.score_tolerance:g}, got {max_difference:g}."
            )

        cells = []
        for run in competitor_runs:
            cells += [f"{run.seconds:.3g}", f"{run.seconds / knnlab_run.seconds:.1f}x"]
        memory = " / ".join(f"{run.peak_mib:.0f}" for run in (knnlab_run, *competitor_runs))
        print_row(job.name, f"{knnlab_run.seconds:.3g}", *cells, memory, f"{max_difference:.4f}")
        speedups.append(competitor_runs[-1].seconds / knnlab_run.seconds)
    return speedups


def _time_knnlab_search(job: SearchJob) -> Measurement:
    return time_workload(prepare_knnlab_search(job))


def _time_grid_search(job: SearchJob) -> Measurement:
    """Time `GridSearchCV` with the algorithm that is fastest in a trial run."""
    X, y = job.load_data()
    # The trial has three values of k and two splits. It also starts the worker processes.
    trial_job = replace(job, ks=job.ks[:: len(job.ks) // 2], cv=list(islice(job.cv.split(X, y), 2)))

    def time_trial(algorithm: str) -> float:
        workload = partial(run_grid_search, trial_job, X, y, algorithm)
        return min(time_workload(workload, budget_seconds=0.2).seconds for _ in range(2))

    algorithm = min(list_algorithms(job, X), key=time_trial)
    return time_workload(partial(run_grid_search, job, X, y, algorithm))


def _time_manual_search(job: SearchJob) -> Measurement:
    """Time each variant of the NumPy script, and return the fastest."""
    X, y = job.load_data()
    runs = [
        time_workload(partial(search, job, X, y), budget_seconds=0.7)
        for search in list_manual_searches(job, X)
    ]
    return min(runs, key=lambda run: run.seconds)
