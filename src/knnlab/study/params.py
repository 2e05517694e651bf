"""The schema of params.yaml in a study of a table."""

from dataclasses import replace

from knnlab.config.constraints import Flag
from knnlab.config.schema import Params, make_field
from knnlab.model_selection.parameter_grid import SearchConfig

FIXABLE_HYPERPARAMETERS = ("k", "metric", "scaling")


class TableParams(Params):
    """The parameters of a study of a table: the shared ones, and `compare`."""

    compare: Flag = make_field(
        False, "also score a linear model and boosting on the same test rows"
    )

    def to_search_config(self) -> SearchConfig:
        """Return the search under `tune`, with k, metric and scaling fixed unless they are auto."""
        fixed = {name: self[name] for name in FIXABLE_HYPERPARAMETERS if self[name] != "auto"}
        return replace(self.tune.to_search_config(self.vote_ties), fixed_params=fixed)
