"""Hechenbichler and Schliep (2004), Table 2: Glass test error on random 2:1 splits."""

import numpy as np
from sklearn.model_selection import ShuffleSplit

from knnlab import KNeighborsClassifierCV
from tables import load_glass_arrays

# The axes are the metric, k = 1, 3, 5, 7, and the rectangular, triangular and biweight kernel.
PUBLISHED_ERROR_RATES = [
    [[0.276] * 3, [0.305, 0.276, 0.279], [0.330, 0.274, 0.269], [0.345, 0.277, 0.271]],
    [[0.304] * 3, [0.330, 0.308, 0.307], [0.356, 0.305, 0.302], [0.355, 0.307, 0.300]],
]
PUBLISHED_SPLIT_COUNT = 50
SPLIT_COUNT = 200


def test_glass_error_rates_match_published_within_sampling_error():
    classifier = KNeighborsClassifierCV(
        [1, 3, 5, 7],
        weights=["uniform", "triangular", "biweight"],
        metric=["manhattan", "euclidean"],
        scaling="standard",
        cv=ShuffleSplit(SPLIT_COUNT, test_size=1 / 3, random_state=42),
    ).fit(*load_glass_arrays())

    error_rates = 1 - classifier.cv_results_["mean_test_score"]
    differences = error_rates - np.ravel(PUBLISHED_ERROR_RATES)
    split_stds = classifier.cv_results_["std_test_score"]
    standard_errors = split_stds * np.sqrt(1 / PUBLISHED_SPLIT_COUNT + 1 / SPLIT_COUNT)
    assert (np.abs(differences) < 2.5 * standard_errors).all()
