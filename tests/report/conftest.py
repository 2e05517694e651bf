"""The projects whose reports are tested, and a browser."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from workspace import Workspace

# The stages that `modified_project` reruns. tune_dataset2 keeps its results.
RERUN_STAGES = (
    "prepare",
    "generate_synthetic",
    "bias_variance",
    "glass_cv",
    "weights_compare",
    "variance_vs_k",
    "report",
)


@pytest.fixture(scope="session")
def markup_labels():
    """Class labels that contain HTML, spreadsheet, mathtext and Markdown syntax."""
    return ["</script><script>alert(1)", "=1+1", "$x$", "a|b", "_*ёж*_ [a](b)"]


@pytest.fixture(scope="session")
def modified_project(built_project, markup_labels, build_once):
    """The lesson with k=7 and noise=0.5, on balanced, separable classes with `markup_labels`."""
    rng = np.random.default_rng(0)
    class_indices = np.arange(100) % len(markup_labels)
    features = {
        name: (9 * class_indices + rng.normal(size=100)).round(2) for name in ("<b>", "`c`", "#")
    }
    table = pd.DataFrame({**features, "$тип$": np.array(markup_labels)[class_indices]})
    params = {
        "k": 7,
        "synthetic.noise": 0.5,
        "data.path": "data/markup.csv",
        "data.target": "$тип$",
    }

    def build_project(path):
        project = built_project.copy_to(path)
        table.to_csv(project.path / "data/markup.csv", index=False)
        project.set_params(params)
        for stage in RERUN_STAGES:
            project.call_stage(stage)

    return build_once("modified_project", build_project)


@pytest.fixture(scope="session")
def regression_study(build_once):
    """A study of 60 rows whose target is independent of the features."""
    values = np.random.default_rng(0).normal(size=(60, 3)).round(3)
    table = pd.DataFrame(values, columns=["a", "b", "price"])

    def build_study(path):
        table.to_csv(path.parent / "flats.csv", index=False)
        Workspace(path.parent).call_knnlab("init", path, "--data=flats.csv", "--target=price")
        Workspace(path).call_dvc("repro")

    return build_once("regression_study", build_study)


@pytest.fixture(scope="session")
def classification_study(markup_labels, build_once):
    """A study of 300 rows in two linearly separable classes, with markup in its names.

    k is fixed at 1, so that k-NN scores lower than logistic regression.
    """
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 8)).round(3), columns=["<b>", "a|b", *"cdefgh"])
    table["$тип$"] = np.where(table.sum(axis=1) > 1, markup_labels[0], markup_labels[-1])

    def build_study(path):
        table.to_csv(path.parent / "markup.csv", index=False)
        options = ["--data=markup.csv", "--target=$тип$", "--compare"]
        Workspace(path.parent).call_knnlab("init", path, *options)
        Workspace(path).call_experiment("k=1", "scaling=standard")

    return build_once("classification_study", build_study)


@pytest.fixture(scope="module")
def browser():
    """Headless Chrome or Chromium. The test is skipped if neither is installed."""
    executable_path = shutil.which("google-chrome") or shutil.which("chromium")
    if executable_path is None:
        pytest.skip("Neither google-chrome nor chromium is on PATH. Install one to test the page.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=executable_path,
            # Chromium's sandbox does not run as root.
            chromium_sandbox=os.name == "nt" or os.geteuid() != 0,
            args=["--disable-background-networking"],
        )
