"""Tests of the progress bar and of progress callbacks."""

import io
import sys

from knnlab.data.dataset import Dataset
from knnlab.model_selection.nested_cv import estimate_generalization
from knnlab.model_selection.parameter_grid import SearchConfig
from knnlab.utils.progress import show_progress
from tables import make_blobs


class FakeTerminal(io.StringIO):
    def isatty(self):
        return True


def test_progress_bar_writes_to_stderr_terminal_only(monkeypatch, capsys):
    terminal = FakeTerminal()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal)
    with show_progress("Working") as progress:
        progress(0.5)
        print("data")
    assert "Working" in terminal.getvalue()
    assert "50%" in terminal.getvalue()
    assert capsys.readouterr().out == "data\n"


def test_nested_cv_progress_increases_to_one():
    dataset = Dataset.from_arrays(*make_blobs(60), is_classification=True)
    fractions = []
    estimate_generalization(dataset, SearchConfig(), progress=fractions.append)
    assert fractions == sorted(fractions)
    assert 0 < fractions[0] < 0.2
    assert fractions[-1] == 1
