"""Tests of `knnlab.io.training_table`: column options, unlabeled rows and combined errors."""

import subprocess
import sys

import numpy as np
import pytest

NOISE = np.random.default_rng(0).normal(size=40).round(2)


def test_error_lists_all_invalid_columns(get_error_message):
    def make_column(invalid_cell):
        return [invalid_cell, invalid_cell, *NOISE[2:]]

    message = get_error_message(
        {
            "u": make_column("1O"),
            "fine": NOISE,
            "v": make_column(-999),
            "w": make_column("inf"),
            "y": make_column("2 kg"),
        }
    )
    assert message.startswith("4 columns have a problem")
    assert "fine" not in message
    for expected_text in ("'1O'", "-999", "infinite", "'2 kg'"):
        assert expected_text in message


def test_categories_option(load_dataset):
    table = {"x": [10, 2, "2.0"], "w": ["Rome", "ROME", "Rome"]}
    dataset = load_dataset(table, categories=("x", "w"))
    assert [column.categories for column in dataset.columns] == [("2", "10"), ("ROME", "Rome")]


def test_keep_and_drop_options(load_table, get_error_message):
    table = {"id": range(1, 41), "x": NOISE}
    dataset, metadata = load_table(table, keep=("ID",), drop=("x",))
    assert dataset.values[:, 0].tolist() == list(range(1, 41))
    assert metadata.dropped_columns == {"x": "left out on request"}

    assert "'id': an identifier" in get_error_message(table, drop=("x",))
    assert "both" in get_error_message(table, drop=("x",), keep=("x",))
    assert "target" in get_error_message(table, drop=("y",))


def test_group_option(load_table, get_error_message):
    dataset, metadata = load_table({"x": NOISE[:4], "who": ["q", "p", "q", "r"]}, group="who")
    assert dataset.groups.tolist() == [1, 0, 1, 2]
    assert metadata.dropped_columns == {"who": "the group column"}
    assert "Line 3" in get_error_message({"x": NOISE[:2], "who": ["q", ""]}, group="who")


def test_unlabeled_rows_are_dropped(load_table):
    dataset, metadata = load_table({"x": NOISE[:4], "y": ["a", "?", "b", ""]})
    assert dataset.values[:, 0].tolist() == [NOISE[0], NOISE[2]]
    assert metadata.line_numbers.tolist() == [2, 4]
    assert "lines 3, 5" in metadata.notes[0]


def test_unknown_column_name(get_error_message):
    text = "size,town,y\n1.5,Rome,a\n2.25,Oslo,b\n30,Rome,a\n4.5,Oslo,b\n"
    assert "Did you mean 'town'" in get_error_message(text, "towm")
    assert "--drop (data.drop in a study)" in get_error_message(text, drop=("absent",))


@pytest.mark.slow
def test_heavy_dependencies_are_imported_lazily():
    statements = [
        "import sys",
        f"sys.path[:0] = {sys.path!r}",
        "import knnlab.cli.main",
        "assert not {'pandas', 'numba'} & set(sys.modules)",
        "import knnlab.io.new_rows, knnlab.io.dataframes",
        "assert not {'scipy', 'sklearn'} & set(sys.modules)",
    ]
    subprocess.run([sys.executable, "-c", "\n".join(statements)], check=True)
