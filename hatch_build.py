"""Add to the wheel the files outside the package that `knnlab init` copies or a study runs."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Hatch's configuration cannot include the scripts in src/ without the package beside them.
RESOURCE_PATTERNS = (
    "src/*.py",
    "plots/templates/*.json",
    "data/glass.csv",
    "data/README.md",
    "dvc.yaml",
    ".dvc/config",
    ".dvc/.gitignore",
    ".dvcignore",
    ".gitattributes",
)


class ResourceBuildHook(BuildHookInterface):
    """Include the files that match `RESOURCE_PATTERNS` under knnlab/resources/."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Add the resources to the files of the build.

        Parameters
        ----------
        version : {"standard", "editable"}
            The type of wheel. An editable install reads the resources from its checkout.
        build_data : dict
            Hatch's build data, whose "force_include" entry is updated in place.
        """
        if version == "editable":
            return
        root = Path(self.root)
        for pattern in RESOURCE_PATTERNS:
            for path in root.glob(pattern):
                wheel_path = f"knnlab/resources/{path.relative_to(root).as_posix()}"
                build_data["force_include"][str(path)] = wheel_path
