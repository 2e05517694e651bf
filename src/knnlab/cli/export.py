"""`knnlab export`: write a study's model to one file, for `knnlab.load_model`."""

from argparse import Namespace
from pathlib import Path

from knnlab.cli.parsers import Subparsers, add_command_parser
from knnlab.cli.terminal import print_escaped


def add_parser(subparsers: Subparsers) -> None:
    """Register the `export` subcommand."""
    parser = add_command_parser(
        subparsers,
        "export",
        summary="in a study of a table, write the model and its training rows for "
        "knnlab.load_model",
        example="wine.knnlab",
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="the file to write")
    parser.set_defaults(run=run_export)


def run_export(args: Namespace) -> None:
    """Export the model to `args.file`, and print that the file contains the training rows."""
    from knnlab.study.export import export_model
    from knnlab.study.loading import find_study

    model = export_model(find_study(), args.file)
    print_escaped(
        f"The model ({model.hyperparameters}) is in {args.file}. Open it with knnlab.load_model.\n"
        f"The file holds the {len(model.training_set):,} training rows, with their features and "
        "targets, so share it only with those who may see the table."
    )
