"""The style of all figures, and the plotting primitives that they share."""

from collections.abc import Sequence
from math import ceil
from statistics import median
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from knnlab.metrics.results import ConfidenceBand, Interval, ScoreDifference

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

type ArrayLike1D = Sequence[float] | np.ndarray

# Okabe and Ito's palette, which is distinguishable under every common type of color blindness.
BLUE = "#0072b2"
RED = "#d55e00"
GREEN = "#009e73"
ORANGE = "#e69f00"
PURPLE = "#cc79a7"
SKY_BLUE = "#56b4e9"
COLORS = (BLUE, RED, GREEN, ORANGE, PURPLE, SKY_BLUE)

BACKGROUND = "#ffffff"
FOREGROUND = "#1c1f23"
GRAY = "#8a9199"
LIGHT_GRAY = "#e4e7ea"
# The replacement of each color when the viewer prefers a dark color scheme.
DARK_THEME_COLORS = {
    BACKGROUND: "#16191d",
    FOREGROUND: "#e6e8eb",
    LIGHT_GRAY: "#343a41",
    BLUE: "#2f8fd0",
}

MARKERS = "os^DvPX"
LINE_STYLES = ("-", "--", "-.", ":")
K_LABEL = "number of neighbours, k"
MAX_LABEL_LENGTH = 16

# In characters: the width of the legend, and what an entry needs besides its label.
LEGEND_WIDTH = 46
LEGEND_ENTRY_PADDING = 5
LEGEND_ROW_INCHES = 0.17

RC_PARAMS: dict[Any, Any] = {
    "figure.figsize": (3.7, 2.8),
    "figure.constrained_layout.use": True,
    "savefig.format": "svg",
    "font.size": 9.5,
    "text.color": FOREGROUND,
    "axes.labelcolor": FOREGROUND,
    "xtick.color": GRAY,
    "ytick.color": GRAY,
    "xtick.labelcolor": FOREGROUND,
    "ytick.labelcolor": FOREGROUND,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GRAY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": LIGHT_GRAY,
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.7,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.columnspacing": 1.0,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.3,
    "legend.borderpad": 0,
    "legend.handlelength": 1.5,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
    "text.parse_math": False,  # A label such as $x$ is literal text.
    "svg.fonttype": "none",
    "svg.hashsalt": "knnlab",  # Element ids would be random otherwise.
}


def truncate_label(label: object, max_length: int = MAX_LABEL_LENGTH) -> str:
    """Convert `label` to one line, and elide its middle if it is longer than `max_length`."""
    text = "".join(character if character.isprintable() else " " for character in str(label))
    if len(text) <= max_length:
        return text
    half_length = max_length // 2
    return f"{text[:half_length]}…{text[1 - half_length :]}"


def get_cyclic(choices: Sequence[str], index: int) -> str:
    """Return `choices[index]`, wrapping around at the end."""
    return choices[index % len(choices)]


def mark_point(axes: Axes, x: float, y: float, label: str) -> None:
    """Circle the point (x, y), with `label` as its legend entry."""
    axes.plot(
        x,
        y,
        "o",
        markersize=10,
        markerfacecolor="none",
        markeredgecolor=FOREGROUND,
        markeredgewidth=1.3,
        zorder=4,
        label=label,
    )


def label_rows(axes: Axes, labels: Sequence[str]) -> None:
    """Label the positions y = 0, 1, ... from top to bottom."""
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.grid(False, axis="y")


def plot_band(
    axes: Axes, x: ArrayLike1D, low: ArrayLike1D, high: ArrayLike1D, color: str, label: str = ""
) -> None:
    """Shade the area between the curves `low` and `high`, which have one value for each `x`."""
    axes.fill_between(x, low, high, color=color, alpha=0.16, linewidth=0, label=label)


def mark_k(axes: Axes, k: int, label: str, linestyle: str = "--") -> None:
    """Draw a vertical line at `k`, with the legend entry "<label> = <k>"."""
    axes.axvline(k, color=FOREGROUND, linewidth=1, linestyle=linestyle, label=f"{label} = {k}")


def format_k_axis(axes: Axes, ks: Sequence[int]) -> None:
    """Format the x axis for k: logarithmic if `ks` is right-skewed, else with integer ticks."""
    axes.set_xlabel(K_LABEL)
    if max(ks) > 2.5 * median(ks):
        axes.set_xscale("log")
        format_log_ticks(axes.xaxis)
    else:
        axes.locator_params("x", integer=True)


