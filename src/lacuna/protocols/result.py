"""What a run found."""

import json
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from lacuna.core.errors import LacunaError
from lacuna.core.files import atomic_write, write_json
from lacuna.core.splits import Outcome
from lacuna.core.spreadsheet import write_csv
from lacuna.evaluation.description import attrition_table
from lacuna.evaluation.intervals import Bootstrap
from lacuna.evaluation.metrics import main_metric
from lacuna.evaluation.ranking import Folds
from lacuna.pipeline.pipeline import PROBABILITY
from lacuna.protocols.fold import as_arrays
from lacuna.scoring.model import Model

FORMAT_VERSION = 2
RESULT_FILE, REPORT_FILE, FIGURES = "result.json", "report.html", "figures"
ROW_FILES = ("predictions.parquet", "episodes.parquet")
ATTRITION_FILE, ODDS_FILE = "attrition.csv", "odds_ratios.csv"
_FIGURES = (
    "roc", "precision_recall", "calibration", "decision", "learning_curve",
    "error_by_gaps", "error_by_variable", "contributions",
)  # fmt: skip
SUBGROUP, GAP = "subgroup:", "gap:"  # how columns' names begin
FOLD = "fold"  # the predictions' column
# How the predictions of several folds were ranked. Format 1 pooled them, and does not say so.
WITHIN_FOLDS, POOLED = "within folds", "pooled"


@dataclass(eq=False, kw_only=True)
class Result:
    """All but the `large` fields goes to `result.json`; docs/runs.md describes each field."""

    large: ClassVar[tuple[str, ...]] = ("predictions", "episodes", "model", "odds_ratios")

    predictions: pd.DataFrame
    episodes: pd.DataFrame = field(default_factory=pd.DataFrame)
    model: Model | None = None
    odds_ratios: pd.DataFrame | None = None
    outcome: Outcome = "number"
    source: str = ""
    predicts: str = ""
    n: dict[str, int]
    unlabelled: int = 0
    straddling: int = 0
    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    ranking: str = WITHIN_FOLDS
    validation: dict[str, float] = field(default_factory=dict)
    constant_baseline: dict[str, float]
    roc: dict[str, list[float]] = field(default_factory=dict)
    operating_points: dict[str, dict[str, Any]] = field(default_factory=dict)
    comparators: dict[str, dict[str, Any]] = field(default_factory=dict)
    within_folds: dict[str, float] = field(default_factory=dict)
    subsamples: list[dict[str, Any]] = field(default_factory=list)
    contributions: dict[str, dict[str, float]] = field(default_factory=dict)
    selected: dict[str, int] = field(default_factory=dict)
    unlinked: dict[str, float] = field(default_factory=dict)
    chosen: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    attrition: dict[str, int]
    external_attrition: dict[str, int] = field(default_factory=dict)
    implausible: dict[str, int]
    giveaways: dict[str, float] = field(default_factory=dict)
    notices: list[str]
    simulated: bool
    transductive: bool = False
    run_id: str = ""
    data_fingerprint: str = ""
    split_fingerprint: str = ""
    seconds: dict[str, float] = field(default_factory=dict)
    cached: list[str] = field(default_factory=list)

    @property
    def marks(self) -> dict[str, bool]:
        """They go wherever the figures do."""
        return {"simulated": self.simulated, "transductive": self.transductive}

    @property
    def is_cross_validated(self) -> bool:
        # Format 1 has no `within_folds` for several classes in folds of one patient.
        return bool(self.within_folds) or any(name.startswith("fold1/") for name in self.curves)

    @property
    def has_pooled_metrics(self) -> bool:
        """Whether the held-out figures are format 1's biased ones. A single split's are sound."""
        return self.is_cross_validated and self.ranking == POOLED

    @property
    def folds(self) -> Folds:
        """Each prediction's fold, where the metrics rank within folds."""
        return self.predictions[FOLD].to_numpy() if FOLD in self.predictions else None

    def bootstrap(self, draws: int) -> Bootstrap:
        """Resamples the scored patients, for figures of the same kind as `metrics`."""
        return Bootstrap(self.patients.to_numpy(), draws, folds=self.folds)

    @property
    def main_metric(self) -> str:
        return main_metric(self.metrics)

    @property
    def curve(self) -> list[dict[str, Any]]:
        """The main metric's mean and SD over each size's subsamples. One alone has no SD."""
        return [
            {"size": int(size), "mean": own.mean(), "sd": own.std() if len(own) > 1 else None}
            for size, own in self.by_subsample().groupby(level="size")
        ]

    def by_subsample(self) -> pd.Series:
        keys = pd.DataFrame(self.subsamples, columns=["size", "repeat", "fingerprint"])
        scores = [subsample["metrics"][self.main_metric] for subsample in self.subsamples]
        return pd.Series(scores, pd.MultiIndex.from_frame(keys), float)

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """The labels and predictions, as the metrics take them."""
        chances = beginning(self.predictions, PROBABILITY)
        predicted = self.predictions["prediction"] if chances.empty else chances
        return as_arrays(self.predictions["label"], predicted)

    @property
    def classes(self) -> list[str]:
        """Where there are more than two."""
        return list(beginning(self.predictions, PROBABILITY))

    @property
    def patients(self) -> pd.Series:
        return self.episodes["patient_id"]

    @property
    def subgroups(self) -> pd.DataFrame:
        return beginning(self.episodes, SUBGROUP)

    @property
    def gaps(self) -> pd.DataFrame:
        return beginning(self.episodes, GAP)

    def write(self, folder: Path) -> None:
        for name, table in zip(ROW_FILES, (self.predictions, self.episodes), strict=True):
            if not table.empty:
                with atomic_write(folder / name) as partial:
                    table.to_parquet(partial, index=False)
        if self.odds_ratios is not None:
            write_csv(self.odds_ratios, folder / ODDS_FILE)
        sources = {"dataset": self.attrition, "external": self.external_attrition}
        tables = {name: attrition_table(rules) for name, rules in sources.items() if rules}
        write_csv(pd.concat(tables, names=["source"]).reset_index(), folder / ATTRITION_FILE)
        self.write_summary(folder)  # last, so that it exists only with the files above

    def write_summary(self, folder: Path) -> None:
        summary = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in self.large}
        curve = {"curve": self.curve} if self.subsamples else {}
        write_json(folder / RESULT_FILE, {"format_version": FORMAT_VERSION, **summary, **curve})

    @staticmethod
    def read(folder: Path) -> "Result":
        """The result of a run that predicted an outcome."""
        stored = json.loads((folder / RESULT_FILE).read_text())
        if stored.pop("format_version") > FORMAT_VERSION:
            raise LacunaError(f"run {stored['run_id']} was written by a newer Lacuna")
        if not stored.get("split_fingerprint"):
            raise LacunaError(f"run {stored['run_id']} has no predictions of an outcome to compare")
        stored.pop("curve", None)
        stored.setdefault("ranking", POOLED)
        predictions, episodes = (pd.read_parquet(folder / f) for f in ROW_FILES)
        return Result(predictions=predictions, episodes=episodes, **stored)


def figure_files(folder: Path) -> list[Path]:
    """All that a report may write into this folder."""
    return [folder / f"{name}.{suffix}" for name in _FIGURES for suffix in ("svg", "pdf")]


def beginning(table: pd.DataFrame, prefix: str) -> pd.DataFrame:
    own = table[[name for name in table if name.startswith(prefix)]]
    return own.rename(columns=lambda name: name.removeprefix(prefix))
