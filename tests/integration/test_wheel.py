"""knnlab installed from a wheel. Every command here runs in a subprocess."""

import json
import os
import re
import shutil
import sysconfig
import venv
from pathlib import Path

import pandas as pd
import pytest

from workspace import GIT_SETTINGS, ROOT, Workspace, create_checkout, list_executed_stages

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    """A directory whose virtual environment has knnlab from a wheel, and no checkout."""
    directory = tmp_path_factory.mktemp("installation")
    checkout = create_checkout(directory / "source")
    checkout.run("python", "-m", "build", "--outdir", directory / "dist")
    shutil.rmtree(checkout.path, ignore_errors=True)
    venv.create(directory / "environment")
    bin_directory = directory / "environment" / ("Scripts" if os.name == "nt" else "bin")
    wheels = directory.glob("dist/*.whl")
    Workspace(directory).run(
        "pip", "--python", directory / "environment", "install", "--no-deps", *wheels
    )
    # The dependencies come from this environment, which saves minutes. Python does not follow
    # the .pth file of the editable install from there.
    site_packages = next(directory.glob("environment/**/site-packages"))
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    workspace = Workspace(directory, bin_directory)
    init_path = workspace.run("python", "-c", "import knnlab; print(knnlab.__file__)").stdout
    assert Path(init_path.strip()).parent == site_packages / "knnlab"
    return workspace


def test_wheel_reproduces_lesson_metrics(installation, built_project):
    without_git_identity = dict.fromkeys(GIT_SETTINGS.keys() - {"GIT_CONFIG_GLOBAL"})
    installation.run("knnlab", "init", "lesson", env=without_git_identity)
    study = Workspace(installation.path / "lesson", installation.bin_directory)
    study.run("dvc", "repro")
    assert study.read_metrics() == built_project.read_metrics()
    assert (study.path / "report/README.md").exists()


@pytest.fixture(scope="module")
def walk_through_output(installation):
    """The output of the commands in docs/your-table.md, which leave two studies behind."""
    page = (ROOT / "docs/your-table.md").read_text("utf-8")
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.S))
    return installation.run("sh", "-ec", script).stdout


def test_documented_walk_through_prints_documented_results(installation, walk_through_output):
    output = walk_through_output
    for expected in (
        "Left out    'id'",
        "| k=7 ",
        "**The difference could be noise.**",
        "holds the 455 training rows",
        "Rows: 354 became 442",
    ):
        assert expected in output
    assert output.count("from the study's estimate could be noise") == 2
    assert "occur in the training table" not in output
    assert Workspace(installation.path / "tumour-study").list_changes() == []
    predictions = pd.read_csv(installation.path / "tumour-study/predictions.csv")
    assert str(predictions["prediction"].to_numpy(object)[:5]) in output
    assert predictions["neighbours"].str.match(r"id \d+, line \d+: \w+ at \S+, weight").all()


@pytest.mark.usefixtures("walk_through_output")
def test_upgraded_package_reruns_every_stage(installation):
    study = Workspace(installation.path / "diabetes-study", installation.bin_directory)
    assert list_executed_stages(study.run("dvc", "repro")) == {"prepare"}
    with next(installation.path.glob("environment/**/knnlab/utils/errors.py")).open("a") as module:
        module.write("# a later release\n")
    study.run("dvc", "repro", "prepare")
    stale_stages = json.loads(study.run("dvc", "status", "--json").stdout)
    assert {"tune_table", "diagnose_model", "report"} <= set(stale_stages)
