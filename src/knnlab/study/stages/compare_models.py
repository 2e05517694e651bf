"""The stage that scores a linear model and boosting, if the parameter `compare` is true."""

from knnlab.metrics.scorers import resolve_scorer
from knnlab.pipeline.outputs import write_findings, write_metrics
from knnlab.pipeline.store import load_table
from knnlab.study.params import TableParams
from knnlab.study.store import load_out_of_fold
from knnlab.utils.progress import show_progress

STAGE = "compare_models"


def main(params: TableParams) -> None:
    differences = {}
    metrics = {}
    if params.compare:
        from knnlab.model_selection.comparison_models import compare_models  # slow to import

        dataset = load_table()
        scorer = resolve_scorer(dataset, params.to_search_config().scoring)
        with show_progress("Comparing") as progress:
            differences = compare_models(dataset, load_out_of_fold(), scorer, params.seed, progress)
        metrics = {
            f"{name}_{scorer.name}": difference.reference
            for name, difference in differences.items()
        }
    write_findings(STAGE, differences)
    write_metrics(STAGE, metrics)
