"""The scorers: metric functions with the metadata that the search and the intervals need."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from knnlab.data.dataset import Dataset
from knnlab.metrics import functions
from knnlab.metrics.functions import MetricFunction
from knnlab.utils.errors import ParameterError, get_registered

# Scores within this relative tolerance are equal, so that the order of a sum breaks no tie.
SCORE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Scorer:
    """A metric function and its properties.

    Attributes
    ----------
    name : str
        The name in parameters and output.
    metric_function : MetricFunction
        Maps `y_true` of shape (n_samples,) and predictions of shape (n_candidates, n_samples) or
        (n_candidates, n_samples, n_classes) to scores of shape (n_candidates,).
    task : {"classification", "regression"}
        The task to which the score applies.
    sklearn_name : str
        The name of scikit-learn's scorer. The prefix "neg_" means that lower is better.
    bounds : tuple of (float, float)
        The range of the score.
    is_decomposable : bool
        Whether the score is `mean_to_score` of a mean over samples. If so, `metric_function`
        returns the per-sample values, of shape (n_candidates, n_samples).
    mean_to_score : callable
        The elementwise map from that mean to the score, such as `np.sqrt` for RMSE.
    needs_probabilities : bool
        Whether the predictions are class probabilities.
    needs_positive_class : bool
        Whether the score is defined for the positive one of exactly two classes.
    threshold_objective : MetricFunction or None
        The objective that selects a decision threshold, if tuning one improves the score.
    is_one_sided : bool
        Whether predicting a single class can make the score perfect.
    takes_row_indices : bool
        Whether `metric_function` takes row indices instead of `y_true`.
    """

    name: str
    metric_function: MetricFunction
    task: str
    sklearn_name: str
    bounds: tuple[float, float] = (0, 1)
    is_decomposable: bool = False
    mean_to_score: Callable[[np.ndarray], np.ndarray] = np.asarray
    needs_probabilities: bool = False
    needs_positive_class: bool = False
    threshold_objective: MetricFunction | None = None
    is_one_sided: bool = False
    takes_row_indices: bool = False

    @property
    def sign(self) -> int:
        """1 if higher is better, and -1 if lower is better."""
        return -1 if self.sklearn_name.startswith("neg_") else 1

    @property
    def direction(self) -> str:
        """The better direction: "higher" or "lower"."""
        return "higher" if self.sign > 0 else "lower"

    @property
    def is_proportion(self) -> bool:
        """Whether the score ranges from 0 to 1."""
        return self.bounds == (0, 1)

    @property
    def span(self) -> float:
        """The largest possible difference between two scores."""
        return self.bounds[1] - self.bounds[0]

    @property
    def is_class_balanced(self) -> bool:
        """Whether a class's weight in the score is independent of its number of samples."""
        return self.task == "classification" and not self.is_decomposable

    def supports_class_count(self, n_classes: int) -> bool:
        """Return whether the score applies to `n_classes` classes, where 0 means regression."""
        if self.needs_positive_class:
            return n_classes == 2
        if self.task == "regression":
            return n_classes == 0
        return n_classes > 0

    def get_y_true(self, dataset: Dataset, row_indices: np.ndarray) -> np.ndarray:
        """Return the first argument of `metric_function` for the given rows of `dataset`."""
        return row_indices if self.takes_row_indices else dataset.target[row_indices]

    def compute_score(self, y_true: np.ndarray, predictions: np.ndarray) -> float:
        """Score the predictions of one candidate.

        Parameters
        ----------
        y_true : ndarray of shape (n_samples,)
            The output of `get_y_true`.
        predictions : ndarray of shape (n_samples,) or (n_samples, n_classes)
            Predicted targets, or probabilities if `needs_probabilities` is set.

        Returns
        -------
        score : float
        """
        scores = self.compute_split_scores(y_true, predictions[None], np.array([len(y_true)]))
        return float(scores[0, 0])

    def compute_split_scores(
        self, y_true: np.ndarray, predictions: np.ndarray, test_sizes: np.ndarray
    ) -> np.ndarray:
        """Score the predictions of several candidates on concatenated test sets.

        Parameters
        ----------
        y_true : ndarray of shape (n_samples,)
            The output of `get_y_true`.
        predictions : ndarray of shape (n_candidates, n_samples[, n_classes])
            Predicted targets, or probabilities if `needs_probabilities` is set.
        test_sizes : ndarray of shape (n_splits,)
            The sizes of the consecutive test sets, which sum to `n_samples`.

        Returns
        -------
        scores : ndarray of shape (n_candidates, n_splits)
        """
        starts = np.cumsum(test_sizes) - test_sizes
        if self.is_decomposable:
            sample_scores = self.metric_function(y_true, predictions)
            sums = np.add.reduceat(sample_scores, starts, axis=1, dtype=np.float64)
            return self.mean_to_score(sums / test_sizes)
        split_scores = []
        for start, size in zip(starts, test_sizes, strict=True):
            rows = slice(start, start + size)
            split_scores.append(self.metric_function(y_true[rows], predictions[:, rows]))
        return np.column_stack(split_scores)


def _make_binary_scorer(name: str, metric_function: MetricFunction, beta: float) -> Scorer:
    """Make a scorer whose decision threshold maximizes the F-beta score.

    Maximizing recall or precision itself would move the threshold to one end of its range.
    """
    f_score = partial(functions.compute_f_score, beta=beta)
    return Scorer(
        name,
        metric_function,
        task="classification",
        sklearn_name=name,
        needs_positive_class=True,
        threshold_objective=partial(functions.score_if_both_predicted, 0.5, f_score),
        is_one_sided=beta != 1,
    )


