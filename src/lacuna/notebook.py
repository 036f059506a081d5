"""Lacuna from Python: sources as objects, and settings as plain values."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lacuna import api
from lacuna.api import load_model
from lacuna.config.build import Experiment, build_run
from lacuna.config.compose import compose
from lacuna.config.groups import dataset_named
from lacuna.config.quoting import as_override
from lacuna.config.unused import check_for_python
from lacuna.core.cohort import Cohort
from lacuna.core.errors import LacunaError
from lacuna.core.outputs import new_folder
from lacuna.protocols.result import Result
from lacuna.scoring.intake import reader_name
from lacuna.scoring.model import Model
from lacuna.sources.base import Source
from lacuna.sources.diabetes130 import Diabetes130
from lacuna.sources.icu.eicu import Eicu
from lacuna.sources.icu.mimic3 import Mimic3
from lacuna.sources.icu.mimic4 import Mimic4
from lacuna.sources.meds import Meds
from lacuna.sources.physionet2012 import PhysioNet2012
from lacuna.sources.simulated import Simulated
from lacuna.sources.tables.events import Events
from lacuna.sources.tables.table import Table

__all__ = [
    "Cohort", "Diabetes130", "Eicu", "Events", "LacunaError", "Meds", "Mimic3", "Mimic4", "Model",
    "PhysioNet2012", "Result", "Simulated", "Table", "load_cohort", "load_model", "run_experiment",
]  # fmt: skip


def load_cohort(source: Source, task: str | None = None) -> Cohort:
    """The episodes that a study of `task` would include, with their records and outcomes."""
    return api.eligible_cohort(_experiment(source, {"task": task}, {}))


def run_experiment(
    source: Source,
    *,
    task: str | None = None,
    model: str | None = None,
    imputer: str | None = None,
    features: str | None = None,
    protocol: str | None = None,
    settings: Mapping[str, Any] | None = None,
    folder: Path | str | None = None,
) -> Result:
    """What the command `lacuna` does. None is its default for this source and model.

    Args:
        settings: Any others, such as `{"seed": 1, "model.dim": 64}`.
        folder: For the run's files; None is a new one under `outputs`.
    """
    groups = {
        "task": task, "model": model, "imputer": imputer, "features": features, "protocol": protocol
    }  # fmt: skip
    check_for_python(list(settings or {}))
    experiment = _experiment(source, groups, settings or {})
    return api.run(experiment, folder or new_folder())


def _experiment(
    source: Any, groups: Mapping[str, str | None], settings: Mapping[str, Any]
) -> Experiment:
    if (name := dataset_named(reader_name(source))) is None:
        raise LacunaError("the source must be one of Lacuna's, such as lacuna.Table(path=...)")
    chosen = {"dataset": name} | {group: choice for group, choice in groups.items() if choice}
    own = {f"dataset.{name}": getattr(source, name) for name in source.given}
    return build_run(
        compose([as_override(*pair) for pair in {**chosen, **own, **settings}.items()])
    )
