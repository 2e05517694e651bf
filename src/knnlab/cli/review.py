"""`knnlab review`: summarize the changes to a study since a git revision."""

from argparse import Namespace
from contextlib import chdir

from knnlab.cli.parsers import Subparsers, add_command_parser
from knnlab.cli.terminal import print_escaped


def add_parser(subparsers: Subparsers) -> None:
    """Register the `review` subcommand."""
    parser = add_command_parser(
        subparsers,
        "review",
        summary="summarise how the model, data and metrics changed, as Markdown",
        example="main",
    )
    parser.add_argument(
        "base", nargs="?", default="main", metavar="BASE", help="a git revision (default: main)"
    )
    parser.set_defaults(run=run_review)


def run_review(args: Namespace) -> None:
    """Print the changes since the revision `args.base` as Markdown."""
    from knnlab.project.review import build_review
    from knnlab.study.loading import find_study

    with chdir(find_study()):
        print_escaped(build_review(args.base).rstrip())
