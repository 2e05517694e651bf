"""Test probability calibration, tuned thresholds, scikit-learn scorers and quality warnings."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from knnlab import KNeighborsClassifierCV, KNeighborsRegressorCV
from knnlab.data.dataset import Dataset
from knnlab.metrics.scorers import SCORERS
from knnlab.model.calibration import TemperatureCalibrator
from knnlab.model_selection.nested_cv import estimate_generalization
from knnlab.model_selection.parameter_grid import SearchConfig
from tables import make_blobs

PARAM_GRID = {"n_neighbors": [1, 4, 9], "weights": ["uniform", "distance"]}
# These arguments make the estimators equivalent to GridSearchCV(cv=3) of scikit-learn's k-NN.
SKLEARN_ARGUMENTS = {"metric": "euclidean", "scaling": "none", "vote_ties": "smallest", "cv": 3}


def make_logistic_data(n_samples, seed=0, slope=1.2, intercept=-2.8):
    """Return X, binary labels y, and the true probability of class 1, which is rare by default."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_samples, 4))
    probabilities = expit(intercept + slope * X[:, 0])
    y = (rng.random(n_samples) < probabilities).astype(int)
    return X, y, probabilities


def make_logistic_dataset(n_samples, **options):
    X, y, _ = make_logistic_data(n_samples, **options)
    return Dataset.from_arrays(X, y, is_classification=True)


def test_calibrator_recovers_true_parameters():
    rng = np.random.default_rng(0)
    vote_fractions = rng.dirichlet([0.4] * 3, 20_000)
    class_weights = (vote_fractions + 0.05) ** 1.8
    # Sample each class by inverting the cumulative distribution of the unnormalized weights.
    uniform_draws = rng.random((20_000, 1)) * class_weights.sum(axis=1, keepdims=True)
    y_true = np.count_nonzero(uniform_draws > class_weights.cumsum(axis=1), axis=1)
    calibrator = TemperatureCalibrator.fit(vote_fractions, y_true)
    assert calibrator.smoothing == pytest.approx(0.05, rel=0.15)
    assert calibrator.inverse_temperature == pytest.approx(1.8, rel=0.15)


def test_predict_proba_approximates_true_probabilities():
    X, y, _ = make_logistic_data(2_000, intercept=-1)
    X_test, _, expected = make_logistic_data(2_000, seed=1, intercept=-1)
    probabilities = KNeighborsClassifierCV().fit(X, y).predict_proba(X_test)
    assert np.abs(probabilities[:, 1] - expected).mean() < 0.04


def test_predict_proba_is_bounded_for_separable_classes():
    X, y = make_blobs(90)
    X += 500 * y[:, None]
    probabilities = KNeighborsClassifierCV().fit(X, y).predict_proba(X)
    assert 0.95 < probabilities.max() < 0.999
    assert probabilities.min() > 0.001
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scoring", "metric_function", "optimal_threshold"),
    [
        ("balanced_accuracy", metrics.balanced_accuracy_score, 0.093),  # The prevalence.
        ("f1", metrics.f1_score, 0.17),  # Half of the optimal F1 score.
    ],
)
def test_tuned_threshold_approaches_optimal_score(scoring, metric_function, optimal_threshold):
    X, y, _ = make_logistic_data(3_000)
    X_test, y_test, true_probabilities = make_logistic_data(20_000, seed=1)
    model = KNeighborsClassifierCV(scoring=scoring).fit(X, y)
    score = model.score(X_test, y_test)
    assert score > metric_function(y_test, true_probabilities > optimal_threshold) - 0.03

    is_above_threshold = model.predict_proba(X_test)[:, 1] > model.threshold_
    np.testing.assert_array_equal(is_above_threshold, model.predict(X_test))
    default_model = KNeighborsClassifierCV().fit(X, y)
    assert metric_function(y_test, default_model.predict(X_test)) < score - 0.1


def test_prior_correction_improves_multiclass_balanced_accuracy():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 4_000, p=[0.85, 0.1, 0.05])
    X = rng.normal(size=(4_000, 2)) + np.eye(3, 2)[y]

    def compute_test_score(scoring):
        model = KNeighborsClassifierCV(scoring=scoring).fit(X[:1_000], y[:1_000])
        return metrics.balanced_accuracy_score(y[1_000:], model.predict(X[1_000:]))

    assert compute_test_score("balanced_accuracy") > compute_test_score(None) + 0.08


@pytest.mark.slow
def test_estimate_includes_tuned_threshold():
    config = SearchConfig(scoring="balanced_accuracy")
    result, _, _ = estimate_generalization(make_logistic_dataset(1_200), config)
    assert result.tuned_score > 0.65


@pytest.mark.slow
def test_estimate_is_not_biased_by_tuned_threshold(recorded_searches):
    tuned_scores = []
    best_inner_scores = []
    for seed in range(8):
        dataset = make_logistic_dataset(150, seed=seed, slope=0, intercept=-1.5)
        result, _, _ = estimate_generalization(dataset, SearchConfig(scoring="balanced_accuracy"))
        final_search = recorded_searches[-1].result
        tuned_scores.append(result.tuned_score)
        best_inner_scores.append(final_search.scores[final_search.best_index].mean())
    assert np.mean(tuned_scores) == pytest.approx(0.5, abs=0.04)
    assert np.mean(best_inner_scores) > 0.55


