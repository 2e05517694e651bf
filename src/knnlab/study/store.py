"""The files that the stages of a study of a table pass to each other."""

from pathlib import Path
from typing import TYPE_CHECKING

from knnlab.pipeline.outputs import GENERATED_DIRECTORY
from knnlab.utils import serialization

if TYPE_CHECKING:
    from knnlab.model_selection.out_of_fold import OutOfFoldPredictions

MODEL_PATH = GENERATED_DIRECTORY / "model.arrays"
OUT_OF_FOLD_PATH = GENERATED_DIRECTORY / "out_of_fold.arrays"
MODEL_SUMMARY_PATH = Path("model.json")


def load_out_of_fold() -> OutOfFoldPredictions:
    """Load the predictions and fold models that the stage `tune_table` stored."""
    from knnlab.model_selection.out_of_fold import OutOfFoldPredictions  # slow to import

    return serialization.load_dataclass(OUT_OF_FOLD_PATH, OutOfFoldPredictions)
