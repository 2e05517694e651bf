"""Test that a stored model predicts like the model that was tuned, through every interface."""

import io
import pickle
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from knnlab import KNeighborsClassifierCV, KNeighborsRegressorCV, load_model
from knnlab.cli.main import main
from knnlab.config.schema import DataConfig, TuneConfig
from knnlab.data.dataset import Dataset
from knnlab.io.new_rows import read_new_rows
from knnlab.model.hyperparameters import HYPERPARAMETER_SPECS, Hyperparameters
from knnlab.model.knn_model import KNNModel
from knnlab.model.model_file import read_model_file, write_model_file
from knnlab.model_selection.cross_validation import predict_cv_by_k
from knnlab.model_selection.splitters import make_kfold_splits
from knnlab.neighbors.distances import DISTANCE_METRICS
from knnlab.preprocessing.scalers import SCALERS
from knnlab.project.scaffold import build_study_files
from knnlab.study.params import TableParams
from knnlab.study.stages import prepare, tune_table
from knnlab.study.store import MODEL_PATH
from knnlab.utils.errors import InputError
from tables import make_blobs


def write_and_read_model(model, directory):
    path = directory / "model"
    write_model_file(path, model)
    return read_model_file(path)


@pytest.mark.parametrize("n_classes", [3, 0])
@pytest.mark.parametrize("scaling", SCALERS)
@pytest.mark.parametrize("metric", DISTANCE_METRICS)
def test_stored_model_matches_cross_validation(
    n_classes, scaling, metric, make_mixed_dataset, tmp_path
):
    dataset = make_mixed_dataset(n_classes)
    hyperparameters = Hyperparameters(4, "distance", metric, scaling)
    split = make_kfold_splits(dataset, 3, seed=0)[0]
    train_indices, test_indices = split
    training_set = dataset.take(train_indices)
    X_test = dataset.values[test_indices]
    model = write_and_read_model(KNNModel.fit(training_set, hyperparameters), tmp_path)

    y_pred = model.predict(X_test)
    np.testing.assert_allclose(y_pred, predict_cv_by_k(dataset, [split], hyperparameters, [4])[0])
    assert y_pred.tolist() == [model.predict(sample[None])[0] for sample in X_test]
    result = model.query(training_set.values, list_neighbors=True)
    assert [neighbors.distances[0] for neighbors in result.neighbors] == [0] * len(training_set)


@pytest.mark.parametrize("scaling", [*SCALERS, "learned"])
def test_stored_model_of_complete_data_imputes_training_median(scaling, tmp_path):
    X, y = make_blobs(n_classes=0)
    dataset = Dataset.from_arrays(X, y, is_classification=False)
    model = write_and_read_model(KNNModel.fit(dataset, Hyperparameters(scaling=scaling)), tmp_path)
    X_new = X[:20] + 1
    is_missing = np.random.default_rng(0).random(X_new.shape) < 0.3
    np.testing.assert_allclose(
        model.predict(np.where(is_missing, np.nan, X_new)),
        model.predict(np.where(is_missing, np.median(X, axis=0), X_new)),
    )


def test_write_callable_weights_raises(make_mixed_dataset, tmp_path):
    hyperparameters = Hyperparameters(weights=lambda distances: 1 / distances)
    model = KNNModel.fit(make_mixed_dataset(n_classes=3), hyperparameters)
    with pytest.raises(InputError, match="arrays, numbers and text"):
        write_model_file(tmp_path / "model", model)


def test_read_damaged_file_raises(make_mixed_dataset, tmp_path):
    path = tmp_path / "model"
    dataset = make_mixed_dataset(n_classes=3)
    write_model_file(path, KNNModel.fit(dataset, Hyperparameters()))
    truncated_content = path.read_bytes()[:-9]
    for content in (truncated_content, b"", pickle.dumps(dataset)):
        path.write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            read_model_file(path)


TOWNS = ["Северный район", "Уфа", "Старый город", "Total"]
READ_OPTIONS = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from([";", "\t", ":"]),
        "decimal": st.sampled_from([".", ","]),
        "encoding": st.sampled_from(["utf-8", "utf-16", "cp1251", "cp866"]),
        "missing": st.sampled_from(["", "-999", "lost"]),
        "header": st.sampled_from(["auto", "none"]),
    }
)


