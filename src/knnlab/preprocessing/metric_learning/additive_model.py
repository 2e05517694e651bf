"""An additive spline model, fitted by adaptive ridge regression.

The model has a linear spline for each scaled feature and, in regression, a few pairwise
interactions. The learned metric appends its linear predictor to the features. In regression, k-NN
then averages the neighbors' residuals from a multiple of its prediction.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from knnlab.preprocessing.kernels import multiply_rowwise
from knnlab.preprocessing.metric_learning.ridge import RidgeCVSolver, RidgeResult
from knnlab.preprocessing.scalers import replace_zero_scale
from knnlab.utils.serialization import Array
from knnlab.utils.stored_keys import register_stored_keys

MAX_KNOTS_PER_FEATURE = 7
# Knots are added only up to this many basis functions, because the fit time is cubic in them.
MAX_BASIS_SIZE = 600
MAX_INTERACTIONS = 20
INTERACTION_PENALTY_SCALE = 0.7
MAX_OUTPUTS = 30
BLOCK_CELLS = 500_000


@register_stored_keys
@dataclass(frozen=True)
class SplineBasis:
    """A basis of centered linear terms, hat functions (degree-1 B-splines) and interactions.

    Attributes
    ----------
    feature_means : ndarray of shape (n_features,)
        The training mean of each feature.
    knot_features : ndarray of shape (n_knots,)
        The index of the feature of each hat function.
    knots : ndarray of shape (n_knots,)
        The value at which each hat function is 1.
    knot_spacings : ndarray of shape (n_knots,)
        The distance from its knot at which each hat function reaches 0.
    interaction_pairs : ndarray of shape (2, n_interactions)
        The indices of the two features in each product.
    """

    feature_means: Array
    knot_features: Array
    knots: Array
    knot_spacings: Array
    interaction_pairs: Array

    @classmethod
    def fit(cls, X: np.ndarray, unique_counts: list[int]) -> Self:
        """Place equally spaced knots over the range of each feature with more than two values.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_features)
            The output of `MonotoneScaler.transform`.
        unique_counts : list of int
            The number of distinct values in each leading, numeric feature. Counts above
            `MAX_KNOTS_PER_FEATURE` need not be exact.

        Returns
        -------
        basis : SplineBasis
            A basis without interactions.
        """
        spline_features = np.flatnonzero(np.array(unique_counts) > 2)
        available_knots = (MAX_BASIS_SIZE - X.shape[1]) // max(1, len(spline_features))
        max_knots = min(MAX_KNOTS_PER_FEATURE, available_knots)
        if max_knots <= 2:  # A spline with two knots adds nothing to the linear term.
            max_knots = 0
        knot_counts = np.minimum(max_knots, unique_counts)[spline_features].astype(int)
        knot_features = np.repeat(spline_features, knot_counts)
        knot_spacings = np.ptp(X, axis=0)[knot_features] / np.repeat(knot_counts - 1, knot_counts)
        knot_ranks = np.arange(len(knot_features)) - knot_features.searchsorted(knot_features)
        knots = X.min(axis=0)[knot_features] + knot_ranks * knot_spacings
        return cls(X.mean(axis=0), knot_features, knots, knot_spacings, np.zeros((2, 0), dtype=int))

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Evaluate the basis functions.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_features)

        Returns
        -------
        design : ndarray of shape (n_samples, n_features + n_knots + n_interactions)
        """
        X_centered = X - self.feature_means
        hats = np.maximum(0, 1 - np.abs(X[:, self.knot_features] - self.knots) / self.knot_spacings)
        first_features, second_features = self.interaction_pairs
        interactions = X_centered[:, first_features] * X_centered[:, second_features]
        return np.hstack([X_centered, hats, interactions])


