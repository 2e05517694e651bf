import os
import sys

import pytest
from filelock import FileLock

from workspace import Workspace, create_checkout

# A test that depends on one of these fixtures gets the `slow` marker.
SLOW_FIXTURES = {"build_once", "browser"}
# The test files that take the longest, in the order in which they start.
LONGEST_FILES = (
    "test_wheel.py",
    "test_studies.py",
    "test_experiments.py",
    "test_0_1_0.py",
    "test_stages.py",
)

# Idle OpenBLAS and OpenMP threads busy-wait by default, on the cores that the other worker needs.
# These variables must be set before NumPy is imported. They do not change the number of threads.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# Without cached bytecode, every worker and subprocess compiles the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False


@pytest.hookimpl(tryfirst=True)  # Before `-m` deselects by marker.
def pytest_collection_modifyitems(items):
    for item in items:
        if not SLOW_FIXTURES.isdisjoint(item.fixturenames):
            item.add_marker(pytest.mark.slow)
    # Long files run first and short files last, so that the workers finish together.
    slow_paths = {item.path for item in items if item.get_closest_marker("slow")}
    ranks = {name: rank for rank, name in enumerate(LONGEST_FILES)}
    items.sort(
        key=lambda item: (ranks.get(item.path.name, len(ranks)), item.path not in slow_paths)
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Makes `Workspace.run` fail in a test that has no `slow` marker, and in its fixtures."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        is_slow = item.get_closest_marker("slow") is not None
        monkeypatch.setattr(Workspace, "subprocesses_allowed", is_slow)
        return (yield)


@pytest.fixture(scope="session")
def build_once(tmp_path_factory):
    """Returns a function that builds a workspace once per run, not once per xdist worker.

    Its argument `build` creates the workspace at the path that it is given, which does not exist
    yet. Each worker gets its own copy, because DVC writes locks and caches even when it only reads.
    """
    run_directory = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        run_directory = run_directory.parent

    def get_workspace(name, build):
        shared_path = run_directory / f"shared_{name}"
        with FileLock(run_directory / f"{name}.lock"):
            if not shared_path.exists():
                build_path = tmp_path_factory.mktemp(f"build_{name}") / name
                build(build_path)
                build_path.rename(shared_path)  # So a failed build is never shared.
        return Workspace(shared_path).copy_to(tmp_path_factory.mktemp(name) / name)

    return get_workspace


@pytest.fixture(scope="session")
def built_project(build_once):
    """The project after `dvc repro`, committed. Shared: tests that change it take `project`."""

    def build_project(path):
        workspace = create_checkout(path)
        workspace.run("dvc", "repro")
        workspace.commit()

    return build_once("built_project", build_project)


@pytest.fixture
def project(built_project, tmp_path):
    return built_project.copy_to(tmp_path / "my project")
