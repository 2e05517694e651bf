"""The stage that renders the other stages' results as a report. It computes nothing."""

from pathlib import Path

from knnlab.inspection.results import Diagnosis
from knnlab.metrics.results import ScoreDifference
from knnlab.model_selection.results import TuningResult
from knnlab.pipeline.outputs import read_findings
from knnlab.pipeline.store import load_table_description
from knnlab.report.build import build_report
from knnlab.study import figures
from knnlab.study.params import TableParams


def main(params: TableParams) -> None:
    findings = {
        "table": load_table_description(),
        "tuning": read_findings("tune_table", TuningResult),
        "diagnosis": read_findings("diagnose_model", Diagnosis),
        "comparisons": read_findings("compare_models", dict[str, ScoreDifference]),
    }
    build_report("knnlab.study", findings | {"draw": figures}, Path("report"))
