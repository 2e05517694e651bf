"""Compare k-NN with a linear model and with gradient boosting, on the same test samples."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV

from knnlab.data.dataset import Dataset
from knnlab.data.splits import concatenate_test_indices
from knnlab.metrics.results import ScoreDifference
from knnlab.metrics.scorers import Scorer
from knnlab.model.calibration import TemperatureCalibrator, select_classes
from knnlab.model_selection.out_of_fold import OutOfFoldPredictions, fit_and_predict
from knnlab.model_selection.search import make_default_splits
from knnlab.model_selection.thresholds import fit_calibrator
from knnlab.preprocessing.preprocessor import Preprocessor
from knnlab.utils.progress import ProgressCallback, ignore_progress

# scikit-learn's histogram gradient boosting accepts at most this many categories in a feature.
MAX_BOOSTING_CATEGORIES = 255

type TransformFunction = Callable[[np.ndarray], np.ndarray]
# Maps a training set and a seed to an unfitted estimator and the transform of its input.
type EstimatorFactory = Callable[[Dataset, int], tuple[BaseEstimator, TransformFunction]]


def _make_linear_estimator(
    training_set: Dataset, seed: int
) -> tuple[BaseEstimator, TransformFunction]:
    transform = Preprocessor.fit(training_set, "standard").transform
    if training_set.n_classes:
        return LogisticRegression(max_iter=1_000), transform
    return RidgeCV(alphas=np.logspace(-3, 5, 17)), transform


def _make_boosting_estimator(
    training_set: Dataset, seed: int
) -> tuple[BaseEstimator, TransformFunction]:
    is_categorical = [
        0 < len(column.categories or ()) <= MAX_BOOSTING_CATEGORIES
        for column in training_set.columns
    ]
    if training_set.n_classes:
        estimator_class = HistGradientBoostingClassifier
        has_singleton_class = 1 in np.bincount(training_set.target)
    else:
        estimator_class = HistGradientBoostingRegressor
        has_singleton_class = False
    estimator = estimator_class(
        categorical_features=is_categorical,
        # Early stopping draws a stratified sample, which fails for a class with one sample.
        early_stopping=False if has_singleton_class else "auto",
        random_state=seed,
    )

    # The estimator cannot bin a feature that has only missing values.
    is_empty_feature = np.isnan(training_set.values).all(axis=0)

    def fill_empty_features(X: np.ndarray) -> np.ndarray:
        return np.where(is_empty_feature, 0, X)

    return estimator, fill_empty_features


ESTIMATOR_FACTORIES: dict[str, EstimatorFactory] = {
    "linear": _make_linear_estimator,
    "boosting": _make_boosting_estimator,
}


def compare_models(
    dataset: Dataset,
    out_of_fold: OutOfFoldPredictions,
    scorer: Scorer,
    seed: int,
    progress: ProgressCallback = ignore_progress,
) -> dict[str, ScoreDifference]:
    """Compare k-NN with each model in `ESTIMATOR_FACTORIES`, on the same splits.

    Parameters
    ----------
    dataset : Dataset
        The dataset that ``out_of_fold.splits`` index.
    out_of_fold : OutOfFoldPredictions
        The tuned k-NN model's predictions.
    scorer : Scorer
        The metric to compare.
    seed : int
        The seed of the estimators and of their inner splits.
    progress : callable, optional
        Receives the completed fraction of the models.

    Returns
    -------
    dict of str to ScoreDifference
        By model name, the score of k-NN minus the score of that model.
    """
    splits = out_of_fold.splits
    differences = {}
    for name, factory in ESTIMATOR_FACTORIES.items():
        fit_model = partial(fit_comparison_model, factory=factory, scorer=scorer, seed=seed)
        predictions = fit_and_predict(dataset, splits, [fit_model] * len(splits))
        differences[name] = out_of_fold.compare_with(predictions, scorer, dataset)
        progress(len(differences) / len(ESTIMATOR_FACTORIES))
    return differences


@dataclass(frozen=True)
class ComparisonModel:
    """Adapt a fitted scikit-learn estimator to the `Predictor` protocol.

    Attributes
    ----------
    estimator : BaseEstimator
        The fitted estimator.
    transform : callable
        Converts `X` to the estimator's input.
    n_classes : int
        The number of classes, including any without a training sample. Zero in regression.
    calibrator : TemperatureCalibrator or None
        Calibrates the estimator's probabilities, and holds the tuned decision weights.
    """

    estimator: BaseEstimator
    transform: TransformFunction
    n_classes: int
    calibrator: TemperatureCalibrator | None = None

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the estimator's predictions, of shape (n_samples,), ignoring `calibrator`."""
        return self.estimator.predict(self.transform(X))

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Predict class probabilities, of shape (n_samples, n_classes)."""
        probabilities = np.zeros((len(X), self.n_classes))
        probabilities[:, self.estimator.classes_] = self.estimator.predict_proba(self.transform(X))
        if self.calibrator is None:
            return probabilities
        return self.calibrator.calibrate(probabilities)

    def select_classes(self, probabilities: np.ndarray) -> np.ndarray:
        """Convert the output of `predict_proba` to class indices."""
        return select_classes(probabilities, self.calibrator)


def fit_comparison_model(
    training_set: Dataset, factory: EstimatorFactory, scorer: Scorer, seed: int
) -> ComparisonModel:
    """Fit a comparison model, with a tuned decision threshold wherever k-NN gets one.

    Tuning the threshold of k-NN alone would bias the comparison in its favor.

    Parameters
    ----------
    training_set : Dataset
        The training samples.
    factory : callable
        A value of `ESTIMATOR_FACTORIES`.
    scorer : Scorer
        The threshold is tuned if it has a `threshold_objective`.
    seed : int
        The seed of the estimator and of the splits on which the threshold is tuned.

    Returns
    -------
    ComparisonModel
        The fitted model.
    """
    fit_model = partial(_fit_uncalibrated_model, factory=factory, seed=seed)
    if scorer.threshold_objective is None:
        return fit_model(training_set)
    splits = make_default_splits(training_set, seed)
    probabilities = fit_and_predict(training_set, splits, [fit_model] * len(splits)).probabilities
    assert probabilities is not None
    y_true = training_set.target[concatenate_test_indices(splits)]
    calibrator = fit_calibrator(probabilities, y_true, scorer)
    return replace(fit_model(training_set), calibrator=calibrator)


def _fit_uncalibrated_model(
    training_set: Dataset, factory: EstimatorFactory, seed: int
) -> ComparisonModel:
    estimator, transform = factory(training_set, seed)
    if training_set.n_classes and np.ptp(training_set.target) == 0:  # Only one class occurs.
        estimator = DummyClassifier()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        warnings.filterwarnings("ignore", "The number of unique classes")
        estimator.fit(transform(training_set.values), training_set.target)
    return ComparisonModel(estimator, transform, training_set.n_classes)
