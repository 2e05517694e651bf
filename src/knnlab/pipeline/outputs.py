"""Write the metrics, plot data and results of a stage.

Every write is atomic, and floats are rounded so that the bytes are the same on every machine.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from knnlab.metrics.results import ConfidenceBand, Interval, ScoreDifference
from knnlab.model_selection.results import SearchSummary
from knnlab.utils.files import write_text
from knnlab.utils.serialization import to_rounded_json

# Plot data in long format: one dictionary for each point.
type Records = list[dict[str, Any]]

GENERATED_DIRECTORY = Path("data/generated")


def write_json(path: Path, value: object, indent: int | None = 2) -> None:
    """Write `value` as JSON, with rounded floats.

    Parameters
    ----------
    path : Path
        The file to write.
    value : object
        Anything that `to_rounded_json` accepts, including dataclasses and arrays.
    indent : int or None, default=2
        The indentation. None writes a single line.
    """
    write_text(path, json.dumps(to_rounded_json(value), ensure_ascii=False, indent=indent) + "\n")


def write_metrics(stage: str, metrics: Mapping[str, object]) -> None:
    """Write the metrics of a stage to metrics/<stage>.json.

    Parameters
    ----------
    stage : str
        The name of the stage.
    metrics : mapping of str to object
        The value of each metric, by the name that `dvc metrics show` displays.
    """
    write_json(Path("metrics", f"{stage}.json"), metrics)


def write_findings(stage: str, findings: object) -> None:
    """Write the result of a stage to data/generated/<stage>.json, for later stages to read.

    Parameters
    ----------
    stage : str
        The name of the stage.
    findings : dataclass instance or dict
        The result, with every value that the report shows of this stage.
    """
    write_json(GENERATED_DIRECTORY / f"{stage}.json", findings, indent=None)


def read_findings[Result](stage: str, result_type: type[Result]) -> Result:
    """Read the result that `write_findings` wrote for `stage`, as a `result_type`."""
    content = (GENERATED_DIRECTORY / f"{stage}.json").read_bytes()
    return TypeAdapter(result_type).validate_python(json.loads(content))


def write_charts(stage: str, charts: Mapping[str, Records]) -> None:
    """Call `write_chart` for each name and its records in `charts`."""
    for chart, records in charts.items():
        write_chart(stage, chart, records)


def write_chart(stage: str, chart: str, records: Records) -> None:
    """Write plot data to plots/<stage>/<chart>.json.

    Parameters
    ----------
    stage : str
        The name of the stage.
    chart : str
        The name of the chart.
    records : list of dict
        One record for each point, such as `series` returns. Each is written on its own line, so
        that git diffs stay readable.
    """
    # DVC drops a chart whose first record lacks a field of a later one.
    records = sorted(records, key=len, reverse=True)
    lines = ",\n".join(
        json.dumps(record, ensure_ascii=False) for record in to_rounded_json(records)
    )
    # DVC inserts labels into a script element unescaped, which `</script>` or `<!--` would break.
    lines = lines.replace("</", "<\N{WORD JOINER}/").replace("<!", "<\N{WORD JOINER}!")
    write_text(Path("plots", stage, f"{chart}.json"), f"[\n{lines}\n]\n")


def series(name: str, **columns: Iterable[object]) -> Records:
    """Build the records of one line of a chart.

    Parameters
    ----------
    name : str
        The label of the line, which each record holds under "series".
    **columns : array-like of shape (n_points,)
        The values of each other field.

    Returns
    -------
    list of dict
        One record for each point.

    Raises
    ------
    ValueError
        If the columns differ in length.

    Examples
    --------
    >>> series("test", k=[1, 3], score=[0.7, 0.8])
    [{'series': 'test', 'k': 1, 'score': 0.7}, {'series': 'test', 'k': 3, 'score': 0.8}]
    """
    rows = zip(*columns.values(), strict=True)
    return [{"series": name, **dict(zip(columns, row, strict=True))} for row in rows]


def flatten_interval(
    name: str, interval: Interval | ScoreDifference | ConfidenceBand
) -> dict[str, Any]:
    """Return the point estimate under the key `name`, and its bounds under "low" and "high"."""
    return {name: interval.value, "low": interval.low, "high": interval.high}


def to_confusion_records(labels: Sequence[str], matrix: np.ndarray) -> Records:
    """Convert a confusion matrix to one record for each cell.

    Parameters
    ----------
    labels : sequence of str of length n_classes
        The class labels.
    matrix : ndarray of shape (n_classes, n_classes)
        The counts, with actual classes as rows and predicted classes as columns.

    Returns
    -------
    list of dict
        Records with the fields "actual", "predicted" and "count".
    """
    return [
        {"actual": labels[row], "predicted": labels[column], "count": count}
        for (row, column), count in np.ndenumerate(matrix)
    ]


def to_search_records(search: SearchSummary) -> Records:
    """Convert the curves of score against k to records, with one series for each scaling."""
    records: Records = []
    for curve in search.curves:
        records += series(curve.scaling, k=curve.ks, score=curve.mean_scores)
    return records
