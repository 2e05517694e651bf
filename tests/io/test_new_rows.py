"""Tests of `knnlab.io.new_rows`: reading rows to predict with the training file's dialect."""

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from knnlab.data.dataset import Column, Dataset
from knnlab.data.metadata import FileDialect
from knnlab.io.new_rows import read_new_rows
from knnlab.utils.errors import InputError

SIZE_COLUMN = Column("size")
TOWN_COLUMN = Column("town", ("Old town", "Rome"))
CODE_COLUMN = Column("code", ("1", "007", "7"))


@pytest.fixture
def load_new_rows(write_file):
    """Return a function that reads `text` as `NewRows` for a model with the features `columns`."""

    def load_new_rows(text, *columns, **user_options):
        training_set = Dataset(np.zeros((1, len(columns))), columns, np.zeros(1), None)
        return read_new_rows(write_file(text), training_set, FileDialect(), user_options)

    return load_new_rows


@pytest.fixture
def load_new_values(load_table, write_file):
    """Return a function that reads a training file, and then a new file's values as nested lists.

    `training_options` apply to the training file, and `new_options` to the new file.
    """

    def load_new_values(
        training_content, new_content, target="y", new_options=None, **training_options
    ):
        if new_options is None:
            new_options = {}
        training_set, metadata = load_table(training_content, target, **training_options)
        path = write_file(new_content, "new.csv")
        return read_new_rows(path, training_set, metadata.dialect, new_options).values.tolist()

    return load_new_values


def test_columns_are_matched_by_name(load_new_rows):
    text = "extra;Town;size\n x ;ROME;1,5\n\ny;Paris;?\nz;;2\n"
    new_rows = load_new_rows(text, SIZE_COLUMN, TOWN_COLUMN)
    assert_array_equal(new_rows.values, [[1.5, 1], [nan, -1], [2, nan]])
    assert new_rows.text_frame.iloc[0].to_dict() == {"extra": "x", "Town": "ROME", "size": "1,5"}
    assert new_rows.line_numbers.tolist() == [2, 4, 5]
    assert "does not know (line 4)" in new_rows.notes[0]


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        ("size,town\n1.5,Rome", (SIZE_COLUMN, TOWN_COLUMN), [[1.5, 1]]),
        ("size,town\n,Rome", (SIZE_COLUMN, TOWN_COLUMN), [[nan, 1]]),
        ("size\n1,5\n2,5\n", (SIZE_COLUMN,), [[1.5], [2.5]]),
        ("New rows\nsize\n15\n", (SIZE_COLUMN,), [[15]]),
        ("town\nOld town\n", (TOWN_COLUMN,), [[0]]),
        ("code\n007\n7\n1.0\n07\n", (CODE_COLUMN,), [[1], [2], [0], [-1]]),
        ("2020,2019\n5,6\n", (Column("2019"), Column("2020")), [[6, 5]]),
    ],
)
def test_single_row_or_single_column(load_new_rows, text, columns, expected):
    assert_array_equal(load_new_rows(text, *columns).values, expected)


