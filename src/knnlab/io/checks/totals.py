"""Detect rows of totals, which would otherwise be read as extreme observations."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from knnlab.config.schema import format_option
from knnlab.io.column_names import normalize_name
from knnlab.io.parsing.cells import TextColumn
from knnlab.utils.errors import InputError

TOTAL_PATTERN = r"(?i)^((grand |sub-?)?totals?|(общий )?итого?( .*)?|всего):?$"
# These are also ordinary labels, so they are matched only in the last FOOTER_ROWS rows.
SUMMARY_PATTERN = r"(?i)(sum|mean|average|median|total .*|сумма|среднее|всего .*):?"
FOOTER_ROWS = 3
LABEL_SEARCH_COLUMNS = 5
SUM_RELATIVE_TOLERANCE = 1e-3


def check_no_totals(columns: Sequence[TextColumn], categorical_names: Sequence[str]) -> None:
    """Reject a table that has a row of totals.

    Parameters
    ----------
    columns : sequence of TextColumn
        All columns, in file order.
    categorical_names : sequence of str
        The `categories` option. In these columns, "Total" is an ordinary label.

    Raises
    ------
    InputError
        If a row is labeled as a total, or the last row is the sum of the others.
    """
    categorical_keys = {normalize_name(name) for name in categorical_names}
    for column in columns[:LABEL_SEARCH_COLUMNS]:
        is_total = _flag_total_labels(column)
        if is_total.any() and normalize_name(column.name) not in categorical_keys:
            raise InputError(
                f"{column.describe_first_cell(is_total)} looks like a row of totals. Skip it with "
                f"{format_option('skip_lines')} or, if it is an ordinary row, name the column in "
                f"{format_option('categories')}."
            )
    if _is_last_row_sum(columns):
        raise InputError(
            f"Line {columns[0].line_numbers[-1]} contains the sums of the rows above it, like a "
            f"row of totals. Skip it with {format_option('skip_lines')}."
        )


def _flag_total_labels(column: TextColumn) -> np.ndarray:
    is_total = np.array(
        pc.match_substring_regex(column.cells.text.take(column.cell_indices), TOTAL_PATTERN)
    )
    text = column.text
    if len(text) > 3 * FOOTER_ROWS:
        for row in range(-FOOTER_ROWS, 0):
            label = text.iloc[row]
            if re.fullmatch(SUMMARY_PATTERN, label) and (text == label).sum() == 1:
                is_total[row] = True
    return is_total


def _is_last_row_sum(columns: Sequence[TextColumn]) -> bool:
    """Return whether at least two numeric columns, and at least half, end with their sum."""
    numeric_count = 0
    sum_count = 0
    for column in columns:
        values = np.fmin(column.decimal_point_values, column.decimal_comma_values)
        last_value = values[-1]
        terms = values[:-1][np.abs(values[:-1]) > 0]
        if len(terms) > 3 and np.isfinite(last_value):
            numeric_count += 1
            with np.errstate(all="ignore"):
                if abs(terms.sum() - last_value) < SUM_RELATIVE_TOLERANCE * abs(last_value):
                    sum_count += 1
    return sum_count >= 2 and 2 * sum_count >= numeric_count
