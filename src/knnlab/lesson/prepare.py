"""The lesson's stage `prepare`: validate the parameters, read the table and draw its splits.

An invalid parameter stops the run here, before DVC has deleted any result.
"""

from pathlib import Path

from knnlab.data.dataset import Dataset
from knnlab.lesson.params import GLASS_PATH, LessonParams
from knnlab.lesson.split_plan import SplitPlan, make_split_plan
from knnlab.lesson.store import SPLIT_PLAN_PATH
from knnlab.lesson.student_code import load_process
from knnlab.model_selection.splitters import get_max_folds
from knnlab.pipeline.params import validate_against_table
from knnlab.pipeline.prepare import TablePreparer
from knnlab.pipeline.store import load_table_description
from knnlab.utils import serialization
from knnlab.utils.errors import InputError

# tune.score applies to dataset 2, not to the table.
DATASET2_CLASS_COUNT = 2


def main(params: LessonParams) -> None:
    """Validate `params`, and store the table and its splits unless they are up to date."""
    load_process(params.synthetic).validate_functions()
    cache_key = params.model_dump(
        include={"seed", "data", "cv", "lesson"}, exclude={"cv": {"sweep_to"}}
    )
    preparer = TablePreparer(params, cache_key, extra_outputs=[SPLIT_PLAN_PATH])
    if preparer.is_cached():
        validate_against_table(params, load_table_description().max_k, DATASET2_CLASS_COUNT)
    else:
        _prepare_table(preparer, params)
    preparer.mark_params_checked()


def _prepare_table(preparer: TablePreparer, params: LessonParams) -> None:
    path = Path(params.data.path)
    # Glass has one duplicate row. Not grouping it keeps the folds equal to scikit-learn's.
    dataset, metadata = preparer.read(keep_duplicates_together=path != Path(GLASS_PATH))
    plan = _draw_splits(dataset, params)
    validate_against_table(params, plan.max_k, DATASET2_CLASS_COUNT)
    # The path identifies the public table, so that no other table can inherit that status.
    is_public = params.lesson.table is not None and path == Path(params.lesson.table)
    description = preparer.describe(
        dataset, metadata, plan.folds, plan.repeats, plan.max_k, is_public
    )
    serialization.save_dataclass(SPLIT_PLAN_PATH, plan)
    preparer.store(dataset, metadata, description)


def _draw_splits(dataset: Dataset, params: LessonParams) -> SplitPlan:
    cv = params.cv
    max_folds = get_max_folds(dataset)
    if cv.folds > max_folds:
        raise InputError(f"cv.folds must be at most {max_folds} for this table, got {cv.folds}.")
    return make_split_plan(dataset, cv.folds, cv.repeats, cv.test_share, cv.shuffles, params.seed)
