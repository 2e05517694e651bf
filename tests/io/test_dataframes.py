"""Tests of `knnlab.io.dataframes`: encoding the data frames that the estimators receive."""

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from knnlab.data.dataset import Column, Dataset
from knnlab.data.metadata import FileDialect
from knnlab.io.dataframes import encode_frame, encode_new_frame
from knnlab.utils.errors import InputError


def make_training_set(*columns):
    """Return a one-row regression dataset with the features `columns`."""
    return Dataset(np.zeros((1, len(columns))), columns, np.zeros(1), None)


def test_text_columns_match_file_reader(load_table, write_file):
    path = write_file(
        "width,price,share,town,code,y\n"
        '1.5,"$1,200",12%,Rome,007,a\n ,$950,7.5%,ROME,120,b\n'
        "?,$15,,Oslo,007,a\n2,$7,1%,Rome ,120,b\n"
    )
    dataset, metadata = load_table(path)
    frame = pd.read_csv(path, dtype={"code": str}).drop(columns="y")

    X, columns, _ = encode_frame(frame)
    assert columns == dataset.columns
    assert [column.name for column in columns if column.categories] == ["town", "code"]
    assert_array_equal(X, dataset.values)

    X_new = encode_new_frame(frame[1:3], dataset, metadata.dialect)
    assert_array_equal(X_new, dataset.values[1:3])
    with pytest.raises(InputError, match="without a percent sign"):
        encode_new_frame(frame.assign(share=12), dataset, metadata.dialect)


def test_encode_frame_error_lists_all_invalid_columns():
    cells = ["1.5", "2.5", "3,x", "4"]
    with pytest.raises(InputError, match="2 columns have a problem: 'u', 'v'"):
        encode_frame(pd.DataFrame({"u": cells, "v": cells}))


def test_encode_frame_dtypes():
    frame = pd.DataFrame(
        {
            "nullable": pd.array([1, None, 3], "Int64"),
            "flag": [True, False, True],
            "objects": pd.Series([1, pd.NA, 2.5], dtype=object),
            "text": ["b", None, "a"],
            0: pd.Categorical([10, 2, None]),
        }
    )
    X, columns, _ = encode_frame(frame)
    assert columns[2:] == (Column("objects"), Column("text", ("a", "b")), Column("0", ("2", "10")))
    assert_array_equal(X, [[1, 1, 1, 1, 1], [nan, 0, nan, nan, 0], [3, 1, 2.5, 0, nan]])


def test_encode_frame_date_strings_are_categorical():
    dates = pd.date_range("2020-01-01", periods=20).strftime("%d.%m.%Y")
    _, columns, _ = encode_frame(pd.DataFrame({"day": dates}))
    assert len(columns[0].categories) == 20


def test_encode_frame_rejects_datetime_dtype():
    with pytest.raises(InputError, match="datetime"):
        encode_frame(pd.DataFrame({"x": pd.to_datetime(["2020-01-01"])}))


def test_encode_new_frame_uses_training_categories():
    training_set = make_training_set(Column("x"), Column("category", ("1", "2")))
    frame = pd.DataFrame([[None, 2.0], [None, 5.0], [None, nan]], columns=["same", "same"])
    X = encode_new_frame(frame, training_set, FileDialect())
    assert_array_equal(X, [[nan, 1], [nan, -1], [nan, nan]])


@pytest.mark.parametrize(
    ("frame", "expected_message"),
    [
        (pd.DataFrame({"x": [np.inf]}), "infinity"),
        (pd.DataFrame({"x": ["one"]}), "not a number"),
        (pd.DataFrame({"x": ["1%"]}), "percent sign"),
        (pd.DataFrame({"x": [1], "z": [2]}), "2 columns"),
    ],
)
def test_encode_new_frame_invalid_input(frame, expected_message):
    with pytest.raises(InputError, match=expected_message):
        encode_new_frame(frame, make_training_set(Column("x")), FileDialect())
