"""Check that the estimators' errors name the invalid argument and its value."""

import numpy as np
import pytest
from sklearn.model_selection import ShuffleSplit

from knnlab import KNeighborsClassifierCV, KNeighborsRegressorCV
from tables import make_blobs

ESTIMATOR_CLASSES = [KNeighborsClassifierCV, KNeighborsRegressorCV]


@pytest.mark.parametrize("estimator_class", ESTIMATOR_CLASSES)
@pytest.mark.parametrize("scaling", [None, "learned"])
@pytest.mark.parametrize(
    ("n_neighbors", "value_pattern"),
    [([], r"\[\]"), (0, "0"), (500, "500"), (np.linspace(1, 2, 3), r"1\.5")],
)
def test_fit_invalid_n_neighbors(estimator_class, scaling, n_neighbors, value_pattern):
    with pytest.raises(ValueError, match=f"^n_neighbors .*got {value_pattern}"):
        estimator_class(n_neighbors, scaling=scaling).fit(*make_blobs(90))


@pytest.mark.parametrize("n_neighbors", [0, 500])
def test_kneighbors_invalid_n_neighbors(n_neighbors):
    X, y = make_blobs(90)
    model = KNeighborsClassifierCV(1, scaling="none").fit(X, y)
    with pytest.raises(ValueError, match=f"^n_neighbors .*got {n_neighbors}"):
        model.kneighbors(X, n_neighbors)


@pytest.mark.parametrize("scoring", ["best", "r2", "f1"])
def test_invalid_scoring(scoring):
    with pytest.raises(ValueError, match=f"^scoring .*'{scoring}'"):
        KNeighborsClassifierCV(scoring=scoring).fit(*make_blobs(90))


@pytest.mark.parametrize("estimator_class", ESTIMATOR_CLASSES)
@pytest.mark.parametrize("groups", [None, np.arange(90) // 3], ids=["ungrouped", "grouped"])
@pytest.mark.parametrize("cv", [0, 1, 500])
def test_invalid_fold_count(estimator_class, groups, cv):
    with pytest.raises(ValueError, match=f"^cv .*got {cv}"):
        estimator_class(cv=cv).fit(*make_blobs(90), groups=groups)


def test_stratified_fold_count_is_bounded_by_largest_class():
    X, y = make_blobs(90)
    assert KNeighborsClassifierCV(1, scaling="none", cv=30).fit(X, y).n_splits_ == 30
    with pytest.raises(ValueError, match="^cv .*at most 30.*got 31"):
        KNeighborsClassifierCV(cv=31).fit(X, y)


@pytest.mark.parametrize(("cv", "value_pattern"), [([], "0"), (ShuffleSplit(20_000), "20,000")])
def test_invalid_split_count(cv, value_pattern):
    with pytest.raises(ValueError, match=f"^cv .*got {value_pattern}"):
        KNeighborsClassifierCV(cv=cv).fit(*make_blobs(90))


@pytest.mark.parametrize("estimator_class", ESTIMATOR_CLASSES)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_invalid_positive(estimator_class, n_classes):
    with pytest.raises(ValueError, match="^positive .*got 7"):
        estimator_class(positive=7).fit(*make_blobs(n_classes=n_classes))


@pytest.mark.parametrize(("value", "value_pattern"), [(np.inf, "inf"), (-1e200, r"-1e\+200")])
def test_feature_value_out_of_range(value, value_pattern):
    X, y = make_blobs()
    model = KNeighborsClassifierCV(1, scaling="none").fit(X, y)
    X[0, 0] = value
    with pytest.raises(ValueError, match=f"^X .*got {value_pattern}"):
        model.predict(X)
    with pytest.raises(ValueError, match=f"^X .*got {value_pattern}"):
        model.fit(X, y)
