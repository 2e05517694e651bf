"""The report of a study of a user's table."""

import re

import pytest
from markdown_it import MarkdownIt


def read_markdown(study):
    return (study.path / "report/README.md").read_text("utf-8")


def read_text(study):
    """Return the report with each run of whitespace replaced by one space."""
    return " ".join(read_markdown(study).split())


def read_findings_section(study):
    return read_text(study).partition("## Contents")[0]


def test_findings_match_metrics_and_model(regression_study):
    findings = read_findings_section(regression_study)
    metrics = regression_study.read_metrics()
    estimate = re.search(r"is about (\S+)\*\* \(95% interval (\S+) to (\S+)\)", findings)
    expected = [metrics["tuned_rmse"], metrics["tuned_rmse_low"], metrics["tuned_rmse_high"]]
    assert list(map(float, estimate.groups())) == pytest.approx(expected, abs=5e-3)
    k = regression_study.read_json("model.json")["settings"]["k"]
    assert f"Use k = {k}," in findings


def test_findings_warn_if_model_does_not_beat_baseline(regression_study):
    findings = read_findings_section(regression_study)
    assert "That is not clearly better than the baseline" in findings
    assert "**Beware.** By rmse" in findings


def test_regression_report_has_no_lesson_or_classification_terms(regression_study):
    assert not re.search(r"lesson|accuracy|[Gg]lass|class|Part \d", read_text(regression_study))


def test_findings_list_fixed_params(classification_study):
    findings = read_findings_section(classification_study)
    assert "Use k = 1," in findings
    assert "You pinned k and scaling" in findings


def test_findings_name_better_comparison_model(classification_study):
    linear_accuracy = classification_study.read_metrics()["linear_accuracy"]
    expected = f"**k-NN loses to logistic regression,** which gets {linear_accuracy:.3f}"
    assert expected in read_findings_section(classification_study)


def test_recall_counts_match_accuracy(classification_study):
    text = read_text(classification_study)
    recall_counts = re.findall(r"\| [\d.]+ \((\d+) of (\d+)\) \| [\d.]+ \(", text)
    correct_count = sum(int(numerator) for numerator, _ in recall_counts)
    row_count = sum(int(denominator) for _, denominator in recall_counts)
    assert row_count == 300
    expected_accuracy = classification_study.read_metrics()["tuned_accuracy"]
    assert correct_count / row_count == pytest.approx(expected_accuracy)


def test_markup_in_names_is_escaped(classification_study):
    renderer = MarkdownIt("commonmark").enable("table")
    report_html = renderer.render(read_markdown(classification_study))
    assert "<script" not in report_html
    assert "<b>" not in report_html
    assert 'href="b"' not in report_html
    assert "<td>a|b</td>" in report_html
    assert "<td>&lt;/script&gt;&lt;script&gt;alert(1)</td>" in report_html
