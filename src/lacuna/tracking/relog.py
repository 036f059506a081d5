"""Logs a finished run's folder again, to the store that it ran with or to another."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from lacuna.core.errors import LacunaError
from lacuna.core.outputs import is_own
from lacuna.protocols.folder import CONFIG_FILE, PUBLIC
from lacuna.protocols.result import FORMAT_VERSION, RESULT_FILE
from lacuna.tracking.runs import FOLDER_TAG, KIND_TAG, MARKS, Run, owner_tags, run_name
from lacuna.tracking.store import ORIGINAL_ID_TAG, Store


@dataclass
class FinishedRun:
    """A run's folder that holds a whole result.

    Attributes:
        summary: The content of its `result.json`.
    """

    folder: Path
    summary: dict[str, Any]

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read a run's folder, and refuse one that cannot be logged."""
        for name in (RESULT_FILE, CONFIG_FILE):
            if not (folder / name).is_file():
                raise LacunaError(
                    f"{folder} is not the folder of a finished run, as it has no {name}; "
                    "for a sweep, name the folders of its jobs"
                )
        # These go to any server, because Lacuna writes no patient data into them.
        for file in (folder / name for name in (*PUBLIC, CONFIG_FILE)):
            if file.exists() and not is_own(file, folder / RESULT_FILE):
                raise LacunaError(
                    f"{file} is not as Lacuna wrote it, and must not be logged as the run's; "
                    "restore it, or move it out of the folder"
                )
        summary = json.loads((folder / RESULT_FILE).read_text())
        if summary["format_version"] > FORMAT_VERSION:
            raise LacunaError(f"{folder} was written by a newer Lacuna; upgrade Lacuna")
        return cls(folder, summary)

    def log(
        self, store: Store, config: Mapping[str, Any], experiment: str, upload_rows: bool
    ) -> str:
        """Add whatever the store lacks of this run, and return the run's id in that store.

        MLflow chooses each id itself. So a store that never had the run gets a copy under a new id,
        which `Store.find` also finds by the id in the folder.

        Args:
            config: The content of the folder's `config.yaml`.
            experiment: Where a copy goes.
            upload_rows: Whether files with patient data may go to a remote store.
        """
        if (found := store.find(self.summary["run_id"])) is None:
            found = store.client.create_run(
                store.experiment_id(experiment),
                tags=owner_tags() | {KIND_TAG: "run", ORIGINAL_ID_TAG: self.summary["run_id"]},
                run_name=run_name(config["tracking"]["run_name"]),
            )
        run = Run(store, found.info, upload_rows)
        if ORIGINAL_ID_TAG in found.data.tags:  # the original logged these as it began
            run.log_params(config)
            run.log_tags({name: self.summary[name] for name in MARKS})
            if parent := self.summary.get("parent"):
                run.log_tags({"parent_model_run": parent["run_id"]})
        run.log_files(self.folder, [CONFIG_FILE])
        run.log_tags({FOLDER_TAG: self.folder.absolute()})
        run.log_result(self.folder)
        if found.info.status != "FINISHED":
            store.client.set_terminated(run.id)
        return run.id
