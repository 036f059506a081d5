"""Where runs are kept: `mlruns/` under the working directory, or `MLFLOW_TRACKING_URI`."""

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote, unquote

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Run, ViewType
from mlflow.exceptions import MlflowException

from lacuna.core.errors import LacunaError, StoreError
from lacuna.core.files import atomic_write

ORIGINAL_ID_TAG = "lacuna.original_run_id"  # on the copy of a run that began in another store
_EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}  # not a GenAI one
_SQLITE = "sqlite:///"
_PATH_COLUMNS = {  # by MLflow's table
    "experiments": "artifact_location",
    "logged_models": "artifact_location",
    "runs": "artifact_uri",
}


class Store:
    """A connection to the MLflow store. A SQLite store that does not exist yet is created.

    Attributes:
        client: MLflow's client for this store.
        uri: Its tracking URI.
        folder: The default store's `mlruns` folder; None for any other store.
    """

    def __init__(self) -> None:
        given = os.environ.get("MLFLOW_TRACKING_URI")
        self.folder = None if given else Path("mlruns").absolute()
        self.uri = given or _sqlite_uri(Path("mlruns", "mlflow.db").absolute())
        self._file = None
        if self.uri.startswith(_SQLITE):
            self._file = Path(unquote(self.uri.removeprefix(_SQLITE).partition("?")[0]))
        with self.lock():
            if self._file and not self._file.exists():
                _create_database(self._file)
            try:
                self.client = MlflowClient(self.uri)
            except ImportError as error:
                raise StoreError(f"the MLflow store needs a driver: {error}") from error
            if self.folder:
                _follow_move(self.client, self.folder)

    @property
    def is_local(self) -> bool:
        """Whether the store is a SQLite file, and not a server."""
        return self._file is not None

    def experiment_id(self, name: str) -> str:
        """Return the id of the experiment with this name, which is created if need be."""
        with self.lock():
            if (found := self.client.get_experiment_by_name(name)) is None:
                artifacts = (self.folder / "artifacts").as_uri() if self.folder else None
                try:
                    return self.client.create_experiment(name, artifacts, _EXPERIMENT_TAGS)
                except MlflowException:  # on a server, another job may just have made it
                    if (found := self.client.get_experiment_by_name(name)) is None:
                        raise
        if found.lifecycle_stage != "active":
            raise LacunaError(
                f"the MLflow experiment {name!r} was deleted; "
                "restore it or choose another tracking.experiment"
            )
        return found.experiment_id

    def find(self, run_id: str) -> Run | None:
        """Return the run with this id, or else its logged copy. A deleted run counts as absent."""
        try:
            if (run := self.client.get_run(run_id)).info.lifecycle_stage == "active":
                return run
        except MlflowException as error:
            if error.error_code == "INVALID_PARAMETER_VALUE":
                return None
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
        return next(iter(self.search(f"tags.`{ORIGINAL_ID_TAG}` = {run_id!r}")), None)

    def beginning_with(self, start: str) -> list[Run]:
        """Return the runs whose id, or the id of whose original, begins with these hex digits."""
        fields = ("attributes.run_id", f"tags.`{ORIGINAL_ID_TAG}`")
        found = (run for field in fields for run in self.search(f"{field} LIKE '{start}%'"))
        return list({run.info.run_id: run for run in found}.values())

    def search(self, query: str) -> list[Run]:
        """Return the runs of every experiment that match an MLflow filter, newest first."""
        return list(_pages(partial(self.client.search_runs, self.experiment_ids(), query)))

    def experiment_ids(self) -> list[str]:
        """Return the ids of all experiments that are not deleted."""
        return [each.experiment_id for each in _pages(self.client.search_experiments)]

    def lock(self) -> AbstractContextManager[Any]:
        """Keep other processes waiting, so that jobs do not race to set up a SQLite store."""
        return FileLock(f"{self._file}.lock") if self._file else nullcontext()


def _sqlite_uri(file: Path) -> str:
    return _SQLITE + quote(str(file), safe="/:")


def _create_database(file: Path) -> None:
    """Create MLflow's tables elsewhere first, since MLflow cannot open a half-made database."""
    # MLflow keeps its file open, and Windows can neither rename nor delete an open file.
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        MlflowClient(_sqlite_uri(made := Path(scratch, file.name)))
        with atomic_write(file, is_output=False) as new:
            shutil.copy(made, new)


def _pages(search: Callable[..., Any]) -> Iterator[Any]:
    yield from (page := search())
    while page.token:
        yield from (page := search(page_token=page.token))


def _follow_move(client: MlflowClient, folder: Path) -> None:
    """Point the default store at its own artifacts, if its project was moved or copied.

    MLflow stores absolute paths and has no call that changes them, so this edits its tables.
    Otherwise its UI would lose the runs' files, and new runs would write into the old project.
    """
    new = (folder / "artifacts").as_uri()
    for experiment in _pages(partial(client.search_experiments, ViewType.ALL)):
        old = experiment.artifact_location
        if old != new and old.startswith("file:") and old.endswith("/mlruns/artifacts"):
            with closing(sqlite3.connect(folder / "mlflow.db", timeout=30)) as database, database:
                for table, column in _PATH_COLUMNS.items():
                    database.execute(
                        f"UPDATE {table} SET {column} = replace({column}, ?, ?) "
                        "WHERE experiment_id = ?",
                        [old, new, experiment.experiment_id],
                    )
