"""A table with values that must never reach git."""

import numpy as np
import pandas as pd

# Random, not a literal, because the tests' own source is in the repository that they search.
_SECRET = int(np.random.default_rng(8).integers(10_000, 100_000)) * 10 + 1
SECRET_VALUES = (f"{_SECRET / 1000}", f"ward-{_SECRET}", f"patient-{_SECRET}")


def write_private_table(path, regression=False):
    """Write a table with the Glass columns, so that only its path marks it as private."""
    rng = np.random.default_rng(0)
    names = ["RI", "Na", "Mg", "Al", "Si", "K", "Ca", "Ba", "Fe"]
    table = pd.DataFrame(rng.normal(size=(80, 9)).round(3), columns=names)
    table["Type"] = (table["Na"] * 3).round(2) if regression else np.where(table.Na > 0, "да", "no")
    table["name"] = [f"patient-{_SECRET + row}" for row in range(80)]
    table.loc[0, ["Na", "Mg"]] = _SECRET / 1000
    table.loc[0, "Type"] = _SECRET / 1000 if regression else "rare"
    table["ward"] = [f"ward-{_SECRET + row % 2}" for row in range(80)]
    table.to_csv(path, index=False)


def find_leaked_values(workspace):
    """Return the secret values that occur in any object of the workspace's git repository."""
    git_objects = workspace.dump_git_objects()
    return [value for value in SECRET_VALUES if value in git_objects]
