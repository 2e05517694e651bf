"""Select the column that identifies rows in neighbor listings. It is never a feature."""

from collections.abc import Iterable, Mapping
from enum import IntEnum

import numpy as np

from knnlab.data.metadata import RowIdentifiers
from knnlab.io.checks.screening import ROW_NUMBERS_REASON
from knnlab.io.column_name_patterns import is_identifier_name, is_numbering_name, is_subject_name
from knnlab.io.parsing.cells import TextColumn
from knnlab.io.parsing.times import is_datetime_column

MAX_IDENTIFIER_LENGTH = 100  # In characters. A longer cell is free text.


class _Priority(IntEnum):
    """The suitability of a column as the row identifier. Higher is better."""

    UNSUITABLE = 0
    ROW_NUMBERS = 1
    REPEATED_IDENTIFIER = 2
    SERIAL_NUMBER = 3
    DISTINCT_TEXT = 4
    DISTINCT_IDENTIFIER = 5


def find_identifiers(
    dropped_columns: Iterable[TextColumn], drop_reasons: Mapping[str, str]
) -> RowIdentifiers | None:
    """Select the dropped column that best identifies the rows.

    Parameters
    ----------
    dropped_columns : iterable of TextColumn
        The columns that are not features. The first wins a tie.
    drop_reasons : mapping of str to str
        The reason why each is not a feature, by column name.

    Returns
    -------
    RowIdentifiers or None
        None if no column is suitable.
    """
    best_column = None
    best_priority = _Priority.UNSUITABLE
    for column in dropped_columns:
        priority = _compute_priority(column, drop_reasons[column.name])
        if priority > best_priority:
            best_column = column
            best_priority = priority
    if best_column is None:
        return None
    texts = best_column.text.mask(best_column.is_na, "")
    encoded_texts = np.array(texts.str.encode("utf-8").tolist(), bytes)
    return RowIdentifiers(best_column.name, encoded_texts.view(np.uint8).reshape(len(texts), -1))


def _compute_priority(column: TextColumn, drop_reason: str) -> _Priority:
    name = column.name
    texts = column.text[~column.is_na]
    n_distinct = texts.nunique()
    if (
        n_distinct < 2
        or texts.str.len().max() > MAX_IDENTIFIER_LENGTH
        or is_datetime_column(column)
    ):
        return _Priority.UNSUITABLE
    has_identifier_name = is_identifier_name(name) or is_subject_name(name)
    if n_distinct <= column.n_rows / 2:
        return _Priority.REPEATED_IDENTIFIER if has_identifier_name else _Priority.UNSUITABLE
    if has_identifier_name:
        return _Priority.DISTINCT_IDENTIFIER
    if column.is_number.mean() < 0.5:
        return _Priority.DISTINCT_TEXT
    if is_numbering_name(name) and not name.lower().startswith("unnamed"):
        return _Priority.SERIAL_NUMBER
    if drop_reason == ROW_NUMBERS_REASON:
        return _Priority.ROW_NUMBERS
    return _Priority.UNSUITABLE
