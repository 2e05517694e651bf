"""What a stage gets from `run`: its parameters and its error handling. Also its imports."""

import gc
import sys
from operator import attrgetter

import pytest

from knnlab.config.params_file import dump_yaml, iter_fields, read_yaml, render_params_file
from knnlab.config.schema import CVConfig, DataConfig, TuneConfig
from knnlab.lesson.params import LessonParams
from knnlab.pipeline.params import Params, read_params
from knnlab.pipeline.stage import run
from knnlab.study.params import TableParams
from knnlab.utils.errors import ParameterError
from workspace import ROOT, Workspace

TABLE_PARAMS = TableParams(
    k=5,
    compare=True,
    data=DataConfig(path="data/table.csv", target="y", drop=["id"], group="patient"),
    cv=CVConfig(folds=4),
    tune=TuneConfig(metrics=["manhattan", "cosine"], score="accuracy"),
)


@pytest.fixture
def study_directory(tmp_path, monkeypatch):
    """The working directory, with `TABLE_PARAMS` as its params.yaml."""
    (tmp_path / "params.yaml").write_bytes(render_params_file(TABLE_PARAMS))
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    gc.unfreeze()  # `run` calls gc.freeze(), because its process is about to exit.


@pytest.mark.parametrize("expected", [LessonParams(), TABLE_PARAMS], ids=["lesson", "table"])
@pytest.mark.parametrize("omitted_data_keys", [(), ("header", "keep", "independent")])
def test_read_params_without_schema_matches_full_schema(expected, omitted_data_keys, tmp_path):
    path = tmp_path / "params.yaml"
    path.write_bytes(render_params_file(expected))
    tree = read_yaml(path)
    for key in omitted_data_keys:
        del tree["data"][key]
    path.write_bytes(dump_yaml(tree))
    schema = type(expected)
    assert read_params(schema, tmp_path) == expected

    params = read_params(directory=tmp_path)
    assert isinstance(params, Params)
    for name, _ in iter_fields(schema):
        assert params[name] == expected[name], name
        assert attrgetter(name)(params) == expected[name], name


def test_run_without_schema_passes_every_parameter(study_directory):
    calls = []
    run(calls.append)
    assert [params.model_dump() for params in calls] == [TABLE_PARAMS.model_dump()]


@pytest.mark.parametrize(
    "name, expected_key",
    [
        ("score", "tune.score"),
        ("folds", "cv.folds"),
        ("one_standard_error", "tune.one_standard_error"),
        ("k", "k"),
    ],
)
def test_run_reports_parameter_error_with_params_file_key(
    name, expected_key, study_directory, capsys
):
    def main(params):
        raise ParameterError(name, "must be valid, got 0.")

    with pytest.raises(SystemExit) as exc_info:
        run(main)
    assert exc_info.value.code == 2
    assert capsys.readouterr().err == f"Error: {expected_key} must be valid, got 0.\n"


@pytest.mark.slow
def test_report_stages_do_not_import_numba():
    # `run_path` executes the script's imports but not its `main`, since `__name__` differs.
    program = (
        "import runpy, sys\n"
        "runpy.run_path('src/report.py')\n"
        "import knnlab.study.stages.report_model\n"
        "print(*sys.modules)\n"
    )
    module_names = Workspace(ROOT).run(sys.executable, "-P", "-c", program).stdout.split()
    assert "knnlab.lesson.report" in module_names
    assert "numba" not in module_names
