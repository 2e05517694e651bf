"""Define the hyperparameters of k-NN, and the metadata of those that are tunable."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, Self

from knnlab.neighbors.distances import DISTANCE_METRICS
from knnlab.neighbors.weights import WEIGHTS, Weights, get_weights_name
from knnlab.preprocessing.scalers import LEARNED_SCALING, SCALERS
from knnlab.utils.stored_keys import register_stored_keys


class HyperparameterSpec(NamedTuple):
    """Describe a tunable hyperparameter.

    The command-line options, the keys of params.yaml and the search results derive from these.

    Attributes
    ----------
    title : str
        Its name in reports.
    estimator_argument : str
        The name of its argument in the estimators.
    params_key : str or None
        Its key under `tune` in params.yaml.
    choices : collection of str
        The valid names. Empty for a numeric hyperparameter.
    default_grid : sequence of str or None
        The values that a standard k-NN search tries. None if they depend on the dataset.
    """

    title: str
    estimator_argument: str
    params_key: str | None = None
    choices: Collection[str] = ()
    default_grid: Sequence[str] | None = None


def _make_tunable_field[Value](default: Value, spec: HyperparameterSpec) -> Value:
    return field(default=default, metadata={"spec": spec})


@register_stored_keys
@dataclass(frozen=True)
class Hyperparameters:
    """Hold one combination of hyperparameter values. The defaults are untuned k-NN.

    Attributes
    ----------
    k : int, default=5
        The number of neighbors.
    weights : str or callable, default="uniform"
        The vote kernel: a key of `WEIGHTS`, or a function of the distances.
    metric : str, default="euclidean"
        A key of `DISTANCE_METRICS`.
    scaling : str, default="none"
        A key of `SCALERS`, or "learned" for the learned metric.
    vote_ties : {"nearest", "smallest"}, default="nearest"
        The rule that resolves a tied vote. It is not tuned.
    """

    k: int = _make_tunable_field(5, HyperparameterSpec(title="k", estimator_argument="n_neighbors"))
    weights: Weights = _make_tunable_field(
        "uniform",
        HyperparameterSpec(
            title="weights",
            estimator_argument="weights",
            params_key="weights",
            choices=WEIGHTS,
            default_grid=("uniform", "distance", "biweight"),
        ),
    )
    metric: str = _make_tunable_field(
        "euclidean",
        HyperparameterSpec(
            title="distance",
            estimator_argument="metric",
            params_key="metrics",
            choices=DISTANCE_METRICS,
            default_grid=tuple(DISTANCE_METRICS),
        ),
    )
    scaling: str = _make_tunable_field(
        "none",
        HyperparameterSpec(
            title="scaling",
            estimator_argument="scaling",
            params_key="scalings",
            choices=(LEARNED_SCALING, *SCALERS),
        ),
    )
    vote_ties: str = "nearest"

    def to_dict(self) -> dict[str, Any]:
        """Return the tunable hyperparameters by name, which excludes `vote_ties`."""
        return {name: getattr(self, name) for name in HYPERPARAMETER_SPECS}

    def clip_k(self, train_size: int) -> Self:
        """Return a copy in which `k` is at most `train_size`."""
        return replace(self, k=min(self.k, train_size))

    def __str__(self) -> str:
        labels = self.to_dict() | {"k": f"k={self.k}", "weights": get_weights_name(self.weights)}
        return " ".join(map(str, labels.values()))


HYPERPARAMETER_SPECS: dict[str, HyperparameterSpec] = {
    dataclass_field.name: dataclass_field.metadata["spec"]
    for dataclass_field in fields(Hyperparameters)
    if "spec" in dataclass_field.metadata
}
