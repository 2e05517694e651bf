"""Fixtures that write a table to a temporary file and read it back."""

import openpyxl
import pytest

from knnlab.config.schema import TableOptions
from knnlab.io.training_table import read_dataset
from knnlab.utils.errors import InputError


def format_tsv(columns):
    """Format a dict of columns as TSV. The column `y` defaults to alternating classes a and b."""
    row_count = len(next(iter(columns.values())))
    default_target = ["ab"[index % 2] for index in range(row_count)]
    columns = {"y": default_target} | columns
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    return "\n".join("\t".join(map(str, row)) for row in rows)


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes text or bytes to a temporary file and returns its path."""

    def write_file(content, name="table.csv"):
        if isinstance(content, str):
            content = content.encode()
        path = tmp_path / name
        path.write_bytes(content)
        return path

    return write_file


@pytest.fixture
def write_workbook(tmp_path):
    """Return a function that writes an Excel workbook and returns its path.

    Each keyword argument is a sheet, as a list of rows. `merged_range` is merged in every sheet.
    """

    def write_workbook(merged_range=None, **sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
            if merged_range is not None:
                sheet.merge_cells(merged_range)
        path = tmp_path / "book.xlsx"
        workbook.save(path)
        return path

    return write_workbook


@pytest.fixture
def load_table(write_file):
    """Return a function that calls `read_dataset` and returns `(dataset, metadata)`.

    `source` is a path, a file's content as text or bytes, or a dict of columns for `format_tsv`.
    The keyword arguments are fields of `TableOptions`.
    """

    def load_table(source, target="y", **options):
        if isinstance(source, dict):
            path = write_file(format_tsv(source))
            options.setdefault("delimiter", "tab")
        elif isinstance(source, str | bytes):
            path = write_file(source)
        else:
            path = source
        return read_dataset(path, target, TableOptions(**options))

    return load_table


@pytest.fixture
def load_dataset(load_table):
    """Return a function like `load_table` that returns only the `Dataset`."""

    def load_dataset(source, target="y", **options):
        dataset, _ = load_table(source, target, **options)
        return dataset

    return load_dataset


@pytest.fixture
def load_metadata(load_table):
    """Return a function like `load_table` that returns only the `TableMetadata`."""

    def load_metadata(source, target="y", **options):
        _, metadata = load_table(source, target, **options)
        return metadata

    return load_metadata


@pytest.fixture
def get_error_message(load_table):
    """Return a function that expects `InputError` from `load_table` and returns its message."""

    def get_error_message(source, target="y", **options):
        with pytest.raises(InputError) as exc_info:
            load_table(source, target, **options)
        return str(exc_info.value)

    return get_error_message
