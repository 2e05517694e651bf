"""Tests of how score names are resolved."""

import pytest

from knnlab.data.dataset import Dataset
from knnlab.metrics.scorers import resolve_scorer
from knnlab.utils.errors import ParameterError
from tables import make_blobs


@pytest.mark.parametrize(
    ("scoring", "expected_alternative"),
    [("best", "accuracy"), ("rmse", "accuracy"), ("f1", "macro_f1")],
)
def test_invalid_score_raises_parameter_error(scoring, expected_alternative):
    dataset = Dataset.from_arrays(*make_blobs(n_classes=3), is_classification=True)
    with pytest.raises(ParameterError, match=f"^score .*got '{scoring}'") as exception_info:
        resolve_scorer(dataset, scoring)
    assert expected_alternative in exception_info.value.requirement
