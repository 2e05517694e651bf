"""Tests of the command's parser and error handling."""

import pytest

from knnlab.cli.main import main
from tables import make_houses
from workspace import Workspace


@pytest.mark.parametrize(
    "command", ["tune", "init", "predict", "evaluate", "export", "review", "upgrade"]
)
def test_subcommand_help(command, capsys):
    with pytest.raises(SystemExit, match="^0$"):
        main([command, "--help"])
    assert f"Example: knnlab {command}" in capsys.readouterr().out


def test_init_names_invalid_score_by_flag(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = make_houses(40, True)
    X.assign(y=y).to_csv("table.csv", index=False)
    assert main(["init", "study", "--data", "table.csv", "--target", "y", "--score", "r2"]) == 2
    message = capsys.readouterr().err
    assert message.startswith("knnlab: --score ")
    assert "'r2'" in message


@pytest.mark.slow
def test_parser_does_not_import_slow_libraries(tmp_path):
    script = "import sys, knnlab.cli.main as cli; cli.build_parser(); print(*sys.modules)"
    modules = Workspace(tmp_path).run("python", "-c", script).stdout.split()
    assert {"dvc", "numba", "pandas", "scipy", "sklearn"}.isdisjoint(modules)
