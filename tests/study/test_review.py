"""The sections of `knnlab review` on a table's model and data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from knnlab.cli.main import main
from knnlab.config.schema import TuneConfig
from quick_study import tune_study_in_process
from tables import make_houses
from workspace import Workspace

pytestmark = pytest.mark.slow

X, PRICE = make_houses(200, is_classification=False)
TABLE = X.assign(y=PRICE)


@pytest.fixture(scope="module")
def base_study(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("review"))
    TABLE.to_csv(workspace.path / "table.csv", index=False)
    workspace.call_knnlab("init", "study", "--data=table.csv", "--target=y")
    study = Workspace(workspace.path / "study")
    study.call_dvc("repro")
    study.commit()
    return study


@pytest.fixture
def run_review(base_study, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(base_study.copy_to(tmp_path / "study").path)

    def run_review():
        assert main(["review"]) == 0
        return capsys.readouterr().out

    return run_review


def test_worse_model_is_reported_first_with_both_estimates(run_review, base_study):
    tune_study_in_process(TABLE, k=1, scaling="none")
    text = run_review()
    metrics = Workspace(Path()).read_metrics()
    before = base_study.read_metrics()["tuned_rmse"]
    after = metrics["tuned_rmse"]
    assert text.split("\n\n")[1] == "### The model" and "### The data" not in text
    assert (
        f"| {base_study.read_metrics()['tuned_settings']} | {metrics['tuned_settings']} |" in text
    )
    assert f"RMSE {after:.4g} (95% interval" in text
    assert f"worse, by more than noise.** The RMSE changed by {after - before:+.1f}"[:-1] in text
    assert "on the same test rows" in text


def test_different_seed_is_reported_as_noise(run_review):
    assert "The estimate is unchanged" in run_review()
    tune_study_in_process(TABLE, seed=1)
    assert "The difference could be noise" in run_review()


def test_different_scores_are_not_compared(run_review):
    tune_study_in_process(TABLE, tune=TuneConfig(score="mae"))
    assert "cannot be compared,** since they use different scores" in run_review()


def test_changed_rows_and_columns_are_listed(run_review):
    tune_study_in_process(
        TABLE[:150].drop(columns="noise").assign(**{"<b>": np.sin(range(150))}, z=1)
    )
    text = run_review()
    for expected in (
        "**The data changed.**",
        "Rows: 200 became 150 (-50)",
        "Columns: 5 became 6 (+1)",
        "Columns added: '&lt;b&gt;', 'z'",
        "Columns removed: 'noise'",
        "on other test rows",
    ):
        assert expected in text


def test_changed_cell_is_detected_before_and_after_rebuild(run_review):
    changed = TABLE.assign(area=[1.5, *TABLE["area"][1:]])
    changed.to_csv("data/table.csv", index=False)
    assert "out of date" in run_review()
    tune_study_in_process(changed)
    Path("table.csv").unlink()  # A reviewer's clone has no table.
    assert "Some cells" in (text := run_review()) and "out of date" not in text


def test_lesson_review_reports_changed_data(project):
    glass = project.path / "data/glass.csv"
    pd.read_csv(glass)[10:].to_csv(glass, index=False)
    project.call_stage("prepare")
    assert "Rows: 214 became 204" in project.call_knnlab("review").stdout
