"""Result types of the stage `tune_dataset2`."""

from dataclasses import dataclass
from typing import Literal

from knnlab.metrics.results import ConfidenceBand, Interval, ScoreDifference
from knnlab.model.hyperparameters import Hyperparameters
from knnlab.model_selection.results import SearchSummary
from knnlab.utils.serialization import Array

type TuningVerdict = Literal["helped", "harmed", "unclear"]


@dataclass(frozen=True)
class CurseOfDimensionality:
    """The simulated effect of adding noise features to the informative ones.

    Attributes
    ----------
    dataset_count : int
        The number of simulated datasets.
    train_size : int
        The number of training rows in each dataset.
    k : int
        The number of neighbors.
    informative_feature_count : int
        The number of features that depend on the class.
    noise_feature_counts : tuple of int
        The numbers of noise features added.
    error_rate : ConfidenceBand
        The test error rate for each number of noise features.
    distance_ratio : ConfidenceBand
        The distance to the nearest training row over that to the farthest, likewise.
    bayes_error_rate : float
        The error rate of the optimal classifier.
    is_error_increasing : bool
        Whether the last interval of `error_rate` lies entirely above the first.
    """

    dataset_count: int
    train_size: int
    k: int
    informative_feature_count: int
    noise_feature_counts: tuple[int, ...]
    error_rate: ConfidenceBand
    distance_ratio: ConfidenceBand
    bayes_error_rate: float
    is_error_increasing: bool


@dataclass(frozen=True)
class SelectionLeakage:
    """The cross-validated accuracy on pure noise, with and without leaky feature selection.

    Attributes
    ----------
    row_count, feature_count : int
        The shape of each simulated dataset.
    selected_feature_count : int
        The number of features selected.
    folds : int
        The number of folds.
    k : int
        The number of neighbors.
    leaky_accuracies : ndarray of shape (n_datasets,)
        The accuracies when the features are selected once, on all rows.
    in_fold_accuracies : ndarray of shape (n_datasets,)
        The accuracies when the features are selected on each fold's training rows.
    leaky_mean, in_fold_mean : Interval
        The means of those accuracies, with confidence intervals.
    is_leaky_inflated : bool
        Whether the interval of `leaky_mean` lies above the true accuracy of 0.5.
    is_in_fold_at_chance : bool
        Whether the interval of `in_fold_mean` contains 0.5.
    """

    row_count: int
    feature_count: int
    selected_feature_count: int
    folds: int
    k: int
    leaky_accuracies: Array
    in_fold_accuracies: Array
    leaky_mean: Interval
    in_fold_mean: Interval
    is_leaky_inflated: bool
    is_in_fold_at_chance: bool


@dataclass(frozen=True)
class SchemeSelection:
    """The hyperparameters that one cross-validation scheme selected.

    Attributes
    ----------
    scheme : str
        The scheme's name.
    split_count : int
        The number of splits in the scheme.
    hyperparameters : Hyperparameters
        The selected candidate.
    score : float
        The candidate's mean score on those splits.
    """

    scheme: str
    split_count: int
    hyperparameters: Hyperparameters
    score: float


@dataclass(frozen=True)
class SchemeAgreement:
    """The agreement between the selections of several cross-validation schemes.

    Attributes
    ----------
    selections : list of SchemeSelection
        The selection of each scheme.
    unanimous_params : list of str
        The hyperparameters for which all schemes selected the same value.
    differing_params : list of str
        The remaining hyperparameters.
    """

    selections: list[SchemeSelection]
    unanimous_params: list[str]
    differing_params: list[str]


@dataclass(frozen=True)
class AblationStep:
    """One step of a cumulative ablation, which adds one hyperparameter to the search.

    Attributes
    ----------
    name : str
        The name of the added hyperparameter, or "untuned" for the first step.
    hyperparameters : Hyperparameters
        The best candidate that varies only the hyperparameters added so far.
    score : Interval
        The candidate's cross-validated score.
    gain : ScoreDifference or None
        The difference from the previous step, or None for the first step.
    """

    name: str
    hyperparameters: Hyperparameters
    score: Interval
    gain: ScoreDifference | None


@dataclass(frozen=True)
class FinalEvaluation:
    """The accuracies of the tuned and the untuned model on the test set.

    Attributes
    ----------
    row_count : int
        The number of test rows.
    tuned_correct_count, untuned_correct_count : int
        The numbers of correct predictions.
    tuned, untuned : Interval
        The accuracies, with Agresti-Coull intervals.
    verdict : {"helped", "harmed", "unclear"}
        The effect of tuning, which is "unclear" if the two intervals overlap.
    """

    row_count: int
    tuned_correct_count: int
    untuned_correct_count: int
    tuned: Interval
    untuned: Interval
    verdict: TuningVerdict


@dataclass(frozen=True)
class HighVarianceEffect:
    """The effect of dropping the two features with the highest variance.

    The scores are those of the selected hyperparameters without scaling.

    Attributes
    ----------
    sds : ndarray of shape (n_features,)
        The features' standard deviations, in descending order.
    median_sd : float
        The median of `sds`.
    variance_fraction : float
        The two features' fraction of the total variance.
    are_sds_outliers : bool
        Whether both standard deviations far exceed all others, as only those of the generator's
        redundant features can.
    ks : list of int
        The searched values of k.
    full_scores, reduced_scores : ndarray of shape (n_ks,)
        The mean scores with all features, and without the two.
    difference : ScoreDifference
        The reduced minus the full score, at the selected k.
    """

    sds: Array
    median_sd: float
    variance_fraction: float
    are_sds_outliers: bool
    ks: list[int]
    full_scores: Array
    reduced_scores: Array
    difference: ScoreDifference

    @property
    def dominates_distances(self) -> bool:
        """Whether the two features are outliers, and dropping them helps significantly."""
        return self.are_sds_outliers and self.difference.verdict == "better"


@dataclass(frozen=True)
class Dataset2Tuning:
    """The result of tuning on the training set of dataset 2 and testing once.

    Attributes
    ----------
    train_size, feature_count : int
        The shape of the training set.
    selection_scheme : str
        The name of the cross-validation scheme that selects the final hyperparameters.
    search : SearchSummary
        The search under that scheme.
    agreement : SchemeAgreement
        The selections of all schemes.
    ablation : list of AblationStep
        The steps from the untuned to the tuned model.
    high_variance_effect : HighVarianceEffect
        The effect of the two features with the highest variance.
    test : FinalEvaluation
        The accuracies on the test set.
    """

    train_size: int
    feature_count: int
    selection_scheme: str
    search: SearchSummary
    agreement: SchemeAgreement
    ablation: list[AblationStep]
    high_variance_effect: HighVarianceEffect
    test: FinalEvaluation

    @property
    def largest_gain_param(self) -> str | None:
        """The hyperparameter with the largest significant gain, or None if no gain is."""
        significant_gains = {
            step.name: abs(step.gain.value)
            for step in self.ablation
            if step.gain is not None and step.gain.verdict == "better"
        }
        return max(significant_gains, key=significant_gains.__getitem__, default=None)


@dataclass(frozen=True)
class TuneDataset2Result:
    """The result of the stage `tune_dataset2`.

    Attributes
    ----------
    curse : CurseOfDimensionality
        The simulation of noise features.
    leakage : SelectionLeakage
        The simulation of feature selection outside the folds.
    tuning : Dataset2Tuning
        The search and the final test on dataset 2.
    """

    curse: CurseOfDimensionality
    leakage: SelectionLeakage
    tuning: Dataset2Tuning