def make_apartments(row_count, is_classification, rng):
    """Make a frame with the target "y", missing values and non-ASCII categories."""
    frame = pd.DataFrame(
        {
            "area": rng.uniform(20, 120, row_count).round(3),
            "price": rng.integers(1_000, 9_000, row_count).astype(float),
            "town": rng.choice(TOWNS, row_count),
        }
    )
    response = frame["area"] + frame["price"] / 100 + rng.normal(0, 10, row_count)
    y = np.where(response > 120, "да", "нет") if is_classification else response.round(2)
    frame.insert(0, "y", y)
    frame.loc[rng.random(row_count) < 0.15, "area"] = np.nan
    return frame


def write_text_table(frame, path, read_options):
    """Write prices with a thousands separator, which is ambiguous without the decimal mark."""
    thousands_separator = "." if read_options["decimal"] == "," else ","
    prices = [f"{int(price):,}".replace(",", thousands_separator) for price in frame["price"]]
    frame.assign(price=prices).to_csv(
        path,
        index=False,
        header=read_options["header"] != "none",
        encoding=read_options["encoding"],
        sep=read_options["delimiter"],
        decimal=read_options["decimal"],
        na_rep=read_options["missing"],
    )


def run_study(frame, read_options, scaling):
    """Create a study of `frame` in the working directory, and run its stages in-process."""
    has_header = read_options["header"] != "none"
    data_config = DataConfig(
        path="table.txt",
        target="y" if has_header else "1",
        categories="town" if has_header else "4",
        **read_options,
    )
    params = TableParams(data=data_config, tune=TuneConfig(scalings=[scaling]))
    study_files = build_study_files(params)
    for name in ("params.yaml", "dvc.yaml"):
        Path(name).write_bytes(study_files[name])
    write_text_table(frame, "table.txt", read_options)
    prepare.main(params)
    tune_table.main(params)
    return params


def run_predict_command(path):
    with redirect_stdout(io.StringIO()) as stdout:
        assert main(["predict", path]) == 0
    return pd.read_csv(io.StringIO(stdout.getvalue()))


def fit_equivalent_estimator(model, frame, vote_ties):
    """Fit an estimator on `frame` with the hyperparameters of `model`."""
    is_classification = model.training_set.n_classes > 0
    estimator_class = KNeighborsClassifierCV if is_classification else KNeighborsRegressorCV
    arguments = {
        HYPERPARAMETER_SPECS[name].estimator_argument: value
        for name, value in model.hyperparameters.to_dict().items()
    }
    estimator = estimator_class(**arguments, vote_ties=vote_ties)
    return estimator.fit(frame.drop(columns="y"), frame["y"])


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=40, database=None, phases=[Phase.generate])
@given(st.integers(0, 2**31), READ_OPTIONS, st.booleans(), st.sampled_from(list(SCALERS)))
def test_command_estimator_and_stored_model_agree(seed, read_options, is_classification, scaling):
    rng = np.random.default_rng(seed)
    training_frame = make_apartments(40, is_classification, rng)
    X_new = make_apartments(int(rng.integers(1, 9)), is_classification, rng).drop(columns="y")
    has_header = read_options["header"] != "none"
    if has_header:
        X_new = X_new[rng.permutation(["area", "price", "town"])]

    with tempfile.TemporaryDirectory() as study_directory, chdir(study_directory):
        params = run_study(training_frame, read_options, scaling)
        write_text_table(X_new, "new.txt", read_options)
        command_output = run_predict_command("new.txt")
        model = read_model_file(MODEL_PATH)
        new_rows = read_new_rows(Path("new.txt"), model.training_set, model.metadata.dialect, {})
        X_loaded = X_new if has_header else X_new.set_axis(range(3), axis=1)
        loaded_predictions = load_model(".").predict(X_loaded)
    stored_predictions = model.predict(new_rows.values)
    if is_classification:
        stored_predictions = np.take(model.training_set.classes, stored_predictions)
    assert loaded_predictions.tolist() == stored_predictions.tolist()

    estimator = fit_equivalent_estimator(model, training_frame, params.vote_ties)
    expected = estimator.predict(X_new)
    if is_classification:
        assert command_output["prediction"].tolist() == expected.tolist()
        assert stored_predictions.tolist() == expected.tolist()
        probabilities = command_output.filter(like="probability_")
        np.testing.assert_allclose(probabilities, estimator.predict_proba(X_new), atol=1e-6)
    else:
        np.testing.assert_allclose(command_output["prediction"], expected)
        np.testing.assert_allclose(stored_predictions, expected)
