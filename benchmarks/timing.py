"""Measure wall time and peak memory in subprocesses, and print Markdown tables."""

import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import psutil
from joblib.externals.loky import get_reusable_executor

SPAWN_CONTEXT = multiprocessing.get_context("spawn")
N_ROUNDS = 5
MEMORY_POLL_SECONDS = 0.1
COOLDOWN_SECONDS = 0.2

type Workload = Callable[[], object]

# The workload of a worker process of `time_interleaved`.
_worker_workload: Workload


class WorkloadSpec(NamedTuple):
    """A workload to time in a process of its own.

    Attributes
    ----------
    setup : callable
        Does the untimed preparation and returns the workload. Must be picklable.
    environment : dict of str to str, default=None
        Additional environment variables of the process.
    """

    setup: Callable[[], Workload]
    environment: dict[str, str] | None = None


class Measurement(NamedTuple):
    """The outcome of timing a workload.

    Attributes
    ----------
    seconds : float
        Wall time.
    result : object
        Return value of the workload.
    peak_mib : float, default=0
        Peak resident memory in MiB, or 0 if it was not measured.
    """

    seconds: float
    result: Any
    peak_mib: float = 0


def time_workload(workload: Workload, budget_seconds: float = 1.5) -> Measurement:
    """Return the minimum time over the runs that start within `budget_seconds`, at least one."""
    durations: list[float] = []
    while not durations or sum(durations) < budget_seconds:
        start_time = time.perf_counter()
        result = workload()
        durations.append(time.perf_counter() - start_time)
    return Measurement(min(durations), result)


def measure_in_subprocess(function: Callable[..., Measurement], *args: object) -> Measurement:
    """Call `function(*args)` in a new process, and add the peak memory to its measurement.

    The peak is the resident memory of the process and its workers, imports included.
    """
    with ProcessPoolExecutor(1, SPAWN_CONTEXT) as executor:
        process = psutil.Process(executor.submit(os.getpid).result())
        future = executor.submit(_call_and_stop_workers, function, *args)
        return _track_peak_memory(future, process, include_parent=True)


def time_interleaved(specs: Sequence[WorkloadSpec]) -> list[Measurement]:
    """Time workloads in round-robin order, so that drift in CPU speed affects them equally.

    Parameters
    ----------
    specs : sequence of WorkloadSpec
        The workloads. Each runs in a process of its own.

    Returns
    -------
    list of Measurement
        For each workload, the median over `N_ROUNDS` rounds of its minimum time in a round.
    """
    with ExitStack() as stack:
        executors = [stack.enter_context(ProcessPoolExecutor(1, SPAWN_CONTEXT)) for _ in specs]
        for executor, spec in zip(executors, specs, strict=True):
            # The first submission spawns the process, which inherits the patched environment.
            with patch.dict(os.environ, spec.environment or {}):
                executor.submit(_initialize_worker, spec.setup).result()
        rounds = [
            [executor.submit(_time_round).result() for executor in executors]
            for _ in range(N_ROUNDS)
        ]
    return [
        sorted(measurements, key=lambda measurement: measurement.seconds)[N_ROUNDS // 2]
        for measurements in zip(*rounds, strict=True)
    ]


def run_command(directory: str | Path, command: str) -> Measurement:
    """Run a command once, and measure its time and peak memory.

    Parameters
    ----------
    directory : str or Path
        Working directory.
    command : str
        Program and arguments, which are split at whitespace. The programs of the current Python
        environment take precedence on `PATH`.

    Returns
    -------
    Measurement
        Its `result` is the `subprocess.CompletedProcess`.

    Raises
    ------
    subprocess.CalledProcessError
        If the exit status is not 0.
    """
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    workload = partial(
        subprocess.run,
        command.split(),
        cwd=directory,
        env=os.environ | {"PATH": search_path},
        capture_output=True,
        check=True,
    )
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(time_workload, workload, budget_seconds=0)
        return _track_peak_memory(future, psutil.Process(), include_parent=False)


def print_header(*titles: str) -> None:
    """Print the header of a Markdown table. All columns but the first are right-aligned."""
    print(f"\n| {' | '.join(titles)} |\n|---|{'--:|' * (len(titles) - 1)}")


def print_row(*cells: object) -> None:
    """Print one row of a Markdown table."""
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def _initialize_worker(setup: Callable[[], Workload]) -> None:
    global _worker_workload
    _worker_workload = setup()


def _time_round() -> Measurement:
    measurement = time_workload(_worker_workload, budget_seconds=1)
    # Idle BLAS and OpenMP threads busy-wait briefly, which would slow down the next workload.
    time.sleep(COOLDOWN_SECONDS)
    return measurement


def _track_peak_memory(
    future: Future[Measurement], parent: psutil.Process, include_parent: bool
) -> Measurement:
    """Poll the total resident memory of the descendants of `parent` until `future` is done."""
    peak_bytes = 0
    while wait([future], timeout=MEMORY_POLL_SECONDS).not_done:
        with suppress(psutil.NoSuchProcess):
            processes = parent.children(recursive=True)
            if include_parent:
                processes.append(parent)
            total_bytes = sum(process.memory_info().rss for process in processes)
            peak_bytes = max(peak_bytes, total_bytes)
    return future.result()._replace(peak_mib=peak_bytes / 2**20)


def _call_and_stop_workers(function: Callable[..., Measurement], *args: object) -> Measurement:
    try:
        return function(*args)
    finally:
        get_reusable_executor().shutdown()
