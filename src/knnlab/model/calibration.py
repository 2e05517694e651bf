"""Convert vote fractions to calibrated probabilities, and probabilities to classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from knnlab.utils.serialization import Array
from knnlab.utils.stored_keys import register_stored_keys

# The lower bound of a fitted `min_probability`.
MIN_PROBABILITY = 1e-6
# The optimizer's parameters are log(smoothing) and log(inverse_temperature).
INITIAL_LOG_PARAMETERS = (-4, 0)
LOG_PARAMETER_BOUNDS = ((-9, 2), (-3, 3))


@register_stored_keys
@dataclass(frozen=True)
class TemperatureCalibrator:
    """Calibrate vote fractions by additive smoothing and temperature scaling.

    Each class gets `min_probability`. The remaining probability mass is divided in proportion to
    ``(vote_fraction + smoothing) ** inverse_temperature``.

    Attributes
    ----------
    smoothing : float
        The constant that is added to every vote fraction.
    inverse_temperature : float
        The exponent of the smoothed vote fractions.
    min_probability : float
        The lower bound of every calibrated probability.
    decision_weights : ndarray of shape (n_classes,) or None
        If set, the predicted class maximizes ``probability * decision_weights``.
    """

    smoothing: float
    inverse_temperature: float
    min_probability: float
    decision_weights: Array | None = None

    @classmethod
    def fit(cls, vote_fractions: np.ndarray, y_true: np.ndarray) -> Self:
        """Fit `smoothing` and `inverse_temperature` by minimizing the log loss.

        Parameters
        ----------
        vote_fractions : ndarray of shape (n_samples, n_classes)
            Out-of-fold vote fractions.
        y_true : ndarray of shape (n_samples,)
            Class indices.

        Returns
        -------
        TemperatureCalibrator
            A calibrator without `decision_weights`.
        """
        from scipy.optimize import minimize  # Slow to import.

        n_samples, n_classes = vote_fractions.shape
        # Equivalent to one additional sample that is equally likely to have any class.
        min_probability = max(1 / (n_classes * (n_samples + 1)), MIN_PROBABILITY)
        remaining_mass = 1 - n_classes * min_probability
        fractions_by_class = np.ascontiguousarray(vote_fractions.T)
        true_class_index = (y_true, np.arange(n_samples))

        def compute_loss_and_gradient(log_parameters: np.ndarray) -> tuple[float, np.ndarray]:
            smoothing, inverse_temperature = np.exp(log_parameters)
            logits = inverse_temperature * np.log(fractions_by_class + smoothing)
            softmax = np.exp(logits - logits.max(axis=0))
            softmax /= softmax.sum(axis=0)
            likelihoods = min_probability + remaining_mass * softmax[true_class_index]

            # With respect to log(smoothing) and to log(inverse_temperature).
            logit_derivatives = (
                inverse_temperature * smoothing / (fractions_by_class + smoothing),
                logits,
            )
            gradient = [
                (1 - min_probability / likelihoods)
                @ ((softmax * derivative).sum(axis=0) - derivative[true_class_index])
                for derivative in logit_derivatives
            ]
            return -np.log(likelihoods).mean(), np.array(gradient) / n_samples

        solution = minimize(
            compute_loss_and_gradient,
            INITIAL_LOG_PARAMETERS,
            jac=True,
            method="L-BFGS-B",
            bounds=LOG_PARAMETER_BOUNDS,
        )
        return cls(
            smoothing=float(np.exp(solution.x[0])),
            inverse_temperature=float(np.exp(solution.x[1])),
            min_probability=min_probability,
        )

    def calibrate(self, vote_fractions: np.ndarray) -> np.ndarray:
        """Convert vote fractions to probabilities, preserving the argmax of each row.

        Parameters
        ----------
        vote_fractions : ndarray of shape (n_samples, n_classes)
            Each class's fraction of the weighted vote.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Calibrated probabilities.
        """
        n_samples, n_classes = vote_fractions.shape
        remaining_mass = 1 - n_classes * self.min_probability
        probabilities = vote_fractions + self.smoothing
        probabilities **= self.inverse_temperature
        probabilities *= remaining_mass / probabilities.sum(axis=1, keepdims=True)
        probabilities += self.min_probability
        # The winner of a tied vote leads by one ulp, which the rounding above can remove.
        winners = vote_fractions.argmax(axis=1)
        probabilities[np.arange(n_samples), winners] = np.nextafter(probabilities.max(axis=1), 1)
        return probabilities

    def get_threshold(self, positive_index: int) -> float:
        """Return the decision threshold of a binary classifier.

        Parameters
        ----------
        positive_index : {0, 1}
            The index of the positive class.

        Returns
        -------
        float
            The positive class is predicted where its probability exceeds this value.
        """
        if self.decision_weights is None:
            return 0.5
        return float(self.decision_weights[1 - positive_index])


def select_classes(
    probabilities: np.ndarray, calibrator: TemperatureCalibrator | None
) -> np.ndarray:
    """Select the class with the largest probability, after applying any decision weights.

    Parameters
    ----------
    probabilities : ndarray of shape (n_samples, n_classes)
        Class probabilities.
    calibrator : TemperatureCalibrator or None
        Provides the optional `decision_weights`.

    Returns
    -------
    ndarray of shape (n_samples,)
        Class indices.
    """
    if calibrator is None or calibrator.decision_weights is None:
        return probabilities.argmax(axis=1)
    return (probabilities * calibrator.decision_weights).argmax(axis=1)
