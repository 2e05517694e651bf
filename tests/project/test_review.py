"""`knnlab review`, and the GitHub workflow that publishes its output."""

import pytest
from ruamel.yaml import YAML

from workspace import ROOT

WORKFLOW = YAML(typ="safe").load(ROOT / ".github/workflows/review.yml")


def test_workflow_command_summarizes_branch(project):
    project.run("git", "switch", "--create", "seven")
    project.set_params({"k": 7})
    project.call_stage("glass_cv")
    project.commit()
    command = WORKFLOW["jobs"]["results"]["steps"][-1]["run"].removeprefix(".venv/bin/")
    project.run("sh", "-c", command, env={"BASE": "main", "GITHUB_STEP_SUMMARY": "summary.md"})
    summary = (project.path / "summary.md").read_text("utf-8")
    assert "Parameters changed: 1. Metrics changed: 2 of" in summary
    assert "| k | 3 | 7 |" in summary
    assert "| cv_accuracy | 0.673272 | 0.626267 | -0.047005 | metrics/glass_cv.json |" in summary
    assert "best_k" not in summary


def test_review_without_changes_has_no_tables(built_project):
    summary = built_project.run("knnlab", "review").stdout
    assert "Parameters changed: 0. Metrics changed: 0 of" in summary
    assert "|" not in summary


def test_review_escapes_parameter_values(project):
    project.set_params({"data.target": "<b>a|b"})
    assert "| Type | &lt;b&gt;a\\|b |" in project.call_knnlab("review").stdout


@pytest.mark.parametrize(
    "base, path, content, expected_message",
    [
        ("nowhere", None, None, "no git revision 'nowhere'"),
        ("main", "metrics/glass_cv.json", "{", "cannot read metrics/glass_cv.json"),
        ("main", "metrics/glass_cv.json", None, "cannot read metrics/glass_cv.json"),
        ("main", "params.yaml", "k: [", "cannot read"),
    ],
    ids=["unknown_revision", "corrupt_metrics", "missing_metrics", "corrupt_params"],
)
def test_review_rejects_unreadable_input(base, path, content, expected_message, project):
    if content is not None:
        (project.path / path).write_text(content)
    elif path is not None:
        (project.path / path).unlink()
    process = project.run("knnlab", "review", base, check=False)
    assert process.returncode == 2
    assert process.stdout == ""
    assert expected_message in process.stderr
    assert "Traceback" not in process.stderr


def test_workflow_permissions_are_read_only():
    assert WORKFLOW["permissions"] == {"contents": "read"}
    assert all("permissions" not in job for job in WORKFLOW["jobs"].values())
