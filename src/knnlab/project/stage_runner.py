"""Run a stage that is installed with knnlab, in the lesson or in a study of a table."""

import runpy
from importlib import import_module
from pathlib import Path

from knnlab.config.params_file import read_yaml
from knnlab.lesson.params import LessonParams
from knnlab.pipeline.fingerprints import RESOURCE_DIRECTORY
from knnlab.pipeline.stage import exit_on_user_error, run
from knnlab.pipeline.study_format import check_study_format
from knnlab.project.params import select_schema


def run_stage(stage: str) -> None:
    """Run the lesson's script named `stage`, or else the stage module of that name."""
    script_path = RESOURCE_DIRECTORY / "src" / f"{stage}.py"
    if script_path.exists():
        runpy.run_path(str(script_path), run_name="__main__")
        return
    # Scripts need no format check: in every study format, the first stage is not a script.
    with exit_on_user_error():
        check_study_format(Path())
        schema = select_schema(read_yaml(Path("params.yaml")))
    package = "knnlab.lesson" if schema is LessonParams else "knnlab.study.stages"
    run(import_module(f"{package}.{stage}").main, schema)