def test_missing_header(load_new_rows):
    assert load_new_rows("1.5,2\n", Column("2"), header="none").values.tolist() == [[2]]
    with pytest.raises(InputError, match="no header"):
        load_new_rows("3,1,2\n1,1,2\n", Column("1"), Column("2"), Column("3"))


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("size,other\n1,2\n", "no column 'town'"),
        ("size,town\nbig,Rome\n", "Line 2, column 'size': 'big'"),
    ],
)
def test_error_names_invalid_column(load_new_rows, text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        load_new_rows(text, SIZE_COLUMN, TOWN_COLUMN)


def test_decimal_option_is_inherited_unless_overridden(load_new_values):
    training_csv = "price;y\n1.234;a\n2.500;b\n800;a\n"
    assert load_new_values(training_csv, "price,note\n1.234,x\n", decimal=",") == [[1234]]

    values = load_new_values(
        training_csv, "price\n1.234\n", new_options={"decimal": "."}, decimal=","
    )
    assert values == [[1.234]]

    with pytest.raises(InputError, match="'1.5' is not a number when --decimal"):
        load_new_values(training_csv, "price\n1.5\n", decimal=",")


def test_detected_decimal_mark_resolves_ambiguous_numbers(load_new_values):
    training_csv = "x;y\n1,234;a\n0,5;b\n"
    assert load_new_values(training_csv, "x;note\n1,234;z\n") == [[1.234]]
    assert load_new_values(training_csv, "x,note\n1.234,z\n0.5,z\n") == [[1.234], [0.5]]
    with pytest.raises(InputError, match="--decimal"):
        load_new_values(training_csv, "x,note\n1.234,z\n")


def test_numeric_categories_use_decimal_option(load_new_values):
    training_csv = "x;y\n1,234;a\n1.234;b\n"
    values = load_new_values(training_csv, "x\n1.234\n1,234\n", decimal=",", categories=("x",))
    assert values == [[1], [0]]


@pytest.mark.parametrize(
    ("encoding", "options"), [("cp866", {"encoding": "cp866"}), ("cp1251", {})]
)
@pytest.mark.parametrize("is_utf8", [False, True])
def test_encoding_is_inherited_unless_utf8(load_new_values, encoding, options, is_utf8):
    training_csv = "town,y\n" + "Северный район,a\nУфа,b\nСтарый город,a\n" * 5
    new_content = "town,n\nУфа,1\n".encode("utf-8" if is_utf8 else encoding)
    assert load_new_values(training_csv.encode(encoding), new_content, **options) == [[2]]


@pytest.mark.parametrize("new_csv", ["z:x\n5:1.5\n", "z,x\n5,1.5\n"])
def test_delimiter_is_inherited_or_detected(load_new_values, new_csv):
    assert load_new_values("x:y\n1.5:a\n2.5:b\n", new_csv, delimiter=":") == [[1.5]]


def test_cell_options_are_inherited_but_line_options_are_not(load_new_values):
    values = load_new_values(
        "title\nx,brand,y\ncm,-,-\n1.5,Total,a\n-99,Shell,b\n2.5,Shell,b\n",
        "x,brand\n-99,Total\n7,Shell\n-1,Shell\n",
        new_options={"missing": ("-1",)},
        missing="-99",
        categories="brand",
        skip_lines=3,
        header=2,
    )
    assert_array_equal(values, [[nan, 1], [7, 0], [nan, 0]])


@pytest.mark.parametrize("new_csv", ["a,1.5,7.5\n", "1.5,7.5\n"])
def test_target_is_optional_without_header(load_new_values, new_csv):
    assert load_new_values("a,1.5,2.5\nb,0.5,3.5\n", new_csv, "1", header="none") == [[1.5, 7.5]]


def test_sheet_is_inherited(load_table, write_workbook):
    path = write_workbook(old=[["x", "y"], [9.5, "a"]], new=[["x", "y"], [1.5, "a"], [2.5, "b"]])
    training_set, metadata = load_table(path, sheet="new")
    new_rows = read_new_rows(path, training_set, metadata.dialect, {})
    assert new_rows.values.tolist() == [[1.5], [2.5]]


def test_per_column_na_values_are_inherited(load_new_values):
    training_csv = "u,v,y\n0,0,a\n1.5,1,b\n2.5,2,a\n"
    values = load_new_values(training_csv, "u,v\n0,0\n", missing=("u=0", "y=?"))
    assert_array_equal(values, [[nan, 0]])


def test_percentage_column_requires_percent_sign(load_new_values):
    training_csv = "u,y\n10%,a\n25%,b\n"
    assert load_new_values(training_csv, "u\n50%\n") == [[0.5]]
    with pytest.raises(InputError, match="without a percent sign"):
        load_new_values(training_csv, "u\n50\n")


def test_unseen_sentinel_adds_note(load_table, write_file):
    training_set, metadata = load_table("u,y\n1.5,a\n2.5,b\n4,a\n")
    new_rows = read_new_rows(write_file("u\n9\n-999\n"), training_set, metadata.dialect, {})
    assert "mark for a gap (line 3)" in new_rows.notes[0]
