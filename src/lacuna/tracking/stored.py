"""Reads results and models back, by the ids of their runs."""

from collections.abc import Collection, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.entities import Run

from lacuna.core.errors import LacunaError
from lacuna.protocols.folder import result_folder
from lacuna.protocols.result import RESULT_FILE, ROW_FILES, Result
from lacuna.scoring.model import Model
from lacuna.scoring.storage import MODEL_FOLDER, load_model
from lacuna.tracking.runs import FOLDER_TAG, KIND_TAG, beneath
from lacuna.tracking.store import Store

_FILES = (RESULT_FILE, *ROW_FILES)


def stored_results(store: Store, ids: Sequence[str]) -> dict[str, Result]:
    """By the runs' names. A sweep stands for those of its jobs that scored held-out episodes."""
    runs = {run.info.run_id: run for given in ids for run in _scored(store, given)}.values()
    names = [run.info.run_name for run in runs]
    return {
        name if names.count(name) == 1 else f"{name} ({run.info.run_id[:6]})": _result(store, run)
        for name, run in zip(names, runs, strict=True)
    }


def stored_model(store: Store, run_id: str, trusted: Collection[str]) -> Model:
    """A sweep stands for its best job."""
    tags = _found(store, run_id).data.tags
    if tags.get(KIND_TAG) == "sweep" and not (run_id := tags.get("best_run_id", "")):
        raise LacunaError(
            "the sweep has no best job, as it did not finish or its jobs differ in data, task or "
            "split; name one job with run=ID"
        )
    [run] = _scored(store, run_id)
    if store.client.list_artifacts(run_id, MODEL_FOLDER):
        with TemporaryDirectory() as folder:
            fetched = store.client.download_artifacts(run_id, MODEL_FOLDER, folder)
            try:
                return load_model(Path(fetched), trusted)
            except LacunaError as error:
                raise LacunaError(str(error).replace(f"in {fetched}", f"of run {run_id}")) from None
    own = Path(run.data.tags[FOLDER_TAG])
    if (found := result_folder(own, run_id)) and (found / MODEL_FOLDER).exists():
        return load_model(found, trusted)
    raise LacunaError(
        f"the model of run {run_id} is neither in the store nor in {own}; a run needs "
        "save_model=true, and a remote store gets it only with tracking.upload_rows=true"
    )


def _found(store: Store, run_id: str) -> Run:
    if (run := store.find(run_id)) is None:
        raise LacunaError(f"the MLflow store has no run {run_id!r}")
    return run


def _scored(store: Store, run_id: str) -> list[Run]:
    run = _found(store, run_id)
    kind = run.data.tags.get(KIND_TAG)
    if kind == "sweep":
        scored = f"tags.{KIND_TAG} = 'run' and attributes.status = 'FINISHED'"
        jobs = store.search(f"{beneath(run.info.run_id)} and {scored}")
        return sorted(jobs, key=lambda job: (len(folder := job.data.tags[FOLDER_TAG]), folder))
    if kind != "run" or run.info.status != "FINISHED":
        state = f"{run.info.status.lower()} {kind or 'run of another program'}"
        raise LacunaError(f"run {run_id} is a {state}, without held-out predictions")
    return [run]


def _result(store: Store, run: Run) -> Result:
    run_id = run.info.run_id
    if set(_FILES) <= {file.path for file in store.client.list_artifacts(run_id)}:
        with TemporaryDirectory() as folder:
            for name in _FILES:
                store.client.download_artifacts(run_id, name, folder)
            return Result.read(Path(folder))
    own = Path(run.data.tags[FOLDER_TAG])
    if found := result_folder(own, run_id):
        return Result.read(found)
    raise LacunaError(
        f"the predictions of run {run_id} are neither in the store nor in {own}; a remote store "
        "gets them only with tracking.upload_rows=true"
    )
