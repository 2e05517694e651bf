"""Read the parameters of a stage, and validate those whose range depends on the table."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import create_model

from knnlab.config.params_file import raise_parameter_errors, read_yaml, validate_params
from knnlab.config.schema import ConfigSection, Params
from knnlab.metrics.scorers import SCORERS

__all__ = ["Params", "read_params", "validate_against_table"]


def read_params(schema: type[Params] | None = None, directory: Path = Path()) -> Params:
    """Read and validate params.yaml.

    Parameters
    ----------
    schema : type or None, default=None
        The subclass of `Params` to validate against. With None, only the keys of `Params` are
        validated, and the file's other keys become attributes unchanged. The `prepare` stage has
        validated those.
    directory : Path, default=Path()
        The directory that contains params.yaml.

    Returns
    -------
    Params

    Raises
    ------
    InputError
        If the file is not valid YAML, or a parameter is missing, unknown or invalid.
    """
    tree = read_yaml(directory / "params.yaml")
    if schema is None:
        schema = _extend_schema(Params, tree)
    return validate_params(tree, schema)


def _extend_schema[Section: ConfigSection](
    base: type[Section], tree: Mapping[str, Any]
) -> type[Section]:
    """Return a subclass of the section `base` with a field for each other key of `tree`."""
    fields: dict[str, Any] = {}
    for key, value in tree.items():
        field = base.model_fields.get(key)
        annotation: Any = ConfigSection if field is None else field.annotation
        if isinstance(value, dict) and hasattr(annotation, "model_fields"):
            fields[key] = (_extend_schema(annotation, value), ...)
        elif field is None:
            fields[key] = (Any, ...)
    return create_model(base.__name__, __base__=base, **fields)


def validate_against_table(params: Params, max_k: int, n_classes: int) -> None:
    """Validate `k` and `tune.score`, whose valid values depend on the data.

    Parameters
    ----------
    params : Params
        The parameters to validate.
    max_k : int
        The number of rows in the smallest training set.
    n_classes : int
        The number of classes that `tune.score` must support, or 0 for regression.

    Raises
    ------
    InputError
        If `k` exceeds `max_k`, or `tune.score` does not support `n_classes`.
    """
    messages = params.check_upper_bound("k", max_k, "the size of the smallest training set")
    valid_scores = ["auto"]
    valid_scores += [
        name for name, scorer in SCORERS.items() if scorer.supports_class_count(n_classes)
    ]
    if params.tune.score not in valid_scores:
        task = f"classification into {n_classes} classes" if n_classes else "regression"
        messages.append(
            f"tune.score must be one of {', '.join(valid_scores)} for {task}, "
            f"got {params.tune.score!r}."
        )
    raise_parameter_errors(messages)
