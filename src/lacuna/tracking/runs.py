"""One experiment as one MLflow run."""

import os
import socket
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

from mlflow.entities import Metric, Param, RunInfo, RunTag
from mlflow.exceptions import MlflowException

from lacuna.core.errors import StoreError
from lacuna.core.nested import leaves
from lacuna.evaluation.roc import at_fixed_rates
from lacuna.protocols.result import ODDS_FILE, Result
from lacuna.scoring.storage import MODEL_FOLDER
from lacuna.tracking.store import HOST_TAG, PROCESS_TAG, Store

PARENT_TAG, KIND_TAG, FOLDER_TAG = "mlflow.parentRunId", "kind", "output_dir"


@dataclass
class Run:
    store: Store
    info: RunInfo
    upload_rows: bool = False

    @property
    def id(self) -> str:
        return self.info.run_id

    def log_params(self, params: Mapping[str, Any]) -> None:
        self.store.client.log_batch(self.id, params=_params(params))

    def log_tags(self, tags: Mapping[str, Any]) -> None:
        self.store.client.log_batch(self.id, tags=[RunTag(*pair) for pair in _texts(tags).items()])

    def log_metrics(self, **groups: Mapping[str, float]) -> None:
        """Each group's name goes before those of its figures, as in `val_auroc`."""
        self.store.client.log_batch(self.id, _metrics(groups))

    def log_files(self, paths: Iterable[Path], under: str | None = None) -> None:
        """Those of the files and folders that exist."""
        for path in filter(Path.exists, paths):
            if path.is_dir():
                place = "/".join(filter(None, [under, path.name]))
                self.store.client.log_artifacts(self.id, str(path), place)
            else:
                self.store.client.log_artifact(self.id, str(path), under)

    def log_result(self, result: Result, folder: Path) -> None:
        test = dict(result.metrics)
        for name, (low, high) in result.intervals.items():
            test |= {f"{name}_low": low, f"{name}_high": high}
        for rate, (value, *_) in at_fixed_rates(result.roc).items() if result.roc else ():
            test[f"sensitivity_at_fpr_{rate}"] = value
        for aim, point in result.operating_points.items():
            test |= {
                f"{name}_aimed_at_{aim}": point[name] for name in ("sensitivity", "specificity")
            }
        for name, found in result.comparators.items():
            test |= {f"auroc_of_{name}": found["auroc"][0], f"gain_over_{name}": found["gain"][0]}
        self.log_metrics(test=test, val=result.validation, n=result.n, seconds=result.seconds)
        steps = [
            Metric(name, value, _now(), step)
            for name, values in result.curves.items()
            for step, value in enumerate(values)
        ]
        steps += [
            Metric(f"curve_{result.main_metric}", point["mean"], _now(), point["size"])
            for point in result.curve
        ]
        self.store.client.log_batch(self.id, steps, _params({"chosen": result.chosen}))
        if result.giveaways:
            self.log_tags({"giveaways": ", ".join(result.giveaways)[:5000]})
        stays_here = self.store.is_local and urlparse(self.info.artifact_uri).scheme in ("", "file")
        # A model holds training rows, or what gives them away: words, levels, neighbours.
        private = (*result.files_with_rows, ODDS_FILE, MODEL_FOLDER) * (
            self.upload_rows or stays_here
        )
        self.log_files(folder / name for name in result.public_files + private)

    def log_subsamples(
        self, subsamples: Sequence[dict[str, Any]], marks: Mapping[str, Any]
    ) -> None:
        """Each as a run beneath this one."""
        client, tags = self.store.client, _texts({**marks, **_owner(), PARENT_TAG: self.id})
        for each in subsamples:
            name = f"n={each['size']} #{each['repeat']} {self.info.run_name}"
            child = client.create_run(
                self.info.experiment_id, tags=tags | {KIND_TAG: "subsample"}, run_name=name
            ).info.run_id
            metrics = _metrics({"test": each["metrics"], "val": each["validation"]})
            client.log_batch(
                child, metrics, _params({k: each[k] for k in ("size", "repeat", "chosen")})
            )
            client.set_terminated(child)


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

    `resume` is a run to carry on with, if the store still has it.
    """
    store, tags = Store(), _owner() | {KIND_TAG: kind} | ({PARENT_TAG: parent} if parent else {})
    place = store.experiment_id(experiment)
    if resume and (found := store.find(resume)) and found.info.experiment_id == place:
        run = Run(store, found.info, upload_rows)
        run.log_tags(tags)
        store.client.update_run(run.id, "RUNNING", name)
    else:
        created = store.client.create_run(place, tags=tags, run_name=name)
        run = Run(store, created.info, upload_rows)
    status = "KILLED"
    try:
        yield run
        status = "FINISHED"
    except Exception:
        status = "FAILED"
        raise
    finally:
        try:
            store.client.set_terminated(run.id, status)
        except MlflowException as error:
            raise StoreError(f"lost the MLflow store: {str(error).splitlines()[0]}") from error


def _owner() -> dict[str, str]:
    return {HOST_TAG: socket.gethostname(), PROCESS_TAG: str(os.getpid())}


def _now() -> int:
    return int(time.time() * 1000)


def _params(params: Mapping[str, Any]) -> list[Param]:
    return [Param(key, str(value)) for key, value in leaves(params)]


def _metrics(groups: Mapping[str, Mapping[str, float]]) -> list[Metric]:
    return [Metric(f"{p}_{n}", x, _now(), 0) for p, own in groups.items() for n, x in own.items()]


def _texts(tags: Mapping[str, Any]) -> dict[str, str]:
    return {key: str(v).lower() if isinstance(v, bool) else str(v) for key, v in tags.items()}
