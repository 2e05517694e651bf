"""Tests of `knnlab tune`."""

import json
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from knnlab.cli.main import main
from tables import make_blobs
from workspace import Workspace

SMALL_GRID = ["--metric", "euclidean", "--scaling", "standard"]


class CommandResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str

    def parse_json(self):
        assert self.exit_code == 0, self.stderr
        return json.loads(self.stdout)


def make_frame(n_classes=3):
    """Make 90 rows with missing values in "b" and the categorical feature "kind"."""
    X, y = make_blobs(90, n_classes=n_classes)
    frame = pd.DataFrame(X, columns=["a", "b", "it's", "d"]).assign(y=y)
    frame.loc[::9, "b"] = np.nan
    return frame.assign(kind=np.random.default_rng(0).choice(["p", "q", "r"], 90))


@pytest.fixture
def run_tune(tmp_path, capsys):
    """A function that runs the command on a frame, and checks that it writes no file."""

    def run_command(frame, *options):
        frame.to_csv(tmp_path / "table.csv", index=False)
        exit_code = main(["tune", str(tmp_path / "table.csv"), "--target", "y", *options])
        assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]
        captured = capsys.readouterr()
        return CommandResult(exit_code, captured.out, captured.err)

    return run_command


def test_json_output_classification(run_tune):
    result = run_tune(make_frame().assign(id=range(1, 91)), "--json").parse_json()
    assert result["task"] == "classification"
    assert result["rows"] == 90
    assert result["features"] == ["a", "b", "it's", "d", "kind"]
    assert list(result["dropped"]) == ["id"]
    assert result["classes"] == ["0", "1", "2"]
    assert result["score"] == "accuracy"
    assert list(result["best"]) == ["k", "weights", "metric", "scaling"]
    assert result["baseline"] == pytest.approx(1 / 3, abs=1e-6)
    assert result["low"] < result["estimate"] < result["high"]


def test_search_and_column_options_are_applied(run_tune):
    options = ["--k", "4", "--weights", "rank", "--score", "mae", "--drop", "d", "--json"]
    result = run_tune(make_frame(), *SMALL_GRID, *options, "--task", "regression").parse_json()
    assert list(result["best"].values()) == [4, "rank", "euclidean", "standard"]
    assert result["score"] == "mae"
    assert result["classes"] == []
    assert list(result["dropped"]) == ["d"]
    assert result["scikit_learn"] is None


def test_positive_class_threshold_and_feature_importances(run_tune):
    frame = make_frame()
    frame["y"] = np.where(frame["y"] == 2, "ill", "well")

    result = run_tune(frame, "--score", "f1", "--json").parse_json()
    assert result["positive"] == "ill"
    assert result["calibrated"] is True
    assert result["baseline"] == 0.5
    assert 0 < result["threshold"] < 1
    assert next(iter(result["column_shares"])) == "a"
    assert sum(result["column_shares"].values()) == pytest.approx(1, abs=1e-5)

    options = [*SMALL_GRID, "--score", "f1", "--positive", "WELL", "--json"]
    result = run_tune(frame, *options).parse_json()
    assert result["positive"] == "well"
    assert result["calibrated"] is False
    assert result["baseline"] == 0.8

    message = run_tune(frame, "--positive", "yes").stderr
    assert "'yes'" in message
    assert "'ill', 'well'" in message


def test_quality_warnings_are_printed_first(run_tune):
    labels = (["rare"] + ["usual"] * 14) * 6
    frame = make_frame().assign(y=labels).drop(columns="a")
    output = run_tune(frame, "--k", "15", "--weights", "uniform").stdout
    assert output.startswith("Beware\n  The model never predicts 'rare'")
    assert "balanced_accuracy" in output[: output.index("What was read")]


def test_duplicate_rows_do_not_inflate_estimate(run_tune):
    frame = make_frame().assign(y=np.random.default_rng(7).integers(0, 2, 90))
    result = run_tune(pd.concat([frame] * 3), *SMALL_GRID, "--json").parse_json()
    assert result["estimate"] < 0.65


