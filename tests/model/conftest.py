from dataclasses import replace

import numpy as np
import pytest

from knnlab.data.dataset import Column, Dataset
from tables import make_blobs


@pytest.fixture
def make_mixed_dataset():
    """Return a factory of datasets with missing values and a categorical column."""

    def make_dataset(n_classes):
        X, y = make_blobs(n_classes=n_classes)
        X[::7, 1] = np.nan
        X[:, 3] = np.arange(len(X)) % 4
        columns = (Column("a"), Column("b"), Column("c"), Column("d", tuple("pqrs")))
        return replace(Dataset.from_arrays(X, y, is_classification=n_classes > 0), columns=columns)

    return make_dataset