@register_stored_keys
@dataclass(frozen=True)
class AdditiveRidgeModel:
    """A fitted additive spline model.

    Regression and binary classification have one output. Multiclass classification has one for each
    class, up to `MAX_OUTPUTS`.

    Attributes
    ----------
    basis : SplineBasis
        The basis functions.
    coefficients : ndarray of shape (n_basis_functions, n_outputs)
    intercept : ndarray of shape (n_outputs,)
    component_stds : ndarray of shape (n_columns,)
        The standard deviation of each input column's additive component.
    log_range : tuple of (float, float) or None
        The training range of ``log(y)`` if the model predicts that, and otherwise None.
    retransformation_factor : float
        The ratio correction that `to_target_scale` applies after exponentiating.
    """

    basis: SplineBasis
    coefficients: Array
    intercept: Array
    component_stds: Array
    log_range: tuple[float, float] | None = None
    retransformation_factor: float = 1

    def compute_linear_predictor(self, X: np.ndarray) -> np.ndarray:
        """Evaluate the model, without inverting a log transform of the target.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_features)
            The output of `MonotoneScaler.transform`.

        Returns
        -------
        linear_predictor : ndarray of shape (n_samples, n_outputs)
        """
        blocks = np.array_split(X, 1 + len(X) * len(self.coefficients) // BLOCK_CELLS)
        return self.intercept + np.vstack(
            [multiply_rowwise(self.basis.transform(block), self.coefficients) for block in blocks]
        )

    def to_target_scale(self, linear_predictor: np.ndarray) -> np.ndarray:
        """Convert a regression's linear predictor to predictions of the target, elementwise."""
        if self.log_range is None:
            return linear_predictor
        return self.retransformation_factor * np.exp(linear_predictor.clip(*self.log_range))


def fit_additive_model(
    basis: SplineBasis,
    X: np.ndarray,
    column_indices: np.ndarray,
    y: np.ndarray,
    is_classification: bool,
    fold_ids: np.ndarray | None,
) -> tuple[AdditiveRidgeModel, np.ndarray]:
    """Fit an additive spline model by adaptive ridge regression.

    A pilot fit estimates each column's component. The final fit penalizes the columns with large
    components less and, in regression, adds the interactions that explain the pilot's residuals.

    Parameters
    ----------
    basis : SplineBasis
        The basis functions, without interactions.
    X : ndarray of shape (n_samples, n_features)
        The output of `MonotoneScaler.transform`.
    column_indices : ndarray of shape (n_features,)
        The index of the input column of each feature.
    y : ndarray of shape (n_samples,)
        Class indices or regression targets.
    is_classification : bool
        Whether `y` holds class indices.
    fold_ids : ndarray of shape (n_samples,) or None
        The fold of each row. None selects leave-one-out.

    Returns
    -------
    model : AdditiveRidgeModel
    out_of_fold_predictor : ndarray of shape (n_samples, n_outputs)
        Each row's linear predictor from a fit without that row, or without its fold.
    """
    design = basis.transform(X)
    # The input column of each main-effect basis function: the linear terms and the hat functions.
    basis_columns = np.append(column_indices, column_indices[basis.knot_features])
    Y = _encode_classes(design, y) if is_classification else y[:, None]
    Y, pilot, log_range = _fit_pilot(
        RidgeCVSolver(design, fold_ids), Y, allow_log_target=not is_classification
    )

    # Multiplying a basis function by s divides its ridge penalty by s ** 2.
    pilot_stds = _compute_main_effect_stds(design, pilot.coefficients, basis_columns)
    penalty_scales = np.sqrt(normalize_by_mean(pilot_stds) + 1e-3)[basis_columns]
    if not is_classification:
        residuals = (Y - pilot.out_of_fold_predictions)[:, 0]
        pairs = _select_interactions(X - basis.feature_means, residuals)
        basis = replace(basis, interaction_pairs=pairs)
        interaction_scales = np.full(pairs.shape[1], INTERACTION_PENALTY_SCALE)
        penalty_scales = np.append(penalty_scales, interaction_scales)
        design = basis.transform(X)
    result = RidgeCVSolver(design * penalty_scales, fold_ids).fit(Y)
    coefficients = result.coefficients * penalty_scales[:, None]

    component_stds = _compute_component_stds(
        design, coefficients, basis_columns, column_indices[basis.interaction_pairs]
    )
    model = AdditiveRidgeModel(basis, coefficients, result.intercept, component_stds, log_range)
    if log_range is not None:
        y_pred = model.to_target_scale(result.out_of_fold_predictions[:, 0])
        model = replace(model, retransformation_factor=_compute_retransformation_factor(y, y_pred))
    return model, result.out_of_fold_predictions


def normalize_by_mean(values: np.ndarray) -> np.ndarray:
    """Divide nonnegative values by their mean. Return ones if all of them are zero."""
    return values / values.mean() if values.any() else np.ones(len(values))


def _fit_pilot(
    solver: RidgeCVSolver, Y: np.ndarray, allow_log_target: bool
) -> tuple[np.ndarray, RidgeResult, tuple[float, float] | None]:
    """Fit `Y`, or ``log(Y)`` if that gives out-of-fold residuals of smaller variance.

    Return the selected targets, their fit, and the range of ``log(Y)`` if it was selected.
    """
    result = solver.fit(Y)
    if allow_log_target and Y.min() > 0:
        Y_log = np.log(Y)
        log_range = (float(Y_log.min()), float(Y_log.max()))
        log_result = solver.fit(Y_log)
        Y_pred = np.exp(log_result.out_of_fold_predictions.clip(*log_range))
        log_model_residuals = Y - _compute_retransformation_factor(Y, Y_pred) * Y_pred
        if np.var(log_model_residuals) < np.var(Y - result.out_of_fold_predictions):
            return Y_log, log_result, log_range
    return Y, result, None


def _encode_classes(design: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Encode class indices as regression targets of shape (n_samples, n_outputs).

    The targets are one-hot indicators, of which two classes need only one. More than `MAX_OUTPUTS`
    are projected onto the leading singular vectors of the class sums of the centered `design`.
    """
    _, class_indices = np.unique(y, return_inverse=True)
    n_classes = class_indices.max() + 1
    class_codes = np.eye(n_classes)
    if n_classes <= 2:
        class_codes = class_codes[:, :1]
    elif n_classes > MAX_OUTPUTS:
        class_sums = np.zeros((n_classes, design.shape[1]))
        np.add.at(class_sums, class_indices, design - design.mean(axis=0))
        class_codes = np.linalg.svd(class_sums, full_matrices=False).U[:, :MAX_OUTPUTS]
    return class_codes[class_indices]


def _compute_retransformation_factor(y_true: np.ndarray, y_pred: np.ndarray) -> float:
    """Return the ratio that corrects exponentiated predictions, which are geometric means."""
    return float(y_true.mean() / y_pred.mean())


def _compute_main_effect_stds(
    design: np.ndarray, coefficients: np.ndarray, basis_columns: np.ndarray
) -> np.ndarray:
    """Return the standard deviation of each column's main effect. Outputs add their variances."""
    order = np.argsort(basis_columns, kind="stable")
    indices_by_column = np.split(order, np.cumsum(np.bincount(basis_columns))[:-1])
    centered_design = design - design.mean(axis=0)
    variances = []
    for basis_indices in indices_by_column:
        component = centered_design[:, basis_indices] @ coefficients[basis_indices]
        variances.append(np.vdot(component, component) / len(design))
    return np.sqrt(variances)


def _compute_component_stds(
    design: np.ndarray,
    coefficients: np.ndarray,
    basis_columns: np.ndarray,
    interaction_columns: np.ndarray,
) -> np.ndarray:
    """Return the standard deviation of each column's component, including its interactions.

    `interaction_columns` has the shape (2, n_interactions). Each of an interaction's two columns
    receives half of its variance.
    """
    main_effects = slice(len(basis_columns))
    interactions = slice(len(basis_columns), None)
    main_effect_stds = _compute_main_effect_stds(
        design[:, main_effects], coefficients[main_effects], basis_columns
    )
    variances = main_effect_stds**2
    interaction_variances = (design[:, interactions] * coefficients[interactions, 0]).var(axis=0)
    for column_indices in interaction_columns:
        np.add.at(variances, column_indices, interaction_variances / 2)
    return np.sqrt(variances)


def _select_interactions(X_centered: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Return the feature pairs whose products explain `residuals`, of shape (2, n_interactions).

    A pair qualifies if its chi-squared statistic exceeds ``2 log(n_pairs)``, which is about the
    maximum of `n_pairs` such statistics under the null hypothesis.
    """
    residuals = residuals / replace_zero_scale(residuals.std())
    X_squared = X_centered**2
    cross_products = (X_centered.T * residuals) @ X_centered
    variances = (X_squared.T * residuals**2) @ X_squared
    first_features, second_features = np.triu_indices(X_centered.shape[1], 1)
    chi_squared = (cross_products**2 / (variances + 1))[first_features, second_features]
    significant_pairs = np.flatnonzero(chi_squared > 2 * np.log(max(len(chi_squared), 2)))
    order = np.argsort(-chi_squared[significant_pairs], kind="stable")
    selected_pairs = significant_pairs[order[:MAX_INTERACTIONS]]
    return np.array([first_features[selected_pairs], second_features[selected_pairs]])
