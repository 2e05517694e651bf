"""Formatting of numbers and lists for messages."""

from collections.abc import Sequence

MAX_QUOTED_LENGTH = 60
ELLIPSIS = "..."


def format_items(items: Sequence[object], max_count: int = 5) -> str:
    """Join the first `max_count` items and count the rest, as in "'a', 'b' and 3 more"."""
    text = ", ".join(
        quote_text(item) if isinstance(item, str) else str(item) for item in items[:max_count]
    )
    if len(items) <= max_count:
        return text
    return f"{text} and {len(items) - max_count:,} more"


def format_line_numbers(line_numbers: list[int]) -> str:
    """Format line numbers as in "line 3" or "lines 3, 8"."""
    noun = "line" if len(line_numbers) == 1 else "lines"
    return f"{noun} {format_items(line_numbers)}"


def quote_text(text: str) -> str:
    """Return the `repr` of `text`, truncated to `MAX_QUOTED_LENGTH` characters before quoting."""
    if len(text) > MAX_QUOTED_LENGTH:
        text = text[: MAX_QUOTED_LENGTH - len(ELLIPSIS)] + ELLIPSIS
    return repr(text)


def format_significant(value: float) -> str:
    """Format `value` with four significant digits, or as an integer if it has 5 to 12 digits.

    For example, 21810.4 becomes "21,810" rather than "2.181e+04".
    """
    if 9_999 < abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:.4g}"
