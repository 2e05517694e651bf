"""The entry point, which registers the subcommands and maps errors to exit codes."""

import os
import sys
from argparse import ArgumentParser
from importlib.metadata import version

from knnlab.cli import evaluate, export, init, predict, review, tune, upgrade
from knnlab.cli.terminal import configure_streams, print_escaped
from knnlab.utils.errors import InputError

# In the order in which `--help` lists them.
COMMANDS = (tune, init, predict, evaluate, export, review, upgrade)

EXIT_SUCCESS = 0
EXIT_ERROR = 2
EXIT_INTERRUPTED = 130  # 128 + SIGINT
EXIT_BROKEN_PIPE = 141  # 128 + SIGPIPE


def main(argv: list[str] | None = None) -> int:
    """Run a subcommand.

    Parameters
    ----------
    argv : list of str, default=None
        The arguments after the program's name. None reads them from `sys.argv`.

    Returns
    -------
    exit_code : int
        The exit code of the process.
    """
    configure_streams()
    args = build_parser().parse_args(argv)
    try:
        args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, closed the pipe. Redirect stdout, so that the interpreter's
        # flush at exit does not raise again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_BROKEN_PIPE
    except (InputError, OSError) as error:
        print_escaped(f"knnlab: {error}", file=sys.stderr)
        return EXIT_ERROR
    except MemoryError:
        print_escaped(
            "knnlab: out of memory. Use fewer rows or columns, or a smaller search grid.",
            file=sys.stderr,
        )
        return EXIT_ERROR
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    return EXIT_SUCCESS


def build_parser() -> ArgumentParser:
    """Build the parser of the command and all its subcommands."""
    parser = ArgumentParser(
        prog="knnlab",
        description="How should k-nearest neighbours be set up for this table, and how sure "
        "can we be?",
        suggest_on_error=True,
    )
    parser.add_argument("--version", action="version", version=f"knnlab {version('knnlab')}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        command.add_parser(subparsers)
    return parser
