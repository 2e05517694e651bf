"""Collect the errors of several columns, so that one run reports them all."""

from collections.abc import Iterator
from contextlib import contextmanager

from knnlab.utils.errors import InputError
from knnlab.utils.formatting import format_items

MAX_LISTED_MESSAGES = 10


class ColumnErrorCollector:
    """Accumulate one error message for each invalid column.

    Attributes
    ----------
    messages_by_column : dict of str to str
        The error message of each invalid column, by column name.
    """

    def __init__(self) -> None:
        self.messages_by_column: dict[str, str] = {}

    @contextmanager
    def collect(self, column_name: str) -> Iterator[None]:
        """Catch an `InputError` in the `with` block, and record it for `column_name`."""
        try:
            yield
        except InputError as error:
            self.messages_by_column[column_name] = str(error)

    def raise_errors(self) -> None:
        """Raise one `InputError` that combines the distinct messages, if there are any."""
        messages = list(dict.fromkeys(self.messages_by_column.values()))
        if not messages:
            return
        if len(messages) == 1:
            raise InputError(messages[0])
        names = list(self.messages_by_column)
        summary = f"{len(names):,} columns have a problem: {format_items(names, 200)}."
        details = [f"- {message}" for message in messages[:MAX_LISTED_MESSAGES]]
        raise InputError("\n".join([summary, *details]))
