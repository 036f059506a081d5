"""How a run begins and ends, also where its process or the store does not last."""

import os
import socket
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from mlflow import entities
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from lacuna.core.errors import StoreError
from lacuna.protocols.folder import result_folder
from lacuna.tracking.runs import (
    FOLDER_TAG,
    HOST_TAG,
    KIND_TAG,
    PARENT_TAG,
    PROCESS_TAG,
    Run,
    now,
    owner,
    run_name,
)
from lacuna.tracking.store import Store

ALIVE_TAG = "lacuna.alive_at"
_HEARTBEAT, _SILENCE = 60, 15 * 60  # seconds; the second allows for clocks that differ
_STORE_ERRORS = (MlflowException, SQLAlchemyError, sqlite3.Error)
_open_here: set[str] = set()


@contextmanager
def open_store() -> Iterator[Store]:
    try:
        store = Store()
        end_abandoned_runs(store)
        yield store
    except _STORE_ERRORS as error:
        cause = str(error).partition("\n")[0]
        raise StoreError(f"cannot use the MLflow store: {cause}") from error


@contextmanager
def tracked_run(
    name: str,
    experiment: str,
    kind: str,
    upload_rows: bool = False,
    parent: str | None = None,
    resume: str | None = None,
) -> Iterator[Run]:
    """A run that ends as FINISHED, as FAILED on an error, or as KILLED on an interrupt.

    If the store fails, `end_abandoned_runs` ends the run later. `resume` is a run to carry on
    with, if the store still has it.
    """
    tags = owner() | {KIND_TAG: kind, ALIVE_TAG: str(now())}
    tags |= {PARENT_TAG: parent} if parent else {}
    with open_store() as store:
        place, client = store.experiment_id(experiment), store.client
        if resume and (found := store.find(resume)) and found.info.experiment_id == place:
            run = Run(store, found.info, upload_rows)
            run.log_tags(tags)
            client.update_run(run.id, "RUNNING", run_name(name))
        else:
            created = client.create_run(place, tags=tags, run_name=run_name(name))
            run = Run(store, created.info, upload_rows)
        try:
            with _alive(run):
                yield run
        except _STORE_ERRORS:
            raise
        except BaseException as error:
            with suppress(*_STORE_ERRORS):  # the first error says more
                client.set_terminated(
                    run.id, "FAILED" if isinstance(error, Exception) else "KILLED"
                )
            raise
        client.set_terminated(run.id)


def end_abandoned_runs(store: Store) -> None:
    """As FINISHED, once logged from its folder, if its result is whole; otherwise as KILLED."""
    with store.alone():
        running = store.search(f"attributes.status = 'RUNNING' and tags.`{HOST_TAG}` != ''")
        # The newest first, so that a subsample is ended before its run can complete it.
        for run in filter(_is_abandoned, running):
            with suppress(MlflowException):  # on a shared server, it may be another user's
                store.client.set_terminated(run.info.run_id, _salvage(store, run))


def _is_abandoned(run: entities.Run) -> bool:
    tags = run.data.tags
    if tags[HOST_TAG] == socket.gethostname():
        if (process := int(tags[PROCESS_TAG])) == os.getpid():
            return run.info.run_id not in _open_here
        if not psutil.pid_exists(process):
            return True
    # On another host, or where another process has since got that number, only silence tells.
    return now() - int(tags.get(ALIVE_TAG, run.info.start_time)) > 1000 * _SILENCE


def _salvage(store: Store, run: entities.Run) -> str:
    written_to = run.data.tags.get(FOLDER_TAG)
    try:
        if not (written_to and (folder := result_folder(Path(written_to), run.info.run_id))):
            return "KILLED"
        Run(store, run.info).log_result(folder)
    except (MlflowException, OSError):
        return "FAILED"
    return "FINISHED"


@contextmanager
def _alive(run: Run) -> Iterator[None]:
    ended = threading.Event()

    def beat() -> None:
        while not ended.wait(_HEARTBEAT):
            with suppress(*_STORE_ERRORS):  # it may be back by the end of the run
                run.log_tags({ALIVE_TAG: now()})

    threading.Thread(target=beat, daemon=True).start()
    _open_here.add(run.id)
    try:
        yield
    finally:
        ended.set()
        _open_here.discard(run.id)