def _make_loss_scorer(
    name: str,
    metric_function: MetricFunction,
    sklearn_name: str,
    needs_probabilities: bool = False,
    mean_to_score: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> Scorer:
    """Make a scorer from nonnegative per-sample losses of probabilities or of regression values."""
    return Scorer(
        name,
        metric_function,
        task="classification" if needs_probabilities else "regression",
        sklearn_name=sklearn_name,
        bounds=(0, np.inf),
        is_decomposable=True,
        mean_to_score=mean_to_score,
        needs_probabilities=needs_probabilities,
    )


_BUILTIN_SCORERS = (
    Scorer(
        "accuracy", np.equal, task="classification", sklearn_name="accuracy", is_decomposable=True
    ),
    Scorer(
        "balanced_accuracy",
        functions.compute_balanced_accuracy,
        task="classification",
        sklearn_name="balanced_accuracy",
        threshold_objective=functions.compute_balanced_accuracy,
    ),
    Scorer(
        "macro_f1",
        functions.compute_macro_f1,
        task="classification",
        sklearn_name="f1_macro",
        threshold_objective=functions.compute_macro_f1,
    ),
    _make_loss_scorer(
        "log_loss", functions.compute_log_losses, "neg_log_loss", needs_probabilities=True
    ),
    _make_loss_scorer(
        "brier", functions.compute_brier_losses, "neg_brier_score", needs_probabilities=True
    ),
    Scorer(
        "roc_auc",
        functions.compute_roc_auc,
        task="classification",
        sklearn_name="roc_auc_ovr",
        needs_probabilities=True,
    ),
    _make_binary_scorer("f1", functions.compute_f_score, beta=1),
    _make_binary_scorer("precision", functions.compute_precision, beta=0.5),
    _make_binary_scorer("recall", functions.compute_recall, beta=2),
    Scorer(
        "average_precision",
        functions.compute_average_precision,
        task="classification",
        sklearn_name="average_precision",
        needs_probabilities=True,
        needs_positive_class=True,
    ),
    _make_loss_scorer(
        "rmse",
        functions.compute_squared_errors,
        "neg_root_mean_squared_error",
        mean_to_score=np.sqrt,
    ),
    _make_loss_scorer("mse", functions.compute_squared_errors, "neg_mean_squared_error"),
    _make_loss_scorer("mae", functions.compute_absolute_errors, "neg_mean_absolute_error"),
    Scorer("r2", functions.compute_r2, task="regression", sklearn_name="r2", bounds=(-np.inf, 1)),
)
SCORERS = {scorer.name: scorer for scorer in _BUILTIN_SCORERS}


def find_best_index(scores: np.ndarray, scorer: Scorer) -> int:
    """Return the first index whose score equals the best one within `SCORE_TOLERANCE`."""
    signed_scores = np.fmax(scorer.sign * scores, -np.inf)  # A user's scorer may return NaN.
    best_score = signed_scores.max()
    return int(np.argmax(signed_scores >= best_score - SCORE_TOLERANCE * abs(best_score)))


def get_default_scorer(dataset: Dataset) -> Scorer:
    """Return the accuracy scorer for classification, and the RMSE scorer for regression."""
    return SCORERS[resolve_score_name(dataset)]


def resolve_scorer(dataset: Dataset, scoring: Scorer | str | None) -> Scorer:
    """Return the scorer that `scoring` selects, for the positive class of `dataset`.

    Parameters
    ----------
    dataset : Dataset
        The dataset, which determines the task and the positive class.
    scoring : Scorer, str or None
        A scorer, which is returned unchanged, or an argument for `resolve_score_name`.

    Returns
    -------
    scorer : Scorer

    Raises
    ------
    ParameterError
        If the score is unknown, or does not apply to the task or the number of classes.
    """
    if isinstance(scoring, Scorer):
        return scoring
    scorer = SCORERS[resolve_score_name(dataset, scoring)]
    if not scorer.supports_class_count(dataset.n_classes):
        raise ParameterError(
            "score",
            f"must support the number of classes, got {scorer.name!r}. It is for two classes, "
            f"but there are {dataset.n_classes}. Use macro_f1, balanced_accuracy or roc_auc.",
        )
    if scorer.needs_positive_class and dataset.positive_index != 1:
        return _invert_positive_class(scorer)
    return scorer


def _invert_positive_class(scorer: Scorer) -> Scorer:
    """Return a copy of a binary scorer with class 0 as the positive class."""
    threshold_objective = scorer.threshold_objective
    if threshold_objective is not None:
        threshold_objective = partial(functions.score_with_swapped_classes, threshold_objective)
    return replace(
        scorer,
        metric_function=partial(functions.score_with_swapped_classes, scorer.metric_function),
        threshold_objective=threshold_objective,
    )


def resolve_score_name(dataset: Dataset, name: str | None = None) -> str:
    """Return the key in `SCORERS` that `name` selects.

    Parameters
    ----------
    dataset : Dataset
        The dataset, which determines the task.
    name : str, optional
        A scorer's `name` or `sklearn_name`. The default is "accuracy" for classification, and
        "rmse" for regression.

    Returns
    -------
    name : str

    Raises
    ------
    ParameterError
        If `name` is unknown, or is a score for the other task.
    """
    if name is None:
        return "accuracy" if dataset.n_classes else "rmse"
    task_scorers = {key: scorer for key, scorer in SCORERS.items() if scorer.task == dataset.task}
    if isinstance(name, str) and name in SCORERS and name not in task_scorers:
        raise ParameterError(
            "score",
            f"must match the task, got {name!r}; for {dataset.task} use {', '.join(task_scorers)}.",
        )
    sklearn_scorers = {scorer.sklearn_name: scorer for scorer in task_scorers.values()}
    return get_registered("score", name, task_scorers | sklearn_scorers).name