@pytest.mark.parametrize("scoring", ["recall", "precision"])
@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("slope", [0, 1.2])
@pytest.mark.parametrize("arguments", [{}, {"scaling": "standard"}], ids=["default", "standard"])
def test_one_sided_score_predicts_both_classes(scoring, positive, slope, arguments):
    X, y, _ = make_logistic_data(400, seed=0, slope=slope, intercept=-2)
    X_test, _, _ = make_logistic_data(2_000, seed=1, slope=slope, intercept=-2)
    model = KNeighborsClassifierCV(scoring=scoring, positive=positive, **arguments).fit(X, y)
    assert 0.02 < model.predict(X_test).mean() < 0.98


@pytest.mark.parametrize(
    "scoring", [name for name, scorer in SCORERS.items() if scorer.needs_positive_class]
)
@pytest.mark.parametrize("labels", [["a rare", "common"], ["rare", "common"]])
def test_positive_class_defaults_to_minority_class(scoring, labels):
    X, y, _ = make_logistic_data(200, intercept=-1)
    y_text = np.take(labels, 1 - y)
    arguments = PARAM_GRID | SKLEARN_ARGUMENTS | {"vote_ties": "nearest"}
    integer_model = KNeighborsClassifierCV(**arguments, scoring=scoring)
    text_model = pickle.loads(pickle.dumps(integer_model))
    integer_model.fit(X, y)
    text_model.fit(X, y_text)
    np.testing.assert_allclose(
        integer_model.cv_results_["mean_test_score"], text_model.cv_results_["mean_test_score"]
    )
    # scikit-learn's average precision is sensitive to the one-ulp lead of a tied vote's winner.
    assert text_model.score(X, y_text) == pytest.approx(integer_model.score(X, y), abs=0.01)


def test_brier_score_with_string_labels():
    X, y, _ = make_logistic_data(200, intercept=-1)
    y_text = np.take(["no", "yes"], y)
    model = KNeighborsClassifierCV(scoring="brier").fit(X, y_text)
    brier_score = np.mean((model.predict_proba(X)[:, 1] - y) ** 2)
    assert model.score(X, y_text) == pytest.approx(-brier_score)


def compute_feature_weighted_accuracy(estimator, X, y):
    return np.average(estimator.predict(X) == y, weights=np.abs(X[:, 1]))


@pytest.mark.parametrize(
    ("n_classes", "scoring"),
    [
        (3, "matthews_corrcoef"),
        (3, "f1_weighted"),
        (3, "top_k_accuracy"),
        (2, metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label=0)),
        (3, compute_feature_weighted_accuracy),
        (0, "neg_median_absolute_error"),
        (0, metrics.make_scorer(metrics.max_error, greater_is_better=False)),
        (0, lambda estimator, X, y: estimator.score(X, y)),
    ],
)
def test_sklearn_scorer_matches_grid_search(n_classes, scoring):
    estimator_class = KNeighborsClassifierCV if n_classes else KNeighborsRegressorCV
    sklearn_estimator = KNeighborsClassifier() if n_classes else KNeighborsRegressor()
    X, y = make_blobs(n_classes=n_classes)
    model = estimator_class(**PARAM_GRID, **SKLEARN_ARGUMENTS, scoring=scoring).fit(X, y)
    grid_search = GridSearchCV(sklearn_estimator, PARAM_GRID, cv=3, scoring=scoring).fit(X, y)
    np.testing.assert_allclose(
        model.cv_results_["mean_test_score"], grid_search.cv_results_["mean_test_score"]
    )
    X_test, y_test = make_blobs(n_classes=n_classes, seed=1)
    assert model.score(X_test, y_test) == pytest.approx(grid_search.score(X_test, y_test))

    default_model = estimator_class(scoring=scoring).fit(X, y)
    assert default_model.best_score_ == default_model.cv_results_["mean_test_score"].max()


@pytest.mark.parametrize(
    ("arguments", "pattern"),
    [
        ({"scoring": "f1"}, r"(?=.*\bf1\b)(?=.*(two|2) classes)(?=.*\b3\b)"),
        ({"positive": 1}, r"^positive (?=.*\b1\b)(?=.*(two|2) classes)"),
        ({"scoring": "best"}, "(?=.*'best')(?=.*accuracy)"),
        ({"scoring": lambda estimator, X, y: np.nan}, "^scor(e|ing) .*got NaN"),
        ({"scoring": lambda estimator, X, y: estimator.score(X + 1, y)}, "unchanged"),
    ],
)
def test_invalid_scoring_raises(arguments, pattern):
    with pytest.raises(ValueError, match=pattern):
        KNeighborsClassifierCV(**arguments).fit(*make_blobs())


def test_warnings_name_unpredicted_class_and_suggest_score():
    dataset = replace(make_logistic_dataset(500, slope=0.5, intercept=-3), classes=("no", "ill"))
    result, _, _ = estimate_generalization(dataset, SearchConfig())
    class_warning, baseline_warning, suggestion = result.warnings
    assert "never predicts 'ill'" in class_warning
    assert "commonest class" in baseline_warning
    assert "balanced_accuracy" in suggestion


def test_no_warnings_for_informative_features():
    dataset = make_logistic_dataset(500, slope=3, intercept=0)
    result, _, _ = estimate_generalization(dataset, SearchConfig())
    assert result.warnings == ()


@pytest.mark.parametrize(("sigma", "expected"), [(0.1, "more telling columns"), (2, "mae")])
def test_warnings_for_regression_on_noise(sigma, expected):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    dataset = Dataset.from_arrays(X, rng.lognormal(0, sigma, 200), is_classification=False)
    result, _, _ = estimate_generalization(dataset, SearchConfig())
    baseline_warning, suggestion = result.warnings
    assert "always the mean" in baseline_warning
    assert expected in suggestion
