"""Tells MLflow which data set a run read, and which model it made."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import (
    Dataset,
    DatasetInput,
    InputTag,
    LoggedModelOutput,
    LoggedModelStatus,
    Metric,
    RunInfo,
)
from mlflow.exceptions import MlflowException

Content = Mapping[str, Any]  # of a run's result.json or config.yaml
_DIGEST_LENGTH = 8  # as in the digests that MLflow makes itself


def data_input(result: Content, config: Content, may_name_files: bool) -> DatasetInput:
    """Return a run's data as an MLflow input: their name, fingerprint and size, and no cell.

    A run with external data has one input too, since its fingerprint covers both sources.

    Args:
        may_name_files: Whether the input may hold a file's name and path. If not, the data go by
            the class that read them, since their name in words may be a file's.
    """
    words = result.get("question", {}) if may_name_files else {}
    sources = {"data": config["dataset"], "external": config.get("external")}
    names = [words.get(key) or _class_name(own) for key, own in sources.items() if own]
    if may_name_files and (path := config["dataset"].get("path")):
        kind, source = "local", json.dumps({"uri": path})
    else:
        kind, source = "code", json.dumps({"tags": {"reader": _class_name(config["dataset"])}})
    is_frozen = result.get("parent") and not result.get("update")
    digest = result["data_fingerprint"][:_DIGEST_LENGTH]
    dataset = Dataset(" and ".join(names), digest, kind, source, profile=json.dumps(result["n"]))
    context = InputTag("mlflow.data.context", "evaluation" if is_frozen else "training")
    return DatasetInput(dataset, [context])


def model_name(result: Content, config: Content) -> str:
    """Return the name of the class that a run tested, such as "LightGBM"."""
    if result.get("estimator"):
        return result["estimator"]
    # Format 1 has only the config. It knew no other encoder, and gave an imputation no split.
    if not result.get("split_fingerprint"):
        return _class_name(config.get("imputer") or {})
    head = config["model"].get("head")
    return f"{_class_name(head)} + EPMD" if head else _class_name(config["model"])


def log_model(
    client: MlflowClient, run: RunInfo, folder: Path, name: str, scores: Sequence[Metric]
) -> None:
    """Log the saved model in `folder` as the run's MLflow model, with its held-out `scores`.

    A second call adds only what an interrupted first one left out.
    """
    try:
        own = client.search_logged_models([run.experiment_id], f"source_run_id = '{run.run_id}'")
    except MlflowException as error:
        if error.error_code == "ENDPOINT_NOT_FOUND":  # Before version 3, MLflow has no such models.
            return
        raise
    model = own[0] if own else client.create_logged_model(run.experiment_id, name, run.run_id)
    if model.status == LoggedModelStatus.READY:
        return
    client.log_model_artifacts(model.model_id, str(folder))
    if not model.metrics:
        linked = [Metric(s.key, s.value, s.timestamp, s.step, model.model_id) for s in scores]
        client.log_batch(run.run_id, linked)
    outputs = client.get_run(run.run_id).outputs
    if not outputs or model.model_id not in (each.model_id for each in outputs.model_outputs):
        client.log_outputs(run.run_id, [LoggedModelOutput(model.model_id, 0)])
    client.finalize_logged_model(model.model_id, LoggedModelStatus.READY)


def _class_name(settings: Content) -> str:
    return str(settings.get("_target_", "unnamed")).rpartition(".")[2]
