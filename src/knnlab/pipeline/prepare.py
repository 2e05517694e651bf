"""The steps that every `prepare` stage shares: locate, read and store the table."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from knnlab.config.schema import Params
from knnlab.data.dataset import Dataset
from knnlab.data.metadata import TableMetadata
from knnlab.model_selection.splitters import describe_small_classes
from knnlab.pipeline.fingerprints import hash_file, hash_source_code, hash_values
from knnlab.pipeline.outputs import GENERATED_DIRECTORY, write_json
from knnlab.pipeline.privacy import require_tracked_or_ignored
from knnlab.pipeline.store import (
    DESCRIPTION_PATH,
    PARAMS_CHECKED_PATH,
    TABLE_PATH,
    TABLE_SUMMARY_PATH,
)
from knnlab.pipeline.table_summary import TableDescription, summarize_table
from knnlab.utils import files, serialization
from knnlab.utils.errors import InputError

STAMP_PATH = GENERATED_DIRECTORY / "table.stamp"


class TablePreparer:
    """Read the table at `params.data.path`, and store it for the later stages.

    DVC reruns `prepare` after a change to any parameter, but few parameters require reading the
    table again. A stamp file, which hashes the inputs and outputs, tells when it is unnecessary.

    Parameters
    ----------
    params : Params
        The validated parameters.
    cache_key : dict
        The values of the parameters on which the outputs depend.
    extra_outputs : sequence of Path, default=()
        Further files that the caller derives from the table and `cache_key`.

    Attributes
    ----------
    table_path : Path
        The location of the table file.
    output_paths : list of Path
        The files that the stamp covers, including `extra_outputs`.
    code_hash : str
        The digest of knnlab's source code.
    table_hash : str
        The digest of the table file.

    Raises
    ------
    InputError
        If the table file does not exist, or git neither tracks nor ignores it.
    """

    def __init__(
        self, params: Params, cache_key: dict[str, Any], extra_outputs: Sequence[Path] = ()
    ) -> None:
        self.params = params
        self.cache_key = cache_key
        self.output_paths = [TABLE_PATH, DESCRIPTION_PATH, TABLE_SUMMARY_PATH, *extra_outputs]
        self.table_path = _locate_table(params.data.path)
        require_tracked_or_ignored(self.table_path)
        self.code_hash = hash_source_code()
        self.table_hash = hash_file(self.table_path)

    def is_cached(self) -> bool:
        """Return whether the stored outputs are intact and match the current inputs."""
        if not STAMP_PATH.exists():
            return False
        return STAMP_PATH.read_text("utf-8", errors="replace") == self._compute_stamp()

    def read(self, keep_duplicates_together: bool = True) -> tuple[Dataset, TableMetadata]:
        """Read the table with the options in `params.data`.

        Parameters
        ----------
        keep_duplicates_together : bool, default=True
            Whether duplicate rows may be grouped, so that they stay in one fold.

        Returns
        -------
        dataset : Dataset
        metadata : TableMetadata

        Raises
        ------
        InputError
            If the table cannot be used. The message names `data.path` and `data.target`.
        """
        from knnlab.io.training_table import read_dataset  # slow to import

        data_config = self.params.data
        try:
            return read_dataset(
                self.table_path, data_config.target, data_config, keep_duplicates_together
            )
        except InputError as error:
            raise InputError(
                f"data.path is {data_config.path!r} and data.target is {data_config.target!r}. "
                f"{error}"
            ) from error

    def describe(
        self,
        dataset: Dataset,
        metadata: TableMetadata,
        n_folds: int,
        n_repeats: int,
        max_k: int,
        is_public: bool = False,
    ) -> TableDescription:
        """Build the description of the table and its splits.

        Parameters
        ----------
        dataset : Dataset
            The dataset that `read` returned.
        metadata : TableMetadata
            The metadata that `read` returned.
        n_folds : int
            The number of cross-validation folds.
        n_repeats : int
            The number of repetitions of the cross-validation.
        max_k : int
            The largest k that every training set allows.
        is_public : bool, default=False
            Whether outputs may show individual rows.

        Returns
        -------
        TableDescription
        """
        from knnlab.io.dependence.split_strategy import describe_split_strategy  # slow to import

        return TableDescription(
            name=Path(self.params.data.path).name,
            file_hash=self.table_hash,
            is_public=is_public,
            n_classes=dataset.n_classes,
            row_count=len(dataset),
            target=dataset.target_name,
            features=[column.name for column in dataset.columns],
            dropped_columns=metadata.dropped_columns,
            notes=[*metadata.notes, *describe_small_classes(dataset, n_folds)],
            split_description=describe_split_strategy(metadata.split_strategy),
            is_grouped=dataset.groups is not None,
            is_time_ordered=dataset.times is not None,
            seed=self.params.seed,
            folds=n_folds,
            repeats=n_repeats,
            max_k=max_k,
        )

    def store(
        self, dataset: Dataset, metadata: TableMetadata, description: TableDescription
    ) -> None:
        """Write the outputs and then the stamp. `extra_outputs` must have been written already.

        Parameters
        ----------
        dataset : Dataset
            The dataset that `read` returned.
        metadata : TableMetadata
            The metadata that `read` returned.
        description : TableDescription
            The description that `describe` returned.
        """
        serialization.save_dataclass(TABLE_PATH, (dataset, metadata))
        write_json(DESCRIPTION_PATH, description)
        summary = summarize_table(dataset, metadata, self.params.data.path, self.table_hash)
        write_json(TABLE_SUMMARY_PATH, summary)
        files.write_text(STAMP_PATH, self._compute_stamp())

    def mark_params_checked(self) -> None:
        """Write the marker file on which later stages depend, so that they run after validation."""
        # The text holds no parameter, so a later stage reruns only for the ones that it lists.
        files.write_text(
            PARAMS_CHECKED_PATH, f"The parameters are valid for the code {self.code_hash}.\n"
        )

    def _compute_stamp(self) -> str:
        """Hash the inputs and the outputs, so that a corrupt or missing output is rewritten."""
        output_hashes = [hash_file(path) if path.exists() else None for path in self.output_paths]
        return hash_values([self.code_hash, self.table_hash, self.cache_key, *output_hashes])


def _locate_table(path: str) -> Path:
    """Resolve `path` against the working directory, or else against DVC_ROOT.

    A queued experiment runs in a copy of the repository that lacks the files that git ignores.
    DVC sets DVC_ROOT to the original.
    """
    for directory in (Path(), Path(os.environ.get("DVC_ROOT", ""))):
        if (directory / path).is_file():
            return directory / path
    raise InputError(
        f"data.path must be an existing file, got {path!r}. Git does not track a private table, "
        "so a clone needs its own copy."
    )
