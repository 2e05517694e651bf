"""Plots of the effects of many features."""

from typing import TYPE_CHECKING

import numpy as np

from knnlab.report import style
from knnlab.report.style import BLUE, FOREGROUND, RED, ArrayLike1D

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from knnlab.lesson.results.tune_dataset2 import SelectionLeakage
    from knnlab.metrics.results import ConfidenceBand


def plot_noise_feature_effect(
    axes: Axes,
    feature_counts: list[int],
    band: ConfidenceBand,
    y_label: str,
    limit: float,
    limit_label: str,
) -> None:
    """Plot `band` against the evenly spaced `feature_counts`, with a horizontal line at `limit`."""
    positions = range(len(feature_counts))
    style.plot_curves(axes, positions, [("mean over the tables", band)])
    axes.axhline(limit, color=FOREGROUND, linestyle="--", linewidth=1, label=limit_label)
    axes.set_xticks(positions, list(map(str, feature_counts)))
    axes.set(xlabel="columns of noise added", ylabel=y_label, ylim=(0, None))


def plot_leakage(axes: Axes, leakage: SelectionLeakage) -> None:
    """Draw histograms of the accuracies with leaky and with in-fold feature selection."""
    # An accuracy is a multiple of 1 / row_count, and each bin covers two such values.
    bin_edges = (np.arange(0, leakage.row_count + 3, 2) - 0.5) / leakage.row_count
    histograms = (
        (leakage.leaky_accuracies, RED, "chosen on all rows"),
        (leakage.in_fold_accuracies, BLUE, "chosen in each fold"),
    )
    for accuracies, color, label in histograms:
        counts, _ = np.histogram(accuracies, bin_edges)
        axes.fill_between(
            bin_edges, [*counts, 0], step="post", color=color, alpha=0.7, lw=0, label=label
        )
    axes.axvline(0.5, color=FOREGROUND, linestyle="--", linewidth=1, label="true accuracy")
    axes.set(xlabel="cross-validated accuracy", ylabel="tables", ylim=(0, None))
    axes.locator_params("y", integer=True)


def plot_feature_sds(axes: Axes, sds: ArrayLike1D) -> None:
    """Plot `sds`, which are in descending order, and highlight the first two."""
    ranks = np.arange(1, len(sds) + 1)
    axes.plot(ranks[:2], sds[:2], "s", color=RED, ms=6, label="the widest two")
    axes.plot(ranks[2:], sds[2:], ".", color=BLUE, label="the others")
    axes.set(xlabel="columns, widest first", ylabel="SD of the column", ylim=(0, None))
    axes.locator_params("x", integer=True)
