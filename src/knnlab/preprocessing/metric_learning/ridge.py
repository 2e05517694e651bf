"""Ridge regression, with the penalty selected by cross-validation."""

from typing import NamedTuple

import numpy as np

ALPHAS = 10 ** np.arange(-2, 5, 0.5)


class RidgeResult(NamedTuple):
    """A ridge regression at the selected penalty.

    Attributes
    ----------
    coefficients : ndarray of shape (n_features, n_targets)
    intercept : ndarray of shape (n_targets,)
    out_of_fold_predictions : ndarray of shape (n_samples, n_targets)
        Each row's prediction from a fit without that row, or without its fold.
    """

    coefficients: np.ndarray
    intercept: np.ndarray
    out_of_fold_predictions: np.ndarray


class RidgeCVSolver:
    """Cross-validate ridge regression, reusing decompositions of `X` for all targets and alphas.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
        The design matrix.
    fold_ids : ndarray of shape (n_samples,) or None
        The fold of each row, with at least two folds. None selects leave-one-out, which is
        computed in closed form from the leverages.
    """

    def __init__(self, X: np.ndarray, fold_ids: np.ndarray | None) -> None:
        self._path = _RidgePath(X)
        self._folds: list[_Fold] = []
        self._leverages: np.ndarray | None = None
        if fold_ids is None:
            X_projected = self._path.X_centered @ self._path.axes
            self._leverages = X_projected**2 @ self._path.inverse_eigenvalues + 1 / len(X)
            self._folds.append(_Fold(np.ones(len(X), dtype=bool), self._path, X_projected))
            return
        for fold_id in np.unique(fold_ids):
            test_mask = fold_ids == fold_id
            path = _RidgePath(X[~test_mask])
            X_projected = (X[test_mask] - path.feature_means) @ path.axes
            self._folds.append(_Fold(test_mask, path, X_projected))

    def fit(self, Y: np.ndarray) -> RidgeResult:
        """Fit with the penalty in `ALPHAS` that minimizes the out-of-fold squared error.

        Parameters
        ----------
        Y : ndarray of shape (n_samples, n_targets)
            The targets, which share one penalty.

        Returns
        -------
        result : RidgeResult
        """
        residuals = self._compute_out_of_fold_residuals(Y)
        best_index = np.einsum("iat,iat->a", residuals, residuals).argmin()
        coefficients = self._path.axes @ self._path.compute_coefficients(Y)[:, best_index]
        intercept = Y.mean(axis=0) - self._path.feature_means @ coefficients
        return RidgeResult(coefficients, intercept, Y - residuals[:, best_index])

    def _compute_out_of_fold_residuals(self, Y: np.ndarray) -> np.ndarray:
        """Return an array of shape (n_samples, n_alphas, n_targets)."""
        residuals = np.empty((len(Y), len(ALPHAS), Y.shape[1]))
        for test_mask, path, X_projected in self._folds:
            Y_train = Y if path is self._path else Y[~test_mask]
            coefficients = path.compute_coefficients(Y_train)
            fold_residuals = X_projected @ -coefficients.reshape(len(coefficients), -1)
            fold_residuals = fold_residuals.reshape(-1, *residuals.shape[1:])
            fold_residuals += Y[test_mask, None] - Y_train.mean(axis=0)
            residuals[test_mask] = fold_residuals
        if self._leverages is not None:
            # A leave-one-out residual is the training residual divided by 1 - leverage.
            residuals /= np.maximum(1 - self._leverages, 1e-12)[:, :, None]
        return residuals


class _RidgePath:
    """The principal axes of `X`, along which each alpha only rescales the coefficients."""

    def __init__(self, X: np.ndarray) -> None:
        self.feature_means = X.mean(axis=0)
        self.X_centered = X - self.feature_means
        if len(X) >= X.shape[1]:
            eigenvalues, self.axes = np.linalg.eigh(self.X_centered.T @ self.X_centered)
        else:  # The Gram matrix is the smaller one.
            eigenvalues, left_vectors = np.linalg.eigh(self.X_centered @ self.X_centered.T)
            self.axes = self.X_centered.T @ (left_vectors / np.sqrt(np.maximum(eigenvalues, 1e-9)))
        # The shape is (n_axes, n_alphas).
        self.inverse_eigenvalues = 1 / (eigenvalues[:, None] + ALPHAS)

    def compute_coefficients(self, Y: np.ndarray) -> np.ndarray:
        """Return the coefficients along the axes, of shape (n_axes, n_alphas, n_targets)."""
        cross_products = self.axes.T @ (self.X_centered.T @ Y)
        return self.inverse_eigenvalues[:, :, None] * cross_products[:, None]


class _Fold(NamedTuple):
    """The test rows of a fold, the path of its training rows, and the test rows on its axes."""

    test_mask: np.ndarray
    path: _RidgePath
    X_projected: np.ndarray
