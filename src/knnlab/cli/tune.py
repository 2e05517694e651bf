"""`knnlab tune`: select the hyperparameters for a table and estimate the model's score."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from knnlab.cli import options
from knnlab.cli.parsers import READ_OPTIONS_TITLE, TABLE_FILE_HELP, Subparsers, add_command_parser
from knnlab.cli.terminal import print_escaped
from knnlab.metrics.scorers import resolve_scorer
from knnlab.utils.errors import rename_parameters
from knnlab.utils.progress import show_progress

if TYPE_CHECKING:
    from knnlab.data.dataset import Dataset
    from knnlab.metrics.results import ScoreDifference
    from knnlab.model_selection.out_of_fold import OutOfFoldPredictions


def add_parser(subparsers: Subparsers) -> None:
    """Register the `tune` subcommand."""
    parser = add_command_parser(
        subparsers,
        "tune",
        summary="find the best settings for a table and estimate their quality; writes nothing",
        example="wine.csv --target quality",
    )
    parser.add_argument("file", type=Path, metavar="FILE", help=TABLE_FILE_HELP)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options.add_option_group(parser, "required", options.TARGET_OPTIONS, required=True)
    options.add_option_group(
        parser, "the search", {**options.SEARCH_OPTIONS, **options.COMPARE_OPTIONS}
    )
    options.add_option_group(parser, "the columns", options.COLUMN_OPTIONS)
    options.add_option_group(parser, READ_OPTIONS_TITLE, options.READ_OPTIONS)
    parser.set_defaults(run=run_tune)


@rename_parameters(options.get_flags(options.SEARCH_OPTIONS))
def run_tune(args: Namespace) -> None:
    """Tune a model on `args.file`, and print the result as text or JSON."""
    from knnlab.cli.tune_output import TuneOutput
    from knnlab.inspection.sklearn_code import generate_sklearn_code
    from knnlab.io.training_table import read_dataset
    from knnlab.model_selection.nested_cv import estimate_generalization

    target = options.parse_options(args, options.TARGET_OPTIONS)["target"]
    search_config, seed = options.parse_search_options(args)
    table_options = options.parse_table_options(args)

    with show_progress("Tuning") as progress:
        dataset, metadata = read_dataset(args.file, target, table_options)
        result, model, out_of_fold = estimate_generalization(dataset, search_config, seed, progress)
        sklearn_code = generate_sklearn_code(
            replace(model, metadata=metadata), args.file, table_options.skip_lines
        )
    differences = {}
    if args.compare:
        differences = _compare_models(dataset, out_of_fold, result.search.score_name, seed)

    output = TuneOutput(dataset, metadata, result, differences, sklearn_code)
    print_escaped(output.format_json() if args.json else output.format_text())


def _compare_models(
    dataset: Dataset, out_of_fold: OutOfFoldPredictions, score_name: str, seed: int
) -> dict[str, ScoreDifference]:
    # Slow to import, and only --compare needs it.
    from knnlab.model_selection.comparison_models import compare_models

    scorer = resolve_scorer(dataset, score_name)
    with show_progress("Comparing") as progress:
        return compare_models(dataset, out_of_fold, scorer, seed, progress)
