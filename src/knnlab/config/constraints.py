"""Constraints on parameter values: a validator, a command-line parser and a description each."""

from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Any

from pydantic import BeforeValidator
from pydantic.fields import FieldInfo


@dataclass(frozen=True)
class ParameterConstraint(BeforeValidator):
    """Constrain the values of a schema field, as metadata of its `Annotated` type.

    Parameters
    ----------
    func : callable
        Returns the normalized value, or raises ValueError. pydantic then checks the type of the
        returned value against the field's annotation.
    description : str
        The valid values, as a phrase that completes "must be" in an error message.
    parse : callable, default=str
        Converts one command-line argument to a value.
    metavar : str, default="NAME"
        The placeholder for the argument in `--help`.
    is_list : bool, default=False
        Whether the command-line option takes several arguments.
    choices : collection of str, default=()
        The valid names, if the value is chosen from a fixed set.
    """

    func: Callable[[Any], Any]
    _: KW_ONLY
    description: str
    parse: Callable[[str], Any] = str
    metavar: str = "NAME"
    is_list: bool = False
    choices: Collection[str] = ()


def get_constraint(field: FieldInfo) -> ParameterConstraint:
    """Return the constraint in the metadata of a schema field."""
    return next(item for item in field.metadata if isinstance(item, ParameterConstraint))


def make_integer_constraint(low: int, high: int) -> ParameterConstraint:
    """Make a constraint that accepts an int, but not a bool, in the interval [low, high]."""
    return ParameterConstraint(
        _make_validator(lambda value: type(value) is int and low <= value <= high),
        description=f"an integer from {low:,} to {high:,}",
        parse=int,
        metavar="N",
    )


def make_real_constraint(low: float, high: float) -> ParameterConstraint:
    """Make a constraint that accepts an int or a float in the interval [low, high]."""
    return ParameterConstraint(
        _make_validator(lambda value: type(value) in (int, float) and low <= value <= high),
        description=f"a number from {low} to {high}",
        parse=float,
        metavar="X",
    )


def make_choice_constraint(*choices: str) -> ParameterConstraint:
    """Make a constraint that accepts one of `choices`."""
    # A choice such as "," is quoted, to tell it from the punctuation of the message.
    labels = [choice if choice[0].isalpha() else repr(choice) for choice in choices]
    return ParameterConstraint(
        _make_validator(lambda value: value in choices),
        description=f"one of {', '.join(labels)}",
        choices=choices,
    )


def make_text_constraint(metavar: str, description: str = "a string") -> ParameterConstraint:
    """Make a constraint that accepts a string, and converts a number to one.

    Parameters
    ----------
    metavar : str
        The placeholder for the argument in `--help`.
    description : str, default="a string"
        What the string denotes, for error messages.

    Returns
    -------
    ParameterConstraint
    """
    return ParameterConstraint(
        _convert_number_to_string,
        description=f"{description} (quote true, false and null)",
        metavar=metavar,
    )


def make_list_constraint(
    item_constraint: ParameterConstraint, description: str
) -> ParameterConstraint:
    """Make a constraint that accepts a list or a single item, and converts it to a tuple.

    Parameters
    ----------
    item_constraint : ParameterConstraint
        The constraint on each item.
    description : str
        The valid lists, for error messages.

    Returns
    -------
    ParameterConstraint
    """

    def validate_items(value: object) -> tuple[object, ...]:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(item_constraint.func(item) for item in items)

    return ParameterConstraint(
        validate_items,
        description=description,
        parse=item_constraint.parse,
        metavar=item_constraint.metavar,
        is_list=True,
    )


def make_auto_constraint(constraint: ParameterConstraint) -> ParameterConstraint:
    """Make a constraint that accepts "auto" and every value that `constraint` accepts."""
    return replace(
        constraint,
        func=lambda value: value if value == "auto" else constraint.func(value),
        description=f"auto, or {constraint.description}",
    )


def make_subset_constraint(choices: Collection[str]) -> ParameterConstraint:
    """Make a constraint that accepts "auto" or a non-empty list of `choices`.

    A list is converted to a tuple without duplicates, in the order of first occurrence.
    """
    item_constraint = make_choice_constraint(*choices)

    def validate_subset(value: object) -> str | tuple[str, ...]:
        if value in ("auto", ["auto"]):
            return "auto"
        if not isinstance(value, list) or not value:
            raise ValueError(f"value must be 'auto' or a non-empty list, got {value!r}.")
        return tuple(dict.fromkeys(item_constraint.func(item) for item in value))

    return ParameterConstraint(
        validate_subset,
        description=f"auto, or a list in which each item is {item_constraint.description}",
        is_list=True,
        choices=choices,
    )


def _make_validator(is_valid: Callable[[Any], bool]) -> Callable[[object], object]:
    """Make a function that returns its argument if `is_valid` accepts it, and raises otherwise."""

    def validate_value(value: object) -> object:
        if not is_valid(value):
            # Callers replace this message with one that has the parameter's name.
            raise ValueError(f"Invalid value {value!r}.")
        return value

    return validate_value


def _convert_number_to_string(value: object) -> object:
    # YAML parses an unquoted name such as `1` as a number.
    return str(value) if type(value) in (int, float) else value


def _is_line_number(value: object) -> bool:
    return type(value) is int and value > 0


_LINE_NUMBER_CONSTRAINT = ParameterConstraint(
    _make_validator(_is_line_number), description="a line number", parse=int, metavar="LINE"
)
_HEADER_CONSTRAINT = ParameterConstraint(
    _make_validator(lambda value: value in ("auto", "first", "none") or _is_line_number(value)),
    description="auto, first, none, or a line number",
    parse=lambda argument: int(argument) if argument.isdecimal() else argument,
    metavar="LINE",
)
_STRING_LIST_DESCRIPTION = "a list of strings (quote true, false and null)"

Flag = Annotated[bool, ParameterConstraint(lambda value: value, description="true or false")]
Header = Annotated[str | int, _HEADER_CONSTRAINT]
LineNumbers = Annotated[
    tuple[int, ...], make_list_constraint(_LINE_NUMBER_CONSTRAINT, "a list of line numbers")
]
NAValues = Annotated[
    tuple[str, ...], make_list_constraint(make_text_constraint("MARK"), _STRING_LIST_DESCRIPTION)
]
ColumnName = Annotated[str | None, make_text_constraint("COLUMN")]
ColumnNames = Annotated[
    tuple[str, ...], make_list_constraint(make_text_constraint("COLUMN"), _STRING_LIST_DESCRIPTION)
]
