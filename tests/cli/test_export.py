"""Tests of `knnlab export`, and of `load_model` against `knnlab predict`."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open

from knnlab import load_model
from knnlab.cli.main import main
from knnlab.config.schema import TuneConfig
from knnlab.utils import serialization
from knnlab.utils.errors import InputError
from quick_study import tune_study_in_process
from tables import make_houses

TARGET_FUNCTIONS = {
    "continuous": lambda price: price,
    "string": lambda price: np.where(price > 90, "дорого", "cheap"),
    "integer": lambda price: np.searchsorted([45, 90], price) * 5,
    "boolean": lambda price: np.where(price > 90, "TRUE", "FALSE"),
}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def export_path():
    X, y = make_houses(40, True)
    table = X.assign(town=X["town"].replace("west", "None"), y=y)
    tune_study_in_process(table, scaling="standard")
    assert main(["export", "out/model.knnlab"]) == 0
    return Path("out/model.knnlab")


def make_raw_frame(n_rows, target_type, seed):
    """Make a frame with missing-value markers, zero-padded codes, percentages and identifiers."""
    X, price = make_houses(n_rows, False, seed)
    X["age"] = X["age"].fillna(-1)
    X.loc[::7, "noise"] = -999
    X.loc[::7, "town"] = "unknown"
    X["zone"] = np.where(price > 60, "007", "012")
    X["rate"] = [f"{value / 7:.1f}%" for value in price[::-1]]
    X["name"] = [f"Owner {index}" for index in range(n_rows)]
    return X.assign(y=TARGET_FUNCTIONS[target_type](price))


def flip_high_bit(content, offset):
    return content[:offset] + bytes([content[offset] ^ 0x80]) + content[offset + 1 :]


@pytest.mark.parametrize("target_type", TARGET_FUNCTIONS)
def test_loaded_model_matches_predict_command(target_type, capsys):
    tune_study_in_process(
        make_raw_frame(150, target_type, 0),
        {"missing": ("-999", "age=-1", "unknown")},
        tune=TuneConfig(score="f1" if target_type == "boolean" else "auto"),
    )
    new_rows = make_raw_frame(60, target_type, 1).rename(columns={"area": "AREA"}).iloc[:, ::-1]
    new_rows.loc[1, "town"] = "North"
    new_rows.loc[2, "town"] = "south"
    new_rows.to_csv("new.csv", index=False)
    assert main(["export", "model.knnlab"]) == 0
    assert "150 training rows" in capsys.readouterr().out
    assert main(["predict", "new.csv"]) == 0
    expected = pd.read_csv(io.StringIO(capsys.readouterr().out))

    exported_model = load_model("model.knnlab")
    study_model = load_model(Path())
    typed_frame = pd.read_csv("new.csv")
    text_frame = pd.read_csv("new.csv", dtype=str)
    for model, frame in [(exported_model, typed_frame), (study_model, text_frame)]:
        y_pred = pd.Series(model.predict(frame), name="prediction")
        pd.testing.assert_series_equal(y_pred, expected["prediction"], rtol=1e-9)
        assert model.unusual(frame).tolist() == expected["unusual"].tolist()
        if target_type == "continuous":
            intervals = expected[["low", "high"]]
            np.testing.assert_allclose(model.predict_interval(frame), intervals, rtol=1e-9)
        else:
            probabilities = expected.filter(like="probability_")
            np.testing.assert_allclose(model.predict_proba(frame), probabilities, atol=1e-6)
        assert model.score(frame, typed_frame["y"]) > 0.6
    assert study_model.explain(text_frame)["identifier"].str.startswith("Owner").all()
    assert b"Owner" not in Path("model.knnlab").read_bytes()


def test_export_is_self_contained_safetensors_file(export_path):
    shutil.rmtree("data")
    shutil.rmtree("metrics")
    with safe_open(export_path, "numpy") as file:
        assert (40, 4) in [file.get_tensor(name).shape for name in list(file.keys())]
    model = load_model(str(export_path))
    X, _ = make_houses(20, True, 1)
    assert len(model.predict(X)) == 20
    with pytest.raises(ValueError, match="no column 'age'"):
        model.predict(X.drop(columns="age"))
    with pytest.warns(UserWarning, match="keep_default_na"):
        model.predict(X.assign(town=np.nan))


def test_load_model_corrupted_file(export_path):
    original = export_path.read_bytes()
    offsets = np.random.default_rng(0).integers(len(original), size=200)
    corrupted_contents = [b"", original[:100], original[:-1], Path("table.csv").read_bytes()]
    corrupted_contents += [flip_high_bit(original, offset) for offset in offsets]
    for content in corrupted_contents:
        export_path.write_bytes(content)
        with pytest.raises(InputError, match="damaged.*knnlab export"):
            load_model(export_path)


def test_load_model_newer_file_format(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(serialization, "FILE_FORMAT", serialization.FILE_FORMAT + 1)
        serialization.save_dataclass(Path("model.knnlab"), {"anything": np.zeros(2)})
    with pytest.raises(InputError, match="later version"):
        load_model("model.knnlab")


def test_load_model_missing_path():
    with pytest.raises(InputError, match="^path .*got 'missing'"):
        load_model("missing")


@pytest.mark.usefixtures("export_path")
def test_load_model_stale_study():
    with Path("table.csv").open("a") as file:
        file.write("50,5,east,0,low\n")
    with pytest.raises(InputError, match="dvc repro"):
        load_model(".")


def test_export_overwrites_only_previous_export(export_path):
    assert main(["export", str(export_path)]) == 0
    for name in ("table.csv", "model.json", "data/generated/model.arrays"):
        original = Path(name).read_bytes()
        assert main(["export", name]) == 2
        assert Path(name).read_bytes() == original
