"""Calling knnlab's commands, its stages and DVC in the test process, which saves the imports."""

import gc
import io
import logging
import os
import runpy
import subprocess
import sys
import warnings
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

from knnlab.pipeline import fingerprints
from knnlab.project.stage_runner import run_stage


def capture_call(directory, environment, entry_point, argument):
    """Call `entry_point(argument)` in `directory`, and return what a subprocess would."""
    with (
        chdir(directory),
        patch.dict(os.environ, environment),
        redirect_stdout(io.StringIO()) as stdout,
        redirect_stderr(io.StringIO()) as stderr,
        _print_warnings_to(stderr),
    ):
        exit_code = _get_exit_code(entry_point, argument)
    return subprocess.CompletedProcess(argument, exit_code, stdout.getvalue(), stderr.getvalue())


def run_dvc(arguments):
    """Run DVC's own command line, with each stage's command replaced by a call."""
    from dvc.cli import main  # slow to import

    with ExitStack() as stack:
        stack.enter_context(patch("dvc.stage.run._run", _run_stage_command))
        # Without DVC_TEST, `--json` makes colorama restore the sys.stdout of an earlier call.
        stack.enter_context(patch.dict(os.environ, DVC_TEST="true"))
        for handler in logging.getLogger("dvc").handlers:
            stream = sys.stderr if handler.level >= logging.WARNING else sys.stdout
            stack.enter_context(patch.object(handler, "stream", stream))
        return main(arguments)


def _run_stage_command(executable, command, *, cwd, env, **popen_options):
    from dvc.stage.exceptions import StageCmdFailedError

    *_, last_word = command.split()
    with chdir(cwd), patch.dict(os.environ, env), _hash_own_source(Path(cwd)):
        if last_word.endswith(".py"):
            exit_code = _get_exit_code(_run_script, last_word)
        else:
            exit_code = _get_exit_code(run_stage, last_word)
    if exit_code:
        raise StageCmdFailedError(command, exit_code)


def _run_script(path):
    runpy.run_path(path, run_name="__main__")


@contextmanager
def _hash_own_source(directory):
    """In a copy of the repository, hash that copy's source, as a subprocess would."""
    with ExitStack() as stack:
        package_directory = directory / "src/knnlab"
        if package_directory.is_dir():
            stack.enter_context(patch.object(fingerprints, "PACKAGE_DIRECTORY", package_directory))
            stack.enter_context(patch.object(fingerprints, "RESOURCE_DIRECTORY", directory))
        yield


def _get_exit_code(entry_point, argument):
    try:
        exit_code = entry_point(argument)
    except SystemExit as system_exit:
        exit_code = system_exit.code
    finally:
        gc.unfreeze()  # A stage calls gc.freeze(), because its process is about to exit.
    if isinstance(exit_code, str):  # sys.exit(message)
        print(exit_code, file=sys.stderr)
        return 1
    return exit_code or 0


@contextmanager
def _print_warnings_to(stream):
    """Write warnings to `stream`, as the interpreter does to stderr. pytest would record them."""

    def print_warning(message, category, filename, lineno, file=None, line=None):
        stream.write(warnings.formatwarning(message, category, filename, lineno, line))

    with warnings.catch_warnings(action="default"):
        # The garbage collector can raise this for an object that an earlier test created.
        warnings.simplefilter("ignore", ResourceWarning)
        warnings.showwarning = print_warning
        yield
