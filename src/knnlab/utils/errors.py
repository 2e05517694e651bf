"""Exceptions for invalid input, and the limits on its size."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

MAX_FILE_BYTES = 1_000_000_000
MAX_ROWS = 2_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 25_000_000
MAX_CLASSES = 1_000
MAX_VALUE = 1e100  # Squared distances between values of larger magnitude could overflow.
MIN_VALUE = 1e-130  # Squared distances between values of smaller magnitude could underflow.
MAX_K = 5_000
MAX_FOLDS = 1_000
MAX_SPLITS = 10_000
MAX_CANDIDATES = 100_000
MAX_SCORES = 50_000_000
MAX_PREDICTIONS = 500_000_000


class InputError(ValueError):
    """Invalid data or parameters. Commands and stages print the message without a traceback."""


class ParameterError(InputError):
    """An invalid value of one parameter, whose name differs between the interfaces.

    Parameters
    ----------
    name : str
        The parameter's name in the library, such as "k", "score" or "folds".
    requirement : str
        The rest of the message, with the given value: "must be at least 1, got 0."
    """

    def __init__(self, name: str, requirement: str) -> None:
        super().__init__(name, requirement)
        self.name = name
        self.requirement = requirement

    def __str__(self) -> str:
        return f"{self.name} {self.requirement}"


@contextmanager
def rename_parameters(spellings: Mapping[str, str]) -> Iterator[None]:
    """Make a `ParameterError` raised in the block use the caller's name for its parameter.

    Parameters
    ----------
    spellings : mapping of str to str
        The caller's name for each name in the library, such as ``{"k": "n_neighbors"}``.
        Other names are left unchanged.
    """
    try:
        yield
    except ParameterError as error:
        error.name = spellings.get(error.name, error.name)
        error.args = (error.name, error.requirement)
        raise


def check_limit(quantity: str, size: int, limit: int, hint: str) -> None:
    """Check that `size` is at most `limit`.

    Parameters
    ----------
    quantity : str
        The name of the counted quantity, such as "Rows". It starts the error message.
    size : int
        The given size.
    limit : int
        The largest valid size.
    hint : str
        The advice that ends the error message.

    Raises
    ------
    InputError
        If `size` exceeds `limit`.
    """
    if size > limit:
        raise InputError(f"{quantity} must not exceed the limit of {limit:,}, got {size:,}. {hint}")


def get_registered[Entry](parameter_name: str, key: object, registry: Mapping[str, Entry]) -> Entry:
    """Return the entry of `registry` that a parameter's value selects.

    Raises
    ------
    ParameterError
        If `key` is not in `registry`. The message names `parameter_name` and the valid keys.
    """
    if not isinstance(key, str) or key not in registry:
        raise ParameterError(parameter_name, f"must be one of {', '.join(registry)}, got {key!r}.")
    return registry[key]
