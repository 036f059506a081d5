"""Begins and ends MLflow runs, including those whose process died or lost its store."""

import os
import socket
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from mlflow import entities
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from lacuna.core.errors import StoreError
from lacuna.tracking.runs import (
    HOST_TAG,
    KIND_TAG,
    PARENT_TAG,
    PROCESS_TAG,
    TAKEN_AT_TAG,
    Run,
    UnloggedError,
    folder_with_result,
    now,
    owner_tags,
    run_name,
)
from lacuna.tracking.store import Store

_MINUTE, _WEEK = 60_000, 7 * 24 * 3_600_000  # in milliseconds, as MLflow's times are
_STORE_ERRORS = (MlflowException, SQLAlchemyError, sqlite3.Error)
_open_in_this_process: set[str] = set()


@contextmanager
def open_store() -> Iterator[Store]:
    """Open the MLflow store and end its abandoned runs.

    Raises:
        StoreError: If MLflow or its database fails, here or inside the `with` block.
    """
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
    """Open an MLflow run that ends as FINISHED, as FAILED on an error, or KILLED on an interrupt.

    If the store itself fails, the run stays RUNNING until `end_abandoned_runs` ends it.

    Args:
        kind: The value of the run's `kind` tag, such as "run", "trial" or "sweep".
        upload_rows: Whether files with patient data may go to a remote store.
        parent: The id of the run to nest this one under.
        resume: The id of a run to continue, if the experiment still has it.
    """
    tags = owner_tags() | {KIND_TAG: kind}
    if parent:
        tags[PARENT_TAG] = parent
    with open_store() as store:
        place, client = store.experiment_id(experiment), store.client
        if resume and (found := store.find(resume)) and found.info.experiment_id == place:
            run = Run(store, found.info, upload_rows)
            run.log_tags(tags)
            client.update_run(run.id, "RUNNING", run_name(name))
        else:
            created = client.create_run(place, tags=tags, run_name=run_name(name))
            run = Run(store, created.info, upload_rows)
        _open_in_this_process.add(run.id)
        try:
            yield run
        except (*_STORE_ERRORS, UnloggedError):
            raise
        except BaseException as error:
            with suppress(*_STORE_ERRORS):  # the first error says more
                client.set_terminated(
                    run.id, "FAILED" if isinstance(error, Exception) else "KILLED"
                )
            raise
        finally:
            _open_in_this_process.discard(run.id)
        client.set_terminated(run.id)


def end_abandoned_runs(store: Store) -> None:
    """End each of Lacuna's RUNNING runs that no process is working on.

    A run whose folder holds its result is logged from there and FINISHED; any other is KILLED.
    """
    with store.lock():
        # The newest come first, so a subsample is ended before its parent's result completes it.
        for run in store.search(f"attributes.status = 'RUNNING' and tags.`{HOST_TAG}` != ''"):
            # It may be another user's, or the disk may still be full; the next opening tries again.
            with suppress(MlflowException, OSError):
                # The status is read again, since its process may have ended it after the search.
                is_abandoned = _is_abandoned(store, run)
                if is_abandoned and store.client.get_run(run.info.run_id).info.status == "RUNNING":
                    status = _final_status(store, run, folder_with_result(run))
                    store.client.set_terminated(run.info.run_id, status)


def _is_abandoned(store: Store, run: entities.Run) -> bool:
    tags = run.data.tags
    if tags[HOST_TAG] != socket.gethostname():
        # Its process cannot be seen from here. But a sweep that was not killed outlasts its jobs.
        parent = store.find(tags[PARENT_TAG]) if PARENT_TAG in tags else None
        parent_is_over = parent is not None and parent.info.status in ("FINISHED", "FAILED")
        return parent_is_over or now() - _taken_at(run) > _WEEK
    if (number := int(tags[PROCESS_TAG])) == os.getpid():
        return run.info.run_id not in _open_in_this_process
    try:
        process = psutil.Process(number)
        has_reused_number = 1000 * process.create_time() > _taken_at(run) + _MINUTE
        return has_reused_number or process.status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def _taken_at(run: entities.Run) -> int:
    return int(run.data.tags.get(TAKEN_AT_TAG, run.info.start_time))


def _final_status(store: Store, run: entities.Run, folder: Path | None) -> str:
    """Log an abandoned run's result, if it has one, and return the status to end the run with."""
    if folder is None:
        return "KILLED"
    try:
        Run(store, run.info).log_result(folder)
    except (MlflowException, OSError):
        if now() - _taken_at(run) < _WEEK:
            raise
        return "FAILED"
    return "FINISHED"
