"""Where runs are kept: `mlruns/` under the working directory, or `MLFLOW_TRACKING_URI`."""

import os
import socket
import sqlite3
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import psutil
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from lacuna.core.errors import LacunaError, StoreError

HOST_TAG, PROCESS_TAG = "lacuna.host", "lacuna.pid"
_OPENS_ON_ITS_RUNS = {"mlflow.experimentKind": "custom_model_development"}  # in MLflow's UI


class Store:
    def __init__(self) -> None:
        given = os.environ.get("MLFLOW_TRACKING_URI")
        self.folder = None if given else Path("mlruns").absolute()
        self.uri = given or f"sqlite:///{quote(str(self.folder), safe='/:')}/mlflow.db"
        try:
            with self._alone():
                self.client = MlflowClient(self.uri)
                if self.folder:
                    _follow_move(self.folder)
            self.close_abandoned_runs()
        except (MlflowException, ImportError) as error:
            cause = str(error).splitlines()[0]
            raise StoreError(f"cannot open the MLflow store: {cause}") from error

    @property
    def is_local(self) -> bool:
        return self.uri.startswith("sqlite:")

    def experiment_id(self, name: str) -> str:
        with self._alone():
            found = self.client.get_experiment_by_name(name)
            if found is None:
                artifacts = (self.folder / "artifacts").as_uri() if self.folder else None
                return self.client.create_experiment(name, artifacts, _OPENS_ON_ITS_RUNS)
        if found.lifecycle_stage != "active":
            raise LacunaError(
                f"the MLflow experiment {name!r} was deleted; "
                "restore it or choose another tracking.experiment"
            )
        return found.experiment_id

    def find(self, run_id: str) -> Run | None:
        try:
            run = self.client.get_run(run_id)
        except MlflowException as error:
            if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                return None
            raise
        return run if run.info.lifecycle_stage == "active" else None

    def _alone(self) -> AbstractContextManager[Any]:
        """Jobs that start together would race to create the schema and the experiment."""
        if not self.is_local:
            return nullcontext()
        database = unquote(self.uri.removeprefix("sqlite:///").partition("?")[0])
        return FileLock(f"{database}.lock")

    def close_abandoned_runs(self) -> None:
        """A process that was killed outright could not end its own run."""
        experiments = [experiment.experiment_id for experiment in self.client.search_experiments()]
        query = f"attributes.status = 'RUNNING' and tags.`{HOST_TAG}` = '{socket.gethostname()}'"
        for run in self.client.search_runs(experiments, query):
            if not psutil.pid_exists(int(run.data.tags[PROCESS_TAG])):
                self.client.set_terminated(run.info.run_id, "KILLED")


def _follow_move(folder: Path) -> None:
    """MLflow stores absolute paths, so a moved or copied project would write to its old home."""
    new = (folder / "artifacts").as_uri()
    with closing(sqlite3.connect(folder / "mlflow.db", timeout=30)) as database, database:
        moved = database.execute(
            "SELECT experiment_id, artifact_location FROM experiments "
            "WHERE artifact_location LIKE 'file:%/mlruns/artifacts' AND artifact_location != ?",
            [new],
        )
        for experiment, old in moved.fetchall():
            for update in (
                "UPDATE experiments SET artifact_location = replace(artifact_location, ?, ?)",
                "UPDATE runs SET artifact_uri = replace(artifact_uri, ?, ?)",
            ):
                database.execute(f"{update} WHERE experiment_id = ?", [old, new, experiment])
