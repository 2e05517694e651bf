"""The entry point that dvc.yaml runs: `python -P -m knnlab.packaged STAGE`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # When this file is run by its path, import the package that contains it and not the installed
    # one, so that a queued experiment uses its own copy of the source.
    if not __package__:
        sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from knnlab.project.stage_runner import run_stage

    run_stage(sys.argv[1])
