"""Reads results and models back, by the ids of their runs."""

from collections.abc import Collection, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.entities import Run

from lacuna.core.errors import LacunaError
from lacuna.core.files import SHORT_ID
from lacuna.protocols.folder import CONFIG_FILE
from lacuna.protocols.result import RESULT_FILE, ROW_FILES, Result
from lacuna.scoring.model import Model
from lacuna.scoring.storage import MODEL_FOLDER, load_model
from lacuna.tracking.runs import FOLDER_TAG, KIND_TAG, beneath, folder_with_result
from lacuna.tracking.store import Store

_FILES = (RESULT_FILE, *ROW_FILES)


def stored_results(store: Store, ids: Sequence[str]) -> dict[str, Result]:
    """Return the results of the runs with these ids, by the runs' names.

    A sweep's id stands for those of its jobs that scored held-out episodes.
    """
    runs = {run.info.run_id: run for given in ids for run in _scored_runs(store, given)}.values()
    names = [run.info.run_name for run in runs]
    return {
        name if names.count(name) == 1 else f"{name} ({run.info.run_id[:6]})": _result(store, run)
        for name, run in zip(names, runs, strict=True)
    }


def stored_model(store: Store, run_id: str, trusted: Collection[str]) -> Model:
    """Load a run's model from the store, or else from the run's folder.

    Args:
        run_id: A run's id, or a sweep's, which stands for its best job.
        trusted: The types from other packages that the model may hold.
    """
    tags = existing_run(store, run_id).data.tags
    if tags.get(KIND_TAG) == "sweep" and not (run_id := tags.get("best_run_id", "")):
        raise LacunaError(
            "the sweep has no best job, as it did not finish or its jobs differ in data, task or "
            "split; name one job with run=ID"
        )
    [run] = _scored_runs(store, run_id)
    if store.client.list_artifacts(run.info.run_id, MODEL_FOLDER):
        with TemporaryDirectory() as folder:
            fetched = store.client.download_artifacts(run.info.run_id, MODEL_FOLDER, folder)
            listed = {file.path for file in store.client.list_artifacts(run.info.run_id)}
            for name in listed & {RESULT_FILE, CONFIG_FILE}:  # which a model of format 1 reads
                store.client.download_artifacts(run.info.run_id, name, folder)
            try:
                return load_model(Path(fetched), trusted)
            except LacunaError as error:
                raise LacunaError(str(error).replace(f"in {fetched}", f"of run {run_id}")) from None
    if (found := folder_with_result(run)) and (found / MODEL_FOLDER).exists():
        return load_model(found, trusted)
    own = run.data.tags[FOLDER_TAG]
    raise LacunaError(
        f"the model of run {run_id} is neither in the store nor in {own}; a run needs "
        "save_model=true, and a remote store gets it only with tracking.upload_rows=true"
    )


def existing_run(store: Store, run_id: str) -> Run:
    """Return the run with this id, or the only one whose id begins so. Refuse any other id."""
    found = store.beginning_with(run_id) if SHORT_ID.fullmatch(run_id) else []
    if len(found) > 1:
        shown = ", ".join(sorted(each.info.run_id for each in found)[:3])
        raise LacunaError(
            f"{run_id} begins the ids of {len(found)} runs ({shown}); give more of the id"
        )
    run = found[0] if found else store.find(run_id)
    if run is None:
        raise LacunaError(
            f"the MLflow store has no run {run_id!r}; "
            "give a run's id, or at least its first 6 characters"
        )
    return run


def _scored_runs(store: Store, run_id: str) -> list[Run]:
    """Return the run itself, or a sweep's finished jobs in the order of their numbers."""
    run = existing_run(store, run_id)
    kind = run.data.tags.get(KIND_TAG)
    if kind == "sweep":
        scored = f"tags.{KIND_TAG} = 'run' and attributes.status = 'FINISHED'"
        jobs = store.search(f"{beneath(run.info.run_id)} and {scored}")
        return sorted(jobs, key=lambda job: (len(folder := job.data.tags[FOLDER_TAG]), folder))
    if kind != "run" or run.info.status != "FINISHED":
        state = f"{run.info.status.lower()} {kind or 'run of another program'}"
        problem = f"run {run_id} is a {state}, without held-out predictions"
        if kind == "run":
            problem += f"; if its folder has a {RESULT_FILE}, log that with lacuna log FOLDER"
        raise LacunaError(problem)
    return [run]


def _result(store: Store, run: Run) -> Result:
    run_id = run.info.run_id
    if set(_FILES) <= {file.path for file in store.client.list_artifacts(run_id)}:
        with TemporaryDirectory() as folder:
            for name in _FILES:
                store.client.download_artifacts(run_id, name, folder)
            return Result.read(Path(folder))
    if found := folder_with_result(run):
        return Result.read(found)
    own = run.data.tags[FOLDER_TAG]
    raise LacunaError(
        f"the predictions of run {run_id} are neither in the store nor in {own}; a remote store "
        "gets them only with tracking.upload_rows=true"
    )
