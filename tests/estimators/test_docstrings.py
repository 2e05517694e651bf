"""Check that the estimators' docstrings are complete and that their examples run."""

import doctest
import inspect

import pytest

from knnlab import KNeighborsClassifierCV, KNeighborsRegressorCV
from knnlab.model.hyperparameters import HYPERPARAMETER_SPECS

pytestmark = pytest.mark.parametrize(
    "estimator_class", [KNeighborsClassifierCV, KNeighborsRegressorCV]
)


def test_docstring_examples(estimator_class):
    results = doctest.testmod(inspect.getmodule(estimator_class), verbose=False)
    assert results.attempted > 0
    assert results.failed == 0


def test_docstring_lists_parameters_and_choices(estimator_class):
    docstring = estimator_class.__doc__
    for name in estimator_class().get_params():
        assert f"\n{name} : " in docstring
    for spec in HYPERPARAMETER_SPECS.values():
        for choice in spec.choices:
            assert f'"{choice}"' in docstring
