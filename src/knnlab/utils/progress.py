"""Progress callbacks, and the progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Called with the completed fraction of a job, from 0 to 1.
type ProgressCallback = Callable[[float], None]

BATCH_CELLS = 1_000_000


def ignore_progress(fraction: float) -> None:
    """Do nothing. This is the default `ProgressCallback`."""


def scale_progress(
    progress: ProgressCallback, step_index: int, step_count: int
) -> ProgressCallback:
    """Return the callback for one of several equally long steps of a job.

    Parameters
    ----------
    progress : ProgressCallback
        The callback of the whole job.
    step_index : int
        The number of steps that precede this one.
    step_count : int
        The total number of steps.
    """
    return lambda fraction: progress((step_index + fraction) / step_count)


def iter_batches(row_count: int, cells_per_row: int, progress: ProgressCallback) -> Iterator[slice]:
    """Yield consecutive row slices of about `BATCH_CELLS` cells, to bound the memory use.

    `progress` is called after each batch has been processed.
    """
    batch_size = max(1, BATCH_CELLS // cells_per_row)
    for start in range(0, row_count, batch_size):
        stop = start + batch_size
        yield slice(start, stop)
        progress(min(1, stop / row_count))


@contextmanager
def show_progress(title: str) -> Iterator[ProgressCallback]:
    """Show a progress bar on stderr during the block, and yield the callback that updates it.

    The bar is shown only if stderr is a terminal, and is erased when the block ends.
    """
    if not sys.stderr.isatty():
        yield ignore_progress
        return
    # rich is slow to import.
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task_id = bar.add_task(title, total=1)
        max_fraction = 0.0

        def update_bar(fraction: float) -> None:
            # A search that extends its range of k reports from 0 again. The bar never moves back.
            nonlocal max_fraction
            max_fraction = max(max_fraction, fraction)
            bar.update(task_id, completed=max_fraction)

        yield update_bar
