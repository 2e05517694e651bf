"""Select the schema of a params.yaml: that of the lesson, or that of a study of a table."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from knnlab.config.params_file import read_yaml, validate_params
from knnlab.config.schema import Params
from knnlab.lesson.params import LessonParams
from knnlab.study.params import TableParams


def is_lesson(tree: Mapping[str, Any]) -> bool:
    """Return whether the parsed content of a params.yaml has a section that only the lesson has."""
    return "synthetic" in tree or "dataset2" in tree


def select_schema(tree: Mapping[str, Any]) -> type[Params]:
    """Return the schema for the parsed content of a params.yaml."""
    return LessonParams if is_lesson(tree) else TableParams


def read_project_params(directory: Path = Path()) -> Params:
    """Read params.yaml in `directory`, and validate it against the schema that it matches."""
    tree = read_yaml(directory / "params.yaml")
    return validate_params(tree, select_schema(tree))
