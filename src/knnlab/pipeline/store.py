"""The files that the `prepare` stage writes for later stages. Git tracks only the summary."""

from pathlib import Path

from knnlab.data.dataset import Dataset
from knnlab.data.metadata import TableMetadata
from knnlab.pipeline.outputs import GENERATED_DIRECTORY, read_findings
from knnlab.pipeline.table_summary import TableDescription
from knnlab.utils import serialization

PARAMS_CHECKED_PATH = GENERATED_DIRECTORY / "params.checked"
TABLE_PATH = GENERATED_DIRECTORY / "table.arrays"
DESCRIPTION_PATH = GENERATED_DIRECTORY / "table.json"
TABLE_SUMMARY_PATH = Path("data/summary/table.json")


def load_table() -> Dataset:
    """Load the dataset that the `prepare` stage stored.

    A stage that calls this lists data/generated/table.arrays in its `deps`.
    """
    dataset, _ = load_table_with_metadata()
    return dataset


def load_table_with_metadata() -> tuple[Dataset, TableMetadata]:
    """Load the dataset that the `prepare` stage stored, and its metadata."""
    return serialization.load_dataclass(TABLE_PATH, tuple[Dataset, TableMetadata])


def load_table_description() -> TableDescription:
    """Load the description of the table, without loading its rows."""
    return read_findings(DESCRIPTION_PATH.stem, TableDescription)
