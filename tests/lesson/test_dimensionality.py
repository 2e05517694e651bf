"""The simulations of feature selection leakage and of the curse of dimensionality."""

import numpy as np
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from knnlab.lesson.analyses import dimensionality


def test_selection_leakage_matches_sklearn():
    result = dimensionality.simulate_selection_leakage(seed=5)

    X = np.random.default_rng([5, 2]).normal(size=(50, 2_000))
    y = np.arange(50) % 2
    cv = StratifiedKFold(5, shuffle=True, random_state=5)
    classifier = KNeighborsClassifier(1)
    X_selected = SelectKBest(k=50).fit_transform(X, y)
    pipeline = make_pipeline(SelectKBest(k=50), classifier)
    expected_leaky = cross_val_score(classifier, X_selected, y, cv=cv).mean()
    expected_in_fold = cross_val_score(pipeline, X, y, cv=cv).mean()

    assert result.leaky_accuracies[0] == pytest.approx(expected_leaky)
    assert result.in_fold_accuracies[0] == pytest.approx(expected_in_fold)
    assert result.leaky_mean.value > 0.9
    assert result.in_fold_mean.value == pytest.approx(0.5, abs=0.05)


def test_curse_of_dimensionality_matches_theory():
    result = dimensionality.simulate_curse_of_dimensionality(seed=5)

    X = np.random.default_rng(0).normal(size=(200_000, 2))
    is_bayes_error = X.sum(axis=1) > dimensionality.CLASS_SEPARATION
    assert result.bayes_error_rate == pytest.approx(is_bayes_error.mean(), abs=0.002)
    assert result.bayes_error_rate < result.error_rate.value[0] < 0.12
    assert result.error_rate.value[-1] > 0.3

    assert (np.diff(result.distance_ratio.value) > 0).all()
    # In d dimensions a distance has a relative SD near √(3 / 8d), and 100 draws span ±2.5 SDs.
    half_range = 2.5 * (3 / (8 * 502)) ** 0.5
    expected_ratio = (1 - half_range) / (1 + half_range)
    assert result.distance_ratio.value[-1] == pytest.approx(expected_ratio, abs=0.01)