def format_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis with numbers such as 0.01 and 1,000, instead of powers of ten."""
    from matplotlib.ticker import LogLocator, NullLocator

    low, high = axis.get_view_interval()
    # Over a wider range than this, the labels at 2 and 5 times a power of ten would be crowded.
    max_ratio = 60 if axis is axis.axes.xaxis else 1000
    multiples = (1,) if high / low > max_ratio else (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=multiples))
    axis.set_major_formatter(lambda value, _: _format_tick(value))
    axis.set_minor_locator(NullLocator())


def label_k_axes(axes: Axes, ks: Sequence[int], y_label: str) -> None:
    """Label the y axis, and format the x axis for the values `ks`."""
    axes.set_ylabel(y_label)
    format_k_axis(axes, ks)


def set_height(axes: Axes, inches: float) -> None:
    """Set the height of the figure that contains `axes`."""
    cast("Figure", axes.figure).set_figheight(inches)


def plot_interval(
    axes: Axes, row: float, interval: Interval | ScoreDifference, color: str, label: str = ""
) -> None:
    """Plot a confidence interval as a horizontal line, with a marker at the point estimate.

    Parameters
    ----------
    axes : Axes
        The axes to draw on.
    row : float
        The y coordinate.
    interval : Interval or ScoreDifference
        The estimate and its bounds.
    color : str
        The color. The marker is a square for `RED`, and otherwise a circle.
    label : str, default=""
        The legend entry, if any.
    """
    marker = "s" if color == RED else "o"
    axes.plot([interval.low, interval.high], [row, row], color=color)
    axes.plot(interval.value, row, marker, color=color, markersize=6, label=label)


def plot_curves(
    axes: Axes,
    x: ArrayLike1D,
    curves: Sequence[tuple[str, ArrayLike1D | ConfidenceBand]],
    colors: Sequence[str] = (*COLORS, GRAY),
) -> None:
    """Plot curves that differ in both color and marker.

    Parameters
    ----------
    axes : Axes
        The axes to draw on.
    x : array-like of shape (n_points,)
        The x coordinates of every curve.
    curves : sequence of (str, array-like of shape (n_points,) or ConfidenceBand)
        The legend entry and the y values of each curve. A `ConfidenceBand` is also shaded.
    colors : sequence of str, default=(*COLORS, GRAY)
        The colors, which are reused if there are more curves.
    """
    for index, (label, curve) in enumerate(curves):
        color = get_cyclic(colors, index)
        marker = get_cyclic(MARKERS, index)
        y = curve.value if isinstance(curve, ConfidenceBand) else curve
        axes.plot(x, y, color=color, marker=marker, markersize=3, linewidth=1.3, label=label)
        if isinstance(curve, ConfidenceBand):
            plot_band(axes, x, curve.low, curve.high, color)


def add_legend(axes: Axes) -> None:
    """Add a legend above the axes, where it hides no data, and enlarge the figure to fit it."""
    artists_by_label = {}
    for artist in [*axes.lines, *axes.collections]:
        label = str(artist.get_label())
        # matplotlib's default labels are "_child0" and so on. A user's label may start with "_".
        if label and not label.startswith("_child"):
            artists_by_label[label] = artist
    if not artists_by_label:
        return
    labels = list(artists_by_label)
    entry_width = max(map(len, labels)) + LEGEND_ENTRY_PADDING
    n_columns = max(1, LEGEND_WIDTH // entry_width)
    n_rows = ceil(len(labels) / n_columns)
    figure = cast("Figure", axes.figure)
    figure.legend(artists_by_label.values(), labels, loc="outside upper center", ncols=n_columns)
    figure.set_figheight(figure.get_figheight() + LEGEND_ROW_INCHES * n_rows)


def build_dark_theme_css() -> str:
    """Build the SVG style element that applies `DARK_THEME_COLORS` under a dark color scheme."""
    rules = "".join(
        f'[style*="{css_property}: {light_color}"]{{{css_property}:{dark_color}!important}}'
        for light_color, dark_color in DARK_THEME_COLORS.items()
        for css_property in ("fill", "stroke")
    )
    return f"<style>@media (prefers-color-scheme: dark){{{rules}}}</style>"


def _format_tick(value: float) -> str:
    """Format `value` in fixed-point notation, unless it rounds to zero at seven decimals."""
    if value > 5e-7:
        return f"{value:,.7f}".rstrip("0").rstrip(".")
    return f"{value:g}"
