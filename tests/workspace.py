"""A temporary directory in which tests run git, DVC and the stages as a user would.

The `run` methods start a subprocess. The `call` methods do the same work in the test process, with
the repository's package. Use `run` to test the environment, the imports, an installed wheel, or an
edit to the workspace's copy of the package.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from ruamel.yaml import YAML

from in_process import capture_call, run_dvc
from knnlab.cli.main import main as run_knnlab
from knnlab.project.stage_runner import run_stage

ROOT = Path(__file__).parents[1]
GIT_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_AUTHOR_NAME": "Test",
    "GIT_AUTHOR_EMAIL": "test@example.com",
    "GIT_COMMITTER_NAME": "Test",
    "GIT_COMMITTER_EMAIL": "test@example.com",
}


@dataclass
class Workspace:
    """A working directory, and the directory of the executables that its commands use."""

    path: Path
    bin_directory: Path = Path(sys.executable).parent
    # conftest.py sets this to False during each test that has no `slow` marker.
    subprocesses_allowed: ClassVar[bool] = True

    def run(self, *command, check=True, env=None, **options):
        """Run a command in a subprocess. A value of None in `env` unsets the variable."""
        assert self.subprocesses_allowed, (
            f"A test that starts a subprocess needs @pytest.mark.slow: command={command!r}"
        )
        search_path = f"{self.bin_directory}{os.pathsep}{os.environ['PATH']}"
        variables = os.environ | GIT_SETTINGS | {"PATH": search_path} | (env or {})
        process = subprocess.run(
            [str(argument) for argument in command],
            cwd=self.path,
            env={name: value for name, value in variables.items() if value is not None},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            **options,
        )
        return _check_exit_code(process, check)

    def run_stage(self, name, **options):
        """Run one stage's command in a subprocess, without DVC."""
        command = YAML(typ="safe").load(self.path / "dvc.yaml")["stages"][name]["cmd"]
        return self.run(*command.split(), **options)

    def call_stage(self, name, check=True):
        """Run one of the repository's stages in this process, without DVC."""
        return _check_exit_code(capture_call(self.path, GIT_SETTINGS, run_stage, name), check)

    def call_knnlab(self, *arguments, check=True):
        """Run the `knnlab` command in this process."""
        process = capture_call(self.path, GIT_SETTINGS, run_knnlab, list(map(str, arguments)))
        return _check_exit_code(process, check)

    def call_dvc(self, *arguments, check=True):
        """Run the `dvc` command, and the stages that it starts, in this process."""
        process = capture_call(self.path, GIT_SETTINGS, run_dvc, list(map(str, arguments)))
        return _check_exit_code(process, check)

    def call_experiment(self, *assignments, flags=(), check=True):
        """Run `dvc exp run` in this process, with `-S` before each assignment."""
        options = [word for assignment in assignments for word in ("-S", assignment)]
        return self.call_dvc("exp", "run", *flags, *options, check=check)

    def read_json(self, name):
        return json.loads((self.path / name).read_bytes())

    def read_metrics(self):
        """Return the metrics of all stages in one dictionary."""
        paths = sorted(self.path.glob("metrics/*.json"))
        return {key: value for path in paths for key, value in self.read_json(path).items()}

    def set_params(self, values):
        """Edit params.yaml. `values` has dotted parameter names as its keys."""
        yaml = YAML()
        params = yaml.load(self.path / "params.yaml")
        for name, value in values.items():
            section_name, _, key = name.rpartition(".")
            section = params[section_name] if section_name else params
            section[key] = value
        yaml.dump(params, self.path / "params.yaml")

    def list_changes(self):
        return self.run("git", "status", "--porcelain").stdout.splitlines()

    def count_changed_lines(self, name):
        """Return the numbers of lines added to and removed from a tracked file."""
        added, removed, _ = self.run("git", "diff", "--numstat", name).stdout.split()
        return int(added), int(removed)

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--allow-empty", "--message=Save")

    def dump_git_objects(self):
        """Return the content of every object that git holds, under any ref or none."""
        return self.run("git", "cat-file", "--batch-all-objects", "--batch").stdout

    def copy_to(self, path):
        shutil.copytree(self.path, path, ignore=shutil.ignore_patterns("btime"))
        return Workspace(path, self.bin_directory)


def list_executed_stages(process):
    """Return the stages that a DVC command ran or restored from its run cache."""
    return set(re.findall(r"(?:Running stage|Stage) '(\w+)'(?::| is cached)", process.stdout))


def create_repository(path):
    """Commit the files in `path` to a new git repository."""
    workspace = Workspace(path)
    workspace.run("git", "init", "--initial-branch=main")
    workspace.commit()
    return workspace


def create_checkout(path):
    """Copy the working tree's files to `path`, and commit them to a new repository."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listing = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    for name in filter(None, listing.split("\0")):
        if (ROOT / name).is_file():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, path / name)
    return create_repository(path)


def _check_exit_code(process, check):
    if check:
        assert process.returncode == 0, process.stdout + process.stderr
    return process
