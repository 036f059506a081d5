"""One experiment as one MLflow run."""

import os
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

import pandas as pd
from mlflow.entities import Metric, Param, RunTag

from lacuna.evaluation.roc import at_fixed_rates
from lacuna.protocols.result import Result
from lacuna.tracking.store import HOST_TAG, PROCESS_TAG, Store


@dataclass
class Run:
    store: Store
    id: str
    may_hold_rows: bool

    def log_params(self, params: Mapping[str, Any]) -> None:
        flat = pd.json_normalize(dict(params)).to_dict("records")[0] if params else {}
        self.store.client.log_batch(self.id, params=[Param(k, str(v)) for k, v in flat.items()])

    def log_tags(self, tags: Mapping[str, Any]) -> None:
        text = {k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in tags.items()}
        self.store.client.log_batch(self.id, tags=[RunTag(*pair) for pair in text.items()])

    def log_file(self, path: Path) -> None:
        self.store.client.log_artifact(self.id, str(path))

    def log_result(self, result: Result, folder: Path) -> None:
        groups: dict[str, Mapping[str, float]] = {
            "test": result.metrics,
            "val": result.validation,
            "n": result.n,
            "seconds": result.seconds,
        }
        figures = {f"{p}_{name}": x for p, group in groups.items() for name, x in group.items()}
        for name, (low, high) in result.intervals.items():
            figures |= {f"test_{name}_low": low, f"test_{name}_high": high}
        for rate, (value, *_) in at_fixed_rates(result.roc).items() if result.roc else ():
            figures[f"test_sensitivity_at_fpr_{rate}"] = value
        for aim, point in result.operating_points.items():
            figures |= {
                f"test_{n}_aimed_at_{aim}": point[n] for n in ("sensitivity", "specificity")
            }
        series = {name: [value] for name, value in figures.items()} | result.curves
        now = int(time.time() * 1000)
        metrics = [
            Metric(name, value, now, step)
            for name, values in series.items()
            for step, value in enumerate(values)
        ]
        self.store.client.log_batch(self.id, metrics)
        self.log_params({"chosen": result.chosen})
        if result.giveaways:
            self.log_tags({"giveaways": ", ".join(result.giveaways)[:5000]})
        for name in result.public_files + result.files_with_rows * self.may_hold_rows:
            if (folder / name).exists():  # not every imputer has every figure
                self.log_file(folder / name)


@contextmanager
def tracked_run(name: str, experiment: str, upload_rows: bool) -> Iterator[Run]:
    """A run that ends as FINISHED, as FAILED on an error, or as KILLED on an interrupt."""
    store = Store()
    owner = {HOST_TAG: socket.gethostname(), PROCESS_TAG: str(os.getpid())}
    info = store.client.create_run(store.experiment_id(experiment), tags=owner, run_name=name).info
    status = "KILLED"
    try:
        stays_here = store.is_local and urlparse(info.artifact_uri).scheme in ("", "file")
        yield Run(store, info.run_id, upload_rows or stays_here)
        status = "FINISHED"
    except Exception:
        status = "FAILED"
        raise
    finally:
        store.client.set_terminated(info.run_id, status)
