"""Adapters between knnlab's `Scorer` and scikit-learn's scorers."""

from collections.abc import Callable, Hashable
from functools import partial

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils import _safe_indexing

from knnlab.data.dataset import Dataset
from knnlab.estimators.validation import MatrixLike
from knnlab.metrics.functions import round_probabilities
from knnlab.metrics.scorers import SCORERS, Scorer
from knnlab.utils.errors import InputError

# Called as scorer(estimator, X, y). Higher is better.
type SklearnScorer = Callable[..., float]


def to_knnlab_scorer(
    scoring: str | SklearnScorer | None,
    dataset: Dataset,
    X: MatrixLike,
    classes: np.ndarray | None,
) -> Scorer | str | None:
    """Convert the argument `scoring` to a value for `SearchConfig.scoring`.

    Parameters
    ----------
    scoring : str, callable or None
        The estimator's argument.
    dataset : Dataset
        The encoded training data.
    X : {array-like, pandas.DataFrame} of shape (n_samples, n_features)
        The features before encoding, whose test rows a scikit-learn scorer receives.
    classes : ndarray of shape (n_classes,) or None
        The labels that `dataset.target` indexes. None in regression.

    Returns
    -------
    scorer : Scorer, str or None
        An adapter for a callable, or for a name that only scikit-learn knows. Any other value is
        returned unchanged: knnlab's scorers are faster, and the search rejects an unknown name.
    """
    if callable(scoring):
        name = getattr(scoring, "__name__", repr(scoring))
    elif isinstance(scoring, str) and not _find_scorer(scoring) and scoring in get_scorer_names():
        name = scoring
    else:
        return scoring

    if not hasattr(X, "shape"):
        X = np.asarray(X)
    y = dataset.target if classes is None else classes[dataset.target]
    return Scorer(
        name,
        partial(_score_candidates, get_scorer(scoring), X, y, classes),
        dataset.task,
        sklearn_name="",
        bounds=(-np.inf, np.inf),
        needs_probabilities=classes is not None,
        takes_row_indices=True,
    )


def to_sklearn_scorer(scoring: str | SklearnScorer, pos_label: Hashable | None) -> SklearnScorer:
    """Convert the argument `scoring` to a scikit-learn scorer.

    Parameters
    ----------
    scoring : str or callable
        The name of a knnlab or scikit-learn scorer, or a callable.
    pos_label : label or None
        The positive class of a binary target, and None for any other target.

    Returns
    -------
    scorer : callable
        A function of `(estimator, X, y)`.
    """
    scorer = _find_scorer(scoring)
    if scorer is None:
        return get_scorer(scoring)
    if scorer is SCORERS["brier"] and pos_label is not None:
        # `brier_score_loss` requires `pos_label` if the labels are strings.
        return metrics.make_scorer(
            metrics.brier_score_loss,
            response_method="predict_proba",
            greater_is_better=False,
            pos_label=pos_label,
        )
    if not scorer.needs_positive_class:
        return get_scorer(scorer.sklearn_name)
    return metrics.make_scorer(
        getattr(metrics, f"{scorer.name}_score"),
        response_method="predict_proba" if scorer.needs_probabilities else "predict",
        pos_label=pos_label,
    )


def _find_scorer(scoring: str | SklearnScorer) -> Scorer | None:
    """Return the knnlab scorer that has `scoring` as its knnlab or scikit-learn name."""
    for scorer in SCORERS.values():
        if scoring in (scorer.name, scorer.sklearn_name):
            return scorer
    return None


def _score_candidates(
    scorer: SklearnScorer,
    X: MatrixLike,
    y: np.ndarray,
    classes: np.ndarray | None,
    test_indices: np.ndarray,
    candidate_predictions: np.ndarray,
) -> np.ndarray:
    """Apply a scikit-learn scorer to each candidate's predictions for `X[test_indices]`."""
    predictor_class = _PrecomputedRegressor if classes is None else _PrecomputedClassifier
    X_test = _safe_indexing(X, test_indices)
    scores = [
        scorer(predictor_class(X_test, predictions, classes), X_test, y[test_indices])
        for predictions in candidate_predictions
    ]
    return np.array(scores)


class _PrecomputedPredictor(BaseEstimator):
    """An estimator that returns stored predictions.

    A scikit-learn scorer takes an estimator, but the search has only each candidate's predictions.

    Parameters
    ----------
    X_test : {array-like, pandas.DataFrame} of shape (n_queries, n_features)
        The only object that the prediction methods accept.
    predictions : ndarray of shape (n_queries,) or (n_queries, n_classes)
        The regression values or the class probabilities for `X_test`.
    classes_ : ndarray of shape (n_classes,) or None
        The class labels. None in regression.
    """

    def __init__(
        self, X_test: MatrixLike, predictions: np.ndarray, classes_: np.ndarray | None
    ) -> None:
        self.X_test = X_test
        self.predictions = predictions
        self.classes_ = classes_

    def _get_predictions(self, X: MatrixLike) -> np.ndarray:
        if X is not self.X_test:
            raise InputError(
                "A callable scoring must pass its argument X to the estimator unchanged, but the "
                "estimator got another object."
            )
        return self.predictions


class _PrecomputedRegressor(RegressorMixin, _PrecomputedPredictor):
    def predict(self, X: MatrixLike) -> np.ndarray:
        return self._get_predictions(X)


class _PrecomputedClassifier(ClassifierMixin, _PrecomputedPredictor):
    def predict(self, X: MatrixLike) -> np.ndarray:
        return np.asarray(self.classes_)[self._get_predictions(X).argmax(axis=1)]

    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        return round_probabilities(self._get_predictions(X))
