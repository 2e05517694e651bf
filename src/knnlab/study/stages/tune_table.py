"""The stage that selects the hyperparameters, estimates the score and saves the final model."""

from dataclasses import replace

from knnlab.model.model_file import write_model_file
from knnlab.model_selection.nested_cv import estimate_generalization
from knnlab.pipeline.outputs import (
    to_search_records,
    write_charts,
    write_findings,
    write_json,
    write_metrics,
)
from knnlab.pipeline.store import load_table_description, load_table_with_metadata
from knnlab.study.model_summary import compute_input_fingerprint, summarize_model
from knnlab.study.params import TableParams
from knnlab.study.store import MODEL_PATH, MODEL_SUMMARY_PATH, OUT_OF_FOLD_PATH
from knnlab.utils import serialization
from knnlab.utils.progress import show_progress

STAGE = "tune_table"


def main(params: TableParams) -> None:
    dataset, metadata = load_table_with_metadata()
    search_config = params.to_search_config()
    with show_progress("Tuning") as progress:
        result, model, out_of_fold = estimate_generalization(
            dataset,
            search_config,
            params.seed,
            progress,
            params.cv.fixed_folds,
            fit_uncertainty=True,
        )
    model = replace(
        model,
        metadata=metadata,
        input_fingerprint=compute_input_fingerprint(params, load_table_description().file_hash),
    )

    write_model_file(MODEL_PATH, model)
    serialization.save_dataclass(OUT_OF_FOLD_PATH, out_of_fold)
    write_json(MODEL_SUMMARY_PATH, summarize_model(model, result, out_of_fold))
    write_findings(STAGE, result)
    write_charts(STAGE, {"score_by_k": to_search_records(result.search)})
    score_name = result.search.score_name
    metrics = {
        f"tuned_{score_name}": result.tuned_score,
        f"tuned_{score_name}_low": result.interval and result.interval.low,
        f"tuned_{score_name}_high": result.interval and result.interval.high,
        f"untuned_{score_name}": result.untuned_score,
        f"baseline_{score_name}": result.baseline_score,
        "tuned_settings": str(model.hyperparameters),
    }
    write_metrics(STAGE, metrics)
