"""Studies made by `knnlab init` from the checkout."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from knnlab.config.schema import TableOptions
from knnlab.project.creation import create_study
from knnlab.utils.errors import InputError
from private_table import SECRET_VALUES, find_leaked_values, write_private_table
from workspace import Workspace, list_executed_stages

pytestmark = pytest.mark.slow


@pytest.fixture
def table_path(tmp_path):
    write_private_table(tmp_path / "my table.txt")
    return tmp_path / "my table.txt"


def test_study_keeps_table_out_of_git_during_sweep(table_path, tmp_path):
    study = Workspace(tmp_path / "a study")
    create_study(study.path, table_path, "Type", TableOptions(drop=("Fe",)), track_data=False)
    assert study.list_changes() == []
    study.call_dvc("repro")
    study.commit()
    tracked = set(study.run("git", "ls-files").stdout.splitlines())
    assert {"dvc.lock", "model.json", "metrics/tune_table.json", "report/index.html"} <= tracked
    assert {"plots/diagnose_model/confusion.json", "data/summary/table.json"} <= tracked
    assert "Fe" in study.read_json("data/generated/table.json")["dropped_columns"]
    assert set(study.read_json("model.json")["settings"]) == {"k", "weights", "metric", "scaling"}
    assert not {"bias2", "test_accuracy", "cv_accuracy"} & set(study.read_metrics())
    for name in tracked - {"dvc.lock"}:
        assert not re.search("(?i)glass|lesson", (study.path / name).read_text("utf-8")), name

    study.call_experiment("k=1,7", flags=["--queue", "--name=sweep"])
    study.run("dvc", "exp", "run", "--run-all")
    diff = study.call_dvc("metrics", "diff", "sweep-1", "sweep-2", "--json").stdout
    settings = json.loads(diff)["metrics/tune_table.json"]["tuned_settings"]
    assert settings["old"].startswith("k=1 ")
    assert settings["new"].startswith("k=7 ")
    assert "tune_table" not in list_executed_stages(study.call_experiment("compare=true"))
    assert "boosting_accuracy" in study.read_metrics()
    assert study.count_changed_lines("params.yaml") == (1, 1)
    assert find_leaked_values(study) == []


def test_regression_study_matches_tune_and_keeps_rows_out_of_git(tmp_path):
    table_path = tmp_path / "flats.csv"
    write_private_table(table_path, regression=True)
    parent = Workspace(tmp_path)
    options = "--target=Type", "--compare"
    result = json.loads(parent.call_knnlab("tune", table_path, *options, "--json").stdout)
    parent.call_knnlab("init", "flats", "--data", table_path, *options)
    study = Workspace(tmp_path / "flats")
    study.call_dvc("repro")
    metrics = study.read_metrics()
    assert metrics["tuned_rmse"] == pytest.approx(result["estimate"], rel=1e-5)
    assert metrics["linear_rmse"] == pytest.approx(result["references"]["linear"], rel=1e-5)
    study.call_knnlab("export", "flats.knnlab")
    rejected_export = study.call_knnlab("export", "flats.yaml", check=False)
    assert re.search(r"(?i)(?=.*git)(?=.*flats\.yaml)", rejected_export.stderr)
    assert "WARNING" not in study.run("dvc", "plots", "show").stderr
    study.call_knnlab("predict", table_path, "--out", "../predicted.csv")
    assert len((tmp_path / "predicted.csv").read_bytes().splitlines()) == 81
    study.commit()
    assert find_leaked_values(study) == []


def test_exp_apply_keeps_edit_to_table(table_path, tmp_path):
    study = Workspace(tmp_path / "study")
    create_study(study.path, table_path, "Type", TableOptions(), track_data=False)
    study.call_experiment("k=5", flags=["--temp", "--name=five"])
    study_table = study.path / "data" / table_path.name
    edited = study_table.read_bytes() + b"1,1,1,1,1,1,1,1,1,no,new,ward\n"
    study_table.write_bytes(edited)
    study.call_dvc("exp", "apply", "five")
    study.call_dvc("checkout", "--force")
    assert study_table.read_bytes() == edited
    assert "dvc repro" in study.call_knnlab("predict", study_table, check=False).stderr
    study.call_dvc("repro", "tune_table")
    assert study.read_json("data/generated/table.json")["row_count"] == 81

    study_table.unlink()
    message = study.call_dvc("repro", check=False).stderr
    assert re.search(r"data\.path.*'data/my table\.txt'", message)


@pytest.mark.parametrize("name", ["Ward.DAT", "ward", "raw/[w]ard *.md", "data/ward.py"])
def test_git_ignores_tables_in_study_directory(name, tmp_path):
    study = Workspace(tmp_path)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    for path in name, "new rows.txt", "export.json", "analysis.ipynb":
        write_private_table(tmp_path / path)
    study.call_knnlab("init", ".", "--data", name, "--target", "Type")
    (tmp_path / "script.py").write_text("print()")
    study.run("git", "add", ".")
    assert study.list_changes() == ["A  script.py"]
    assert find_leaked_values(study) == []


def test_track_data_commits_table(table_path, tmp_path):
    create_study(tmp_path / "study", table_path, "Type", TableOptions(), track_data=True)
    assert find_leaked_values(Workspace(tmp_path / "study")) == list(SECRET_VALUES)


def test_default_parameters_fit_four_rows(tmp_path):
    (tmp_path / "tiny.csv").write_text("x,y\n1.5,a\n0.2,b\n3.1,a\n0.4,b\n")
    create_study(tmp_path, tmp_path / "tiny.csv", "y", TableOptions(), track_data=False)
    study = Workspace(tmp_path)
    study.call_experiment("compare=true")
    assert "too small to train" in (tmp_path / "report/README.md").read_text("utf-8")
    message = study.call_experiment("k=3", check=False).stderr
    assert re.search(r"\bk (?=.*\b3\b)(?=.*\b1\b)", message)


def test_init_in_repository_that_ignores_dvc_files(tmp_path):
    study = Workspace(tmp_path)
    study.run("git", "init")
    (tmp_path / ".git/info").mkdir(exist_ok=True)
    (tmp_path / ".git/info/exclude").write_text("tmp/\ncache/\n")
    create_study(tmp_path, None, None, TableOptions(), track_data=False)
    study.call_dvc("repro", "prepare")
    assert study.list_changes() == ["?? data/summary/", "?? dvc.lock"]


def test_init_does_not_overwrite(tmp_path):
    (tmp_path / "params.yaml").write_text("existing")
    with pytest.raises(InputError, match="already .*params.yaml"):
        create_study(tmp_path, None, None, TableOptions(), track_data=False)
    contents = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert contents == {"params.yaml": "existing"}


def test_failed_init_removes_its_files(table_path, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="Typo"):
        create_study(tmp_path / "study", table_path, "Typo", TableOptions(), track_data=False)
    monkeypatch.setenv("GIT_COMMITTER_DATE", "no date")
    with pytest.raises(InputError, match="failed"):
        create_study(tmp_path / "new/study", table_path, "Type", TableOptions(), track_data=False)
    assert list(tmp_path.iterdir()) == [table_path]


def test_new_rows_cannot_change_recorded_split_strategy(tmp_path):
    rng = np.random.default_rng(0)
    patients = np.arange(90) // 3
    visits = pd.DataFrame(rng.normal(size=(90, 2)).round(3), columns=["u", "v"])
    visits = visits.assign(patient=[f"P{patient}" for patient in patients], y=patients % 2)
    visits.to_csv(tmp_path / "all.csv", index=False)
    visits[::3].to_csv(tmp_path / "first.csv", index=False)
    for name in "all", "first":
        Workspace(tmp_path).call_knnlab("init", name, "--data", f"{name}.csv", "--target", "y")
    assert "group: patient" in (tmp_path / "all/params.yaml").read_text("utf-8")

    study = Workspace(tmp_path / "first")
    study.call_dvc("repro", "prepare")
    visits.to_csv(study.path / "data/first.csv", index=False)
    process = study.call_dvc("repro", check=False)
    assert process.returncode
    assert "data.group to 'patient'" in process.stderr
    study.call_experiment("data.group=patient", "tune.scalings=[standard]")
    report = (study.path / "report/README.md").read_text("utf-8")
    assert "stay in one fold, because its name suggests repeated subjects" in report
