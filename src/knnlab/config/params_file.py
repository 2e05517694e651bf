"""Read params.yaml as DVC does, validate it against a schema, and render a new one."""

import io
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from ruamel.yaml import YAML, CommentedMap, YAMLError

from knnlab.config.constraints import get_constraint
from knnlab.config.schema import ConfigSection, Params
from knnlab.utils.errors import InputError


def read_yaml(path: Path, round_trip: bool = False) -> Any:
    """Parse a YAML file whose top level is a mapping.

    Parameters
    ----------
    path : Path
        The file to read.
    round_trip : bool, default=False
        Whether to preserve comments and layout, so that `dump_yaml` can write them back.

    Returns
    -------
    dict or CommentedMap
        The parsed content; a `CommentedMap` if `round_trip` is True.

    Raises
    ------
    InputError
        If the file is not valid YAML, or its top level is not a mapping.
    """
    # YAML 1.2, as in DVC. PyYAML would parse 1e-05 as a string, and a column named `no` as False.
    yaml = YAML(typ="rt" if round_trip else "safe", pure=True)
    try:
        tree = yaml.load(path.read_bytes())
    except YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(tree, dict):
        raise InputError(
            f"{path} must contain a mapping of keys to values, got {type(tree).__name__}."
        )
    return tree


def dump_yaml(tree: Mapping[str, Any], list_indent: int = 0) -> bytes:
    """Serialize a mapping as YAML.

    Parameters
    ----------
    tree : mapping
        The content. The comments of a `CommentedMap` are preserved.
    list_indent : int, default=0
        The number of spaces before the dash of a list item, relative to the list's key. With 0,
        the layout is the one in which DVC rewrites params.yaml.

    Returns
    -------
    bytes
        The document in UTF-8.
    """
    yaml = YAML()
    yaml.width = 4096
    yaml.indent(sequence=2 + list_indent, offset=list_indent)
    buffer = io.BytesIO()
    yaml.dump(tree, buffer)
    return buffer.getvalue()


def validate_params[Schema: Params](tree: Mapping[str, Any], schema: type[Schema]) -> Schema:
    """Validate the parsed content of params.yaml against a schema.

    Parameters
    ----------
    tree : mapping
        The parsed content.
    schema : type
        `Params` or a subclass.

    Returns
    -------
    Params
        An instance of `schema`.

    Raises
    ------
    InputError
        If a parameter is missing, unknown or invalid; one message lists all such parameters. If
        there is none, also if `Params.find_conflicts` reports a violated constraint.
    """
    values = dict(_flatten_sections(tree))
    fields = dict(iter_fields(schema))
    # A key with a default is required too: DVC detects a missing key only after deleting outputs.
    messages = [
        f"{key} is missing; it must be {get_constraint(field).description}."
        for key, field in fields.items()
        if key not in values and key not in schema.OPTIONAL_KEYS
    ]
    try:
        params = schema.model_validate(tree)
    except ValidationError as error:
        invalid_keys = _get_invalid_keys(error)
        for key, value in values.items():
            if key not in fields:
                messages.append(_describe_unknown_key(key, value, fields))
            elif key in invalid_keys:
                description = get_constraint(fields[key]).description
                messages.append(f"{key} must be {description}, got {value!r}.")
        if not messages:
            messages.append(str(error))
    raise_parameter_errors(messages)
    raise_parameter_errors(params.find_conflicts())
    return params


def iter_fields(schema: type[ConfigSection]) -> Iterator[tuple[str, FieldInfo]]:
    """Yield the dotted name, such as "cv.folds", and the field of each parameter in `schema`."""
    for name, field in schema.model_fields.items():
        section_fields = getattr(field.annotation, "model_fields", None)
        if section_fields:
            for key, section_field in section_fields.items():
                yield f"{name}.{key}", section_field
        else:
            yield name, field


def render_params_file(params: Params) -> bytes:
    """Render `params` as params.yaml, with each field's description as an end-of-line comment."""
    tree = CommentedMap()
    # The sort is stable: top-level keys come first, and the schema's order is otherwise kept.
    for name, field in sorted(iter_fields(type(params)), key=lambda item: "." in item[0]):
        section_name, _, key = name.rpartition(".")
        if section_name and section_name not in tree:
            tree[section_name] = CommentedMap()
            tree.yaml_set_comment_before_after_key(section_name, before="\n")
        section = tree[section_name] if section_name else tree
        value = params[name]
        section[key] = list(value) if isinstance(value, tuple) else value
        section.yaml_add_eol_comment(field.description, key, column=0)
    return dump_yaml(tree)


def raise_parameter_errors(messages: list[str]) -> None:
    """Raise one `InputError` that lists `messages` about params.yaml, if there are any."""
    if messages:
        hint = "Correct params.yaml: a value set with -S stays in that file."
        raise InputError("\n".join([*messages, hint]))


def _flatten_sections(tree: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    """Yield the dotted name and the value of each parameter in `tree`."""
    for name, value in tree.items():
        if isinstance(value, dict) and value:
            for key, section_value in value.items():
                yield f"{name}.{key}", section_value
        else:
            yield str(name), value


def _get_invalid_keys(error: ValidationError) -> set[str]:
    """Return the dotted names, of one and of two components, at which validation failed."""
    return {
        ".".join(map(str, details["loc"][:depth])) for details in error.errors() for depth in (1, 2)
    }


def _describe_unknown_key(key: str, value: object, fields: Mapping[str, FieldInfo]) -> str:
    close_matches = get_close_matches(key, fields, n=1)
    if close_matches:
        hint = f"Did you mean {close_matches[0]}?"
    else:
        hint = f"Valid parameters are {', '.join(fields)}."
    return f"Unknown parameter {key}={value!r}. {hint}"