def test_time_series_gets_time_ordered_splits(run_tune):
    random_walk = np.random.default_rng(0).normal(size=200).cumsum()
    frame = pd.DataFrame({"day": range(200), "drift": np.arange(200) ** 1.1, "y": random_walk})
    shuffled = run_tune(frame, *SMALL_GRID, "--json", "--independent").parse_json()
    ordered = run_tune(frame, *SMALL_GRID, "--json").parse_json()
    assert shuffled["time"] is None
    assert ordered["time"] == "day"
    assert ordered["group"] is None
    assert "time-ordered" in ordered["method"]
    assert "later rows" in ordered["splits"]
    assert ordered["estimate"] > 2 * shuffled["estimate"]


def test_class_balanced_score_with_rare_class_has_no_interval(run_tune):
    frame = make_frame(n_classes=2)
    frame.loc[:2, "y"] = 7
    options = [*SMALL_GRID, "--score", "balanced_accuracy"]
    result = run_tune(frame, *options, "--json").parse_json()
    assert result["low"] is None
    assert result["high"] is None
    assert "of '7'" in result["notes"][-1]
    assert "(no interval)" in run_tune(frame, *options).stdout


def test_labels_are_printed_literally_except_control_characters(run_tune):
    frame = make_frame()
    frame["y"] = np.array(["[red]<script>", "\x1b[2Jкласс", "$x$"])[frame["y"]]
    output = run_tune(frame, *SMALL_GRID).stdout
    for fragment in ("[red]<script>", "класс", "$x$", "95% interval"):
        assert fragment in output
    assert "\x1b" not in output


@pytest.mark.parametrize(
    ("n_rows", "options", "pattern"),
    [
        (90, ["--target", "z"], "'z'"),
        (90, ["--positive", "1"], "--positive.* 3 classes"),
        (90, ["--header", "top"], "--header .*'top'"),
        (90, ["--task", "ranking"], "--task .*auto, classification.*'ranking'"),
        (90, ["--seed", "-1"], "--seed .*from 0 to 4,294,967,295.*'-1'"),
        (90, ["--metric", "taxi"], "--metric .*manhattan.*'taxi'"),
        (90, ["--independent", "--group", "kind"], "--independent .*--group"),
        (3, ["--task", "regression"], "at least 4"),
    ],
)
def test_invalid_input_exit_code_and_message(run_tune, n_rows, options, pattern):
    result = run_tune(make_frame().head(n_rows), *options)
    assert result.exit_code == 2
    assert result.stdout == ""
    assert re.search(pattern, result.stderr)


@pytest.mark.parametrize(
    ("options", "expected_fragments"),
    [
        (["--k", "0"], ["got '0'", "from 1"]),
        (["--k", "3", "x"], ["got '3 x'", "from 1"]),
        (["--k", "500"], ["got 500"]),
        (["--k", "500", "--scaling", "learned"], ["got 500"]),
        (["--score", "best"], ["'best'", "accuracy"]),
        (["--score", "r2"], ["'r2'", "classification"]),
        (["--score", "f1"], ["f1", "two classes", "3"]),
        (["--weights", "heavy"], ["'heavy'", "uniform"]),
    ],
)
def test_invalid_search_option_is_named_by_flag(run_tune, options, expected_fragments):
    result = run_tune(make_frame(), *options)
    assert result.exit_code == 2
    assert result.stdout == ""
    assert result.stderr.startswith(f"knnlab: {options[0]} ")
    for fragment in expected_fragments:
        assert fragment in result.stderr


def test_k_without_values_is_usage_error(run_tune, capsys):
    with pytest.raises(SystemExit, match="^2$"):
        run_tune(make_frame(), "--k")
    assert "argument --k: expected at least one argument" in capsys.readouterr().err


@pytest.mark.slow
def test_non_ascii_target_in_ascii_locale(tmp_path):
    make_frame().rename(columns={"y": "Класс"}).to_csv(tmp_path / "table.csv", index=False)
    environment = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = ["knnlab", "tune", "table.csv", "--target", "Класс", *SMALL_GRID]
    assert "95% interval" in Workspace(tmp_path).run(*command, env=environment).stdout


@pytest.mark.slow
def test_redirected_output_is_utf_8(tmp_path):
    make_frame().rename(columns={"a": "Вес"}).to_csv(tmp_path / "table.csv", index=False)
    command = ["knnlab", "tune", "table.csv", "--target", "y", *SMALL_GRID]
    assert "'Вес'" in Workspace(tmp_path).run(*command, env={"PYTHONIOENCODING": "cp1252"}).stdout
