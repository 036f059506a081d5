"""How a run begins and ends, also where its process or the store does not last."""

import os
import socket
import sqlite3
import threading
import time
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
    UnloggedError,
    now,
    owner,
    run_name,
)
from lacuna.tracking.store import Store

ALIVE_TAG = "lacuna.alive_at"
_HEARTBEAT, _SILENCE = 60, 15 * 60  # seconds; the second allows for clocks that differ
_PATIENCE = 7 * 24 * 3600  # with a store that will not take a result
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
        except BaseException as error:
            if isinstance(error, (*_STORE_ERRORS, UnloggedError)):
                raise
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
            # It may be another user's, or the disk may still be full; the next opening tries again.
            with suppress(MlflowException, OSError):
                store.client.set_terminated(run.info.run_id, _salvage(store, run))


def _silence(run: entities.Run) -> float:
    """The seconds since its last sign of life."""
    return (now() - int(run.data.tags.get(ALIVE_TAG, run.info.start_time))) / 1000


def _is_abandoned(run: entities.Run) -> bool:
    if run.data.tags[HOST_TAG] != socket.gethostname():
        return _silence(run) > _SILENCE
    if (number := int(run.data.tags[PROCESS_TAG])) == os.getpid():
        return run.info.run_id not in _open_here
    try:
        process = psutil.Process(number)
        # One that began well after that sign has only been given the same number.
        is_another = time.time() - process.create_time() < _silence(run) - _HEARTBEAT
        return is_another or process.status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def _salvage(store: Store, run: entities.Run) -> str:
    written_to = run.data.tags.get(FOLDER_TAG)
    if not (written_to and (folder := result_folder(Path(written_to), run.info.run_id))):
        return "KILLED"
    try:
        Run(store, run.info).log_result(folder)
    except (MlflowException, OSError):
        if _silence(run) < _PATIENCE:
            raise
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
