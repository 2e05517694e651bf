from typing import NamedTuple

import pytest

from knnlab.data.dataset import Dataset
from knnlab.model_selection import nested_cv
from knnlab.model_selection.search import SearchResult, search_hyperparameters


class RecordedSearch(NamedTuple):
    dataset: Dataset
    result: SearchResult


@pytest.fixture
def recorded_searches(monkeypatch):
    """The searches that `estimate_generalization` runs, in order. Its last is the final model's."""
    searches = []

    def record_search(dataset, *args, **kwargs):
        result = search_hyperparameters(dataset, *args, **kwargs)
        searches.append(RecordedSearch(dataset, result))
        return result

    monkeypatch.setattr(nested_cv, "search_hyperparameters", record_search)
    return searches
