"""The printed scikit-learn code runs as it is, and predicts as the tuned model does."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from knnlab.cli.main import main
from knnlab.config.schema import TableOptions
from knnlab.inspection.sklearn_code import generate_sklearn_code
from knnlab.io.new_rows import read_new_rows
from knnlab.io.training_table import read_dataset
from knnlab.model.hyperparameters import Hyperparameters
from knnlab.model.knn_model import KNNModel
from tables import make_blobs


def make_frame(n_classes, seed=0):
    x, y = make_blobs(90, n_classes=n_classes, seed=seed)
    frame = pd.DataFrame(x.round(6), columns=["a", "b", "it's", "вес"]).assign(y=y)
    frame.loc[seed::9, "b"] = np.nan
    return frame.assign(kind=np.random.default_rng(seed).choice(["p", "q", "None"], 90))


def make_csv_writer(edit=str, encoding="utf-8", **style):
    return lambda frame, path: path.write_text(edit(frame.to_csv(index=False, **style)), encoding)


# How the file is saved, and the options that it needs.
FILE_VARIANTS = {
    "plain": (make_csv_writer(), {}),
    "russian": (make_csv_writer(encoding="cp1251", sep=";", decimal=","), {"encoding": "cp1251"}),
    "NA token": (make_csv_writer(na_rep="?", sep="\t", encoding="utf-16"), {}),
    "custom NA value": (make_csv_writer(na_rep="-999"), {"missing": "-999"}),
    "aligned": (make_csv_writer(lambda text: text.replace(",", "   "), na_rep="NA"), {}),
    "padded": (make_csv_writer(lambda text: text.replace(",", ", ")), {}),
    "title and units": (
        make_csv_writer(lambda text: "Title\n\n" + text.replace("\n", "\ncm,cm,g,g,,\n", 1)),
        {"skip_lines": 4},
    ),
    "no target in a row": (make_csv_writer(lambda text: text + "1,2,3,4,,p\n"), {}),
    "workbook": (lambda frame, path: frame.to_excel(path, index=False, engine="openpyxl"), {}),
    "parquet": (lambda frame, path: frame.to_parquet(path), {}),
}
HYPERPARAMETERS = [
    Hyperparameters(3),
    Hyperparameters(4, "distance", "cosine", "standard"),
    Hyperparameters(5, "biweight", "manhattan", "robust"),
]


def fit_and_generate_code(path, hyperparameters, target="y", **options):
    options = TableOptions(**options)
    dataset, metadata = read_dataset(path, target, options)
    model = replace(KNNModel.fit(dataset, hyperparameters), metadata=metadata)
    return generate_sklearn_code(model, path, options.skip_lines), model


@pytest.mark.parametrize("n_classes", [3, 0])
@pytest.mark.parametrize("hyperparameters", HYPERPARAMETERS, ids=str)
@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_generated_code_matches_model_predictions(tmp_path, n_classes, hyperparameters, variant):
    save, options = FILE_VARIANTS[variant]
    save(make_frame(n_classes), tmp_path / "it's.xlsx")
    new = make_frame(n_classes, seed=1).drop(columns="y")
    new.loc[5, "a"] = np.nan
    new.to_csv(tmp_path / "new.csv", index=False)
    with_sklearn_ties = Hyperparameters(**hyperparameters.to_dict(), vote_ties="smallest")
    code, model = fit_and_generate_code(tmp_path / "it's.xlsx", with_sklearn_ties, **options)
    exec(code, namespace := {})
    expected = model.predict(
        read_new_rows(tmp_path / "new.csv", model.training_set, model.metadata.dialect, {}).values
    )
    np.testing.assert_allclose(namespace["model"].predict(new), expected, atol=1e-8)


def test_generated_code_reads_file_without_header(tmp_path):
    make_frame(3).to_csv(tmp_path / "table", index=False, header=False)
    code, model = fit_and_generate_code(tmp_path / "table", HYPERPARAMETERS[1], "5", header="none")
    exec(code, namespace := {})
    assert (namespace["model"].predict(namespace["X"]) == model.training_set.target).all()


@pytest.mark.parametrize(
    "column, cell", [("kind", "NONE"), ("a", "1 234"), ("y", "1,0"), ("a", "\u22121.5")]
)
def test_no_code_if_pandas_parses_differently(tmp_path, column, cell):
    frame = make_frame(3).astype(object)
    frame.loc[7, column] = cell
    frame.to_csv(tmp_path / "table", index=False)
    assert fit_and_generate_code(tmp_path / "table", HYPERPARAMETERS[1])[0] is None


def test_printed_code_runs(tmp_path, capsys):
    make_frame(3).to_csv(tmp_path / "table.csv", index=False)
    search = ["--k", "1", "--scaling", "minmax"]
    assert main(["tune", str(tmp_path / "table.csv"), "--target", "y", *search]) == 0
    exec(capsys.readouterr().out.partition("differently:\n")[2], namespace := {})
    assert namespace["model"].score(namespace["X"], namespace["y"]) == 1
