"""Summarize in Markdown how a change affects the model, data, parameters and metrics."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from knnlab.pipeline.fingerprints import hash_file
from knnlab.pipeline.store import TABLE_SUMMARY_PATH
from knnlab.pipeline.table_summary import TableSummary, parse_summary
from knnlab.project.params import read_project_params
from knnlab.report.markdown import escape, format_table
from knnlab.study.model_summary import ModelSummary, compute_input_fingerprint
from knnlab.study.review import Revision, describe_model_changes, describe_table_changes
from knnlab.study.store import MODEL_SUMMARY_PATH
from knnlab.utils.errors import InputError

# What DVC's `params.diff` and `metrics.diff` return.
type DVCDiff = Mapping[str, Any]

SUMMARY_PATHS = (MODEL_SUMMARY_PATH, TABLE_SUMMARY_PATH)
STALE_RESULTS_WARNING = (
    "**These results are out of date.** The data or the settings changed after they were "
    "computed, so run `dvc repro` first."
)


class _DiffEntry(NamedTuple):
    """One parameter or metric in both revisions. It is None in a revision that lacks it."""

    path: str
    name: str
    old: object
    new: object
    difference: float  # NaN unless both values are numbers.


def build_review(base: str) -> str:
    """Compare the study in the working directory with a git revision.

    Parameters
    ----------
    base : str
        A branch, tag or commit.

    Returns
    -------
    str
        The comparison in Markdown.

    Raises
    ------
    InputError
        If `base` does not exist, DVC cannot read a file, or either side has no metrics.
    """
    params_diff, metrics_diff, old_summaries = _query_dvc(base)
    params = _flatten_diff(params_diff)
    metrics = _flatten_diff(metrics_diff)
    _check_metrics_exist(metrics, base)

    new_summaries = {path: path.read_bytes() for path in SUMMARY_PATHS if path.exists()}
    tuning_metrics = [entry for entry in metrics if Path(entry.path).name == "tune_table.json"]
    old = _build_revision({entry.name: entry.old for entry in tuning_metrics}, old_summaries)
    new = _build_revision({entry.name: entry.new for entry in tuning_metrics}, new_summaries)
    model_and_data_blocks = [
        *describe_model_changes(base, old, new),
        *describe_table_changes(base, old.table, new.table),
    ]

    blocks = [f"## Results against {escape(base)}"]
    if _are_results_stale(new):
        blocks.append(STALE_RESULTS_WARNING)
    if model_and_data_blocks:
        blocks += [*model_and_data_blocks, "### Parameters and metrics"]
    blocks += _describe_value_changes(base, params, metrics)
    return "\n\n".join(blocks) + "\n"


def _query_dvc(base: str) -> tuple[DVCDiff, DVCDiff, dict[Path, bytes]]:
    """Return the parameter diff, the metric diff, and the content of the summaries in `base`."""
    # DVC's commands exit with status 0 on an unreadable file. Its Python API returns the errors.
    from dvc.exceptions import DvcException
    from dvc.fs import GitFileSystem
    from dvc.repo import Repo
    from dvc.scm import RevError, resolve_rev

    try:
        with Repo() as repo:
            file_system = GitFileSystem(scm=repo.scm, rev=resolve_rev(repo.scm, base))
            study_directory = Path(repo.root_dir).relative_to(repo.scm.root_dir)
            summaries = {}
            for path in SUMMARY_PATHS:
                git_path = f"/{(study_directory / path).as_posix()}"
                if file_system.exists(git_path):
                    summaries[path] = file_system.cat_file(git_path)
            params_diff = repo.params.diff(base)
            metrics_diff = repo.metrics.diff(base, all=True)
    except RevError:
        raise InputError(
            f"There is no git revision {base!r}. Specify a branch, tag or commit; "
            "in a shallow clone, fetch it first."
        ) from None
    except DvcException as error:
        raise InputError(f"DVC cannot compare this directory with {base!r}: {error}") from None
    _raise_read_errors(params_diff, base)
    _raise_read_errors(metrics_diff, base)
    return params_diff, metrics_diff, summaries


def _raise_read_errors(diff: DVCDiff, base: str) -> None:
    """Raise `InputError` for the first revision in which DVC could not read a file."""
    for revision, errors in diff.get("errors", {}).items():
        unreadable = ", ".join(errors) if isinstance(errors, dict) else f"the pipeline ({errors})"
        hint = "Choose another base." if revision == base else "Fix it, then run `dvc repro`."
        raise InputError(f"DVC cannot read {unreadable} in {revision}. {hint}")


def _flatten_diff(diff: DVCDiff) -> list[_DiffEntry]:
    """Return the entries of `diff`, sorted by file and name."""
    return [
        _DiffEntry(path, name, change["old"], change["new"], change.get("diff", math.nan))
        for path, changes in sorted(diff.get("diff", {}).items())
        for name, change in sorted(changes.items())
    ]


def _check_metrics_exist(metrics: list[_DiffEntry], base: str) -> None:
    if all(entry.old is None for entry in metrics):
        raise InputError(f"There are no metrics in {base}, so nothing can be compared.")
    if all(entry.new is None for entry in metrics):
        raise InputError("There are no metrics in the working tree, so nothing can be compared.")


def _build_revision(
    tuning_metrics: Mapping[str, object], summaries: Mapping[Path, bytes]
) -> Revision:
    return Revision(
        {name: value for name, value in tuning_metrics.items() if value is not None},
        parse_summary(summaries.get(MODEL_SUMMARY_PATH, b""), ModelSummary),
        parse_summary(summaries.get(TABLE_SUMMARY_PATH, b""), TableSummary),
    )


def _are_results_stale(revision: Revision) -> bool:
    """Return whether the table or the parameters changed after `revision` was computed."""
    if revision.table is None:
        return False
    params = read_project_params()
    table_path = Path(params.data.path)
    # A reviewer's clone may lack the table, and then only the parameters can be checked.
    if table_path.is_file() and hash_file(table_path) != revision.table.file_hash:
        return True
    if revision.model is None:
        return False
    current_fingerprint = compute_input_fingerprint(params, revision.table.file_hash)
    return revision.model.input_fingerprint != current_fingerprint


def _describe_value_changes(
    base: str, params: list[_DiffEntry], metrics: list[_DiffEntry]
) -> list[str]:
    """Return Markdown blocks that count and tabulate the changed parameters and metrics."""
    changed_params = [entry for entry in params if entry.old != entry.new]
    changed_metrics = [entry for entry in metrics if entry.old != entry.new]
    blocks = [
        f"Parameters changed: {len(changed_params)}. "
        f"Metrics changed: {len(changed_metrics)} of {len(metrics)}."
    ]
    if changed_params:
        rows = [_format_cells(entry) for entry in changed_params]
        blocks.append(format_table(["Parameter", base, "This change"], rows))
    if changed_metrics:
        rows = [
            [*_format_cells(entry), _format_difference(entry.difference), entry.path]
            for entry in changed_metrics
        ]
        blocks.append(format_table(["Metric", base, "This change", "Difference", "File"], rows))
    return blocks


def _format_cells(entry: _DiffEntry) -> list[str]:
    """Return the table cells for the name, the old value and the new value."""
    values = ["(none)" if value is None else str(value) for value in (entry.old, entry.new)]
    return [entry.name, *values]


def _format_difference(difference: float) -> str:
    return f"{difference:+.6g}" if math.isfinite(difference) else ""
