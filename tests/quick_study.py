"""Create and tune a study of a table in the working directory, without DVC or a subprocess."""

from pathlib import Path

from knnlab.config.schema import DataConfig
from knnlab.project.scaffold import build_study_files
from knnlab.study.params import TableParams
from knnlab.study.stages import prepare, tune_table


def tune_study_in_process(table, data=None, **overrides):
    """Write a study of `table`, and run its stages `prepare` and `tune_table`.

    Parameters
    ----------
    table : pandas.DataFrame
        The training table, whose target is the column "y". It is written to table.csv.
    data : dict, default=None
        Options for the section `data` of params.yaml.
    **overrides
        Other fields of `TableParams`.
    """
    data_config = DataConfig(path="table.csv", target="y", **(data or {}))
    params = TableParams(data=data_config, **overrides)
    study_files = build_study_files(params)
    for name in ("params.yaml", "dvc.yaml"):
        Path(name).write_bytes(study_files[name])
    table.to_csv("table.csv", index=False)
    prepare.main(params)
    tune_table.main(params)
