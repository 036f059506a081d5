"""Where runs are kept: `mlruns/` under the working directory, or `MLFLOW_TRACKING_URI`."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from lacuna.core.errors import LacunaError, StoreError
from lacuna.core.files import atomic_write

_OPENS_ON_ITS_RUNS = {"mlflow.experimentKind": "custom_model_development"}  # in MLflow's UI
_SQLITE = "sqlite:///"


class Store:
    def __init__(self) -> None:
        given = os.environ.get("MLFLOW_TRACKING_URI")
        self.folder = None if given else Path("mlruns").absolute()
        self.uri = given or _sqlite_uri(Path("mlruns", "mlflow.db").absolute())
        self._file = None
        if self.uri.startswith(_SQLITE):
            self._file = Path(unquote(self.uri.removeprefix(_SQLITE).partition("?")[0]))
        with self.alone():
            if self._file and not self._file.exists():
                # MLflow cannot open a half-made schema.
                with atomic_write(self._file, is_output=False) as new:
                    made: Any = MlflowClient(_sqlite_uri(new))._tracking_client.store
                    made.engine.dispose()  # Windows cannot rename an open file
            try:
                self.client = MlflowClient(self.uri)
            except ImportError as error:
                raise StoreError(f"the MLflow store needs a driver: {error}") from error
            if self.folder:
                _follow_move(self.folder)

    @property
    def is_local(self) -> bool:
        return self._file is not None

    def experiment_id(self, name: str) -> str:
        with self.alone():
            if (found := self.client.get_experiment_by_name(name)) is None:
                artifacts = (self.folder / "artifacts").as_uri() if self.folder else None
                try:
                    return self.client.create_experiment(name, artifacts, _OPENS_ON_ITS_RUNS)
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
        try:
            run = self.client.get_run(run_id)
        except MlflowException as error:
            if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                return None
            raise
        return run if run.info.lifecycle_stage == "active" else None

    def search(self, query: str) -> list[Run]:
        """All the runs that match, in every experiment."""
        everywhere = [each.experiment_id for each in _pages(self.client.search_experiments)]
        return list(_pages(partial(self.client.search_runs, everywhere, query)))

    def alone(self) -> AbstractContextManager[Any]:
        """Jobs that start together would race to create the schema and the experiment."""
        return FileLock(f"{self._file}.lock") if self._file else nullcontext()


def _sqlite_uri(file: Path) -> str:
    return _SQLITE + quote(str(file), safe="/:")


def _pages(search: Callable[..., Any]) -> Iterator[Any]:
    yield from (page := search())
    while page.token:
        yield from (page := search(page_token=page.token))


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
