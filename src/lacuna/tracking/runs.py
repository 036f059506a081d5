"""What is logged to one MLflow run."""

import json
import os
import re
import socket
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from posixpath import dirname, join
from typing import Any
from urllib.parse import urlparse

from mlflow.entities import Metric, Param, RunInfo, RunTag

from lacuna.core.errors import StoreError
from lacuna.core.nested import leaves
from lacuna.evaluation.metrics import main_metric
from lacuna.evaluation.roc import at_fixed_rates
from lacuna.protocols.folder import PRIVATE, PUBLIC
from lacuna.protocols.result import POOLED, RESULT_FILE
from lacuna.tracking.store import Store

PARENT_TAG, KIND_TAG, FOLDER_TAG = "mlflow.parentRunId", "kind", "output_dir"
HOST_TAG, PROCESS_TAG = "lacuna.host", "lacuna.pid"
_LONGEST_NAME = 250  # of a run or a parameter, in MLflow
_MARKS = ("data_fingerprint", "simulated", "transductive")


class UnloggedError(StoreError):
    """The result is whole, but the store could not take its files."""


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

    def log_marks(self, parts: Iterable[Mapping[str, bool]]) -> None:
        """What holds for any of a sweep's or a comparison's runs marks the whole."""
        self.log_tags({name: True for marks in parts for name, holds in marks.items() if holds})

    def log_metrics(self, **groups: Mapping[str, float]) -> None:
        """Each group's name goes before those of its figures, as in `val_auroc`."""
        self.store.client.log_batch(self.id, _metrics(groups, now()))

    def log_files(self, folder: Path, names: Iterable[str], under: str = "") -> None:
        """Those of the folder's files and folders that exist."""
        for name in names:
            if (path := folder / name).is_dir():
                self.store.client.log_artifacts(self.id, str(path), join(under, name))
            elif path.exists():
                self.store.client.log_artifact(
                    self.id, str(path), dirname(join(under, name)) or None
                )

    def log_result(self, folder: Path) -> None:
        """All that the folder holds. After a try that broke off, this adds only what is lacking."""
        result = json.loads((folder / RESULT_FILE).read_text())
        moment = self.info.start_time  # MLflow keeps one of two entries that agree in all
        groups = {"test": _held_out(result), "val": result["validation"]}
        metrics = _metrics(groups | {name: result[name] for name in ("n", "seconds")}, moment)
        metrics += [
            Metric(name, value, moment, step)
            for name, values in result["curves"].items()
            for step, value in enumerate(values)
        ]
        metrics += [
            Metric(f"curve_{main_metric(result['metrics'])}", point["mean"], moment, point["size"])
            for point in result.get("curve", [])
        ]
        self.store.client.log_batch(self.id, metrics, _params({"chosen": result["chosen"]}))
        self.log_tags({"ranking": result.get("ranking", POOLED)})
        if result["giveaways"]:
            self.log_tags({"giveaways": ", ".join(result["giveaways"])})
        stays_here = self.store.is_local and urlparse(self.info.artifact_uri).scheme in ("", "file")
        try:
            self.log_files(folder, PUBLIC + PRIVATE * (self.upload_rows or stays_here))
        except OSError as error:
            raise UnloggedError(f"cannot use the MLflow store: {error}") from error
        if result["subsamples"]:
            self.log_subsamples(result["subsamples"], {name: result[name] for name in _MARKS})

    def log_subsamples(
        self, subsamples: Sequence[dict[str, Any]], marks: Mapping[str, Any]
    ) -> None:
        """Each as a run beneath this one."""
        client, tags = self.store.client, _texts({**marks, **owner(), PARENT_TAG: self.id})
        begun = {run.info.run_name: run.info for run in self.store.search(beneath(self.id))}
        for each in subsamples:
            name = run_name(f"n={each['size']} #{each['repeat']} {self.info.run_name}")
            if (child := begun.get(name)) is None:
                own = tags | {KIND_TAG: "subsample"}
                child = client.create_run(self.info.experiment_id, tags=own, run_name=name).info
            groups = {"test": each["metrics"], "val": each["validation"]}
            params = _params({key: each[key] for key in ("size", "repeat", "chosen")})
            client.log_batch(child.run_id, _metrics(groups, child.start_time), params)
            client.set_terminated(child.run_id)


def owner() -> dict[str, str]:
    return {HOST_TAG: socket.gethostname(), PROCESS_TAG: str(os.getpid())}


def beneath(run_id: str) -> str:
    """The query for a run's children."""
    return f"tags.`{PARENT_TAG}` = '{run_id}'"


def run_name(name: str) -> str:
    return name[:_LONGEST_NAME]


def now() -> int:
    return int(time.time() * 1000)


def _held_out(result: dict[str, Any]) -> dict[str, float]:
    test = dict(result["metrics"])
    for name, (low, high) in result["intervals"].items():
        test |= {f"{name}_low": low, f"{name}_high": high}
    for rate, (value, *_) in at_fixed_rates(result["roc"]).items() if result["roc"] else ():
        test[f"sensitivity_at_fpr_{rate}"] = value
    for aim, point in result["operating_points"].items():
        test |= {f"{name}_aimed_at_{aim}": point[name] for name in ("sensitivity", "specificity")}
    for name, found in result["comparators"].items():
        test |= {f"auroc_of_{name}": found["auroc"][0], f"gain_over_{name}": found["gain"][0]}
    return test


def _params(params: Mapping[str, Any]) -> list[Param]:
    """MLflow takes few signs in a key; the others are written as their codes."""

    def allowed(key: str) -> str:
        return re.sub(r"[^\w./ -]", lambda sign: f"_{ord(sign[0]):x}_", key)[:_LONGEST_NAME]

    return [Param(allowed(key), str(value)) for key, value in leaves(params)]


def _metrics(groups: Mapping[str, Mapping[str, float]], moment: int) -> list[Metric]:
    return [Metric(f"{p}_{n}", x, moment, 0) for p, own in groups.items() for n, x in own.items()]


def _texts(tags: Mapping[str, Any]) -> dict[str, str]:
    """Cut to the length that every MLflow store takes."""
    return {k: str(v).lower() if isinstance(v, bool) else str(v)[:5000] for k, v in tags.items()}
