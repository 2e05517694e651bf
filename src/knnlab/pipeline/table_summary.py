"""Descriptions of a table that contain none of its rows: one for git, and one for reports."""

from collections import namedtuple
from dataclasses import astuple, dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from knnlab.data.dataset import Dataset
from knnlab.data.metadata import TableMetadata
from knnlab.pipeline.fingerprints import hash_values
from knnlab.utils.serialization import compute_checksum
from knnlab.utils.stored_keys import register_stored_keys

# The repr of a column is hashed into `content_hash`, which git tracks, so it must never change.
_HashedColumn = namedtuple("Column", ["name", "levels", "percent"])  # type: ignore[name-match]


@register_stored_keys
@dataclass(frozen=True)
class TableSummary:
    """The summary of a table that git tracks, so that `knnlab review` can compare revisions.

    Attributes
    ----------
    file : str
        The file's name, without its directory.
    file_hash : str
        The SHA-256 digest of the file.
    content_hash : str
        The digest of the parsed features and target. Unused cells do not affect it.
    row_count : int
        The number of rows in the dataset.
    target : str
        The name of the target column.
    columns : list of str
        The names of all columns in the file.
    features : list of str
        The names of the feature columns.
    split_columns : dict of str to str
        The column that constrains the splits in each role, "group" or "time".
    """

    file: str
    file_hash: str
    content_hash: str
    row_count: int
    target: str
    columns: list[str]
    features: list[str]
    split_columns: dict[str, str]


@dataclass(frozen=True)
class TableDescription:
    """The description of a table and its splits, for later stages and the report.

    Attributes
    ----------
    name : str
        The file's name, without its directory.
    file_hash : str
        The SHA-256 digest of the file.
    is_public : bool
        Whether outputs may show individual rows.
    n_classes : int
        The number of classes, or 0 for regression.
    row_count : int
        The number of rows in the dataset.
    target : str
        The name of the target column.
    features : list of str
        The names of the feature columns.
    dropped_columns : dict of str to str
        The reason for which each dropped column is not a feature.
    notes : list of str
        Messages for the user about how the table was read and about small classes.
    split_description : str
        The split strategy, in words.
    is_grouped : bool
        Whether the rows of a group stay in one fold.
    is_time_ordered : bool
        Whether every split trains on earlier rows than it tests.
    seed : int
        The seed of the splits.
    folds : int
        The number of cross-validation folds.
    repeats : int
        The number of repetitions of the cross-validation.
    max_k : int
        The largest k that every training set allows.
    """

    name: str
    file_hash: str
    is_public: bool
    n_classes: int
    row_count: int
    target: str
    features: list[str]
    dropped_columns: dict[str, str]
    notes: list[str]
    split_description: str
    is_grouped: bool
    is_time_ordered: bool
    seed: int
    folds: int
    repeats: int
    max_k: int


def summarize_table(
    dataset: Dataset, metadata: TableMetadata, path: str, file_hash: str
) -> TableSummary:
    """Build the summary of a dataset that was read from `path`, a file with digest `file_hash`."""
    hashed_columns = tuple(_HashedColumn(*astuple(column)) for column in dataset.columns)
    checksum = compute_checksum([dataset.values, dataset.target])
    return TableSummary(
        file=Path(path).name,
        file_hash=file_hash,
        content_hash=hash_values([checksum, hashed_columns, dataset.classes]),
        row_count=len(dataset),
        target=dataset.target_name,
        columns=list(metadata.dialect.column_names),
        features=[column.name for column in dataset.columns],
        split_columns=metadata.split_strategy.get_columns_by_role(),
    )


def parse_summary[Summary](content: bytes, summary_type: type[Summary]) -> Summary | None:
    """Parse JSON as a `summary_type`, or return None if it is corrupt or of study format 1."""
    try:
        return TypeAdapter(summary_type).validate_json(content)
    except ValidationError:
        return None
