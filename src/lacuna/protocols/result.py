"""What a run found."""

import html
import json
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from lacuna.core.errors import LacunaError
from lacuna.core.files import atomic_write, write_json
from lacuna.core.spreadsheet import write_csv
from lacuna.evaluation.intervals import Bootstrap
from lacuna.evaluation.metrics import main_metric, metric_name
from lacuna.evaluation.ranking import Folds
from lacuna.inspection.description import SIMULATED, attrition_table
from lacuna.inspection.giveaways import about_giveaways
from lacuna.scoring.model import Model
from lacuna.targets import Target, target_of

FORMAT_VERSION = 2
RESULT_FILE, REPORT_FILE, FIGURES = "result.json", "report.html", "figures"
TRIPOD_FILE = "tripod.html"
ROW_FILES = ("predictions.parquet", "episodes.parquet")
ATTRITION_FILE, ODDS_FILE = "attrition.csv", "odds_ratios.csv"
EQUATION_FILE = "equation.csv"
_FIGURES = (
    "roc", "precision_recall", "calibration", "decision", "learning_curve",
    "error_by_gaps", "error_by_variable", "contributions",
    "instability",
)  # fmt: skip
SUBGROUP, GAP = "subgroup:", "gap:"  # how columns' names begin
FOLD = "fold"  # the predictions' column
# How the predictions of several folds were ranked. Format 1 pooled them, and does not say so.
WITHIN_FOLDS, POOLED = "within folds", "pooled"


@dataclass(eq=False, kw_only=True, repr=False)
class Result:
    """What a run found. In a notebook, it shows its held-out figures and its cautions.

    All but the `large` fields goes to `result.json`; docs/results.md describes each one.

    Attributes:
        metrics, intervals: Each held-out metric, and its 95% interval.
        predictions: A row for each held-out prediction, with its label.
        model: The trained model, which scores new patients.
    """

    large: ClassVar[tuple[str, ...]] = (
        "predictions",
        "episodes",
        "model",
        "odds_ratios",
        "equation",
    )

    format_version: int = FORMAT_VERSION
    predictions: pd.DataFrame
    episodes: pd.DataFrame = field(default_factory=pd.DataFrame)
    model: Model | None = None
    odds_ratios: pd.DataFrame | None = None
    equation: pd.DataFrame | None = None
    outcome: str = "number"
    source: str = ""
    estimator: str = ""
    episode_noun: str = "episodes"
    predicts: str = ""
    predictors: list[str] = field(default_factory=list)
    question: dict[str, str] = field(default_factory=dict)
    methods: dict[str, str] = field(default_factory=dict)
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
    sample_size: dict[str, Any] = field(default_factory=dict)
    odds_ratio_fit: dict[str, Any] = field(default_factory=dict)
    optimism: dict[str, Any] = field(default_factory=dict)
    instability: dict[str, Any] = field(default_factory=dict)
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
    parent: dict[str, Any] = field(default_factory=dict)
    differences: dict[str, dict[str, float]] = field(default_factory=dict)
    causes: dict[str, dict[str, float]] = field(default_factory=dict)
    update: dict[str, Any] = field(default_factory=dict)
    run_id: str = ""
    data_fingerprint: str = ""
    split_fingerprint: str = ""
    seconds: dict[str, float] = field(default_factory=dict)
    cached: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        table = self.summary().round(3).to_string(na_rep="")
        return "\n".join([self._headline(), *self.cautions(), table])

    def _repr_html_(self) -> str:
        lines = [f"<p>{html.escape(line)}</p>" for line in (self._headline(), *self.cautions())]
        return "".join(lines) + self.summary().to_html(float_format="{:.3f}".format, na_rep="")

    def _headline(self) -> str:
        return f"Run {self.run_id}, on {self.episode_noun}: {self.split_in_words()}."

    def split_in_words(self) -> str:
        """How many episodes trained the model, and how many tested it."""
        train, test = self.n["train"], self.n["test"]
        if self.is_frozen:
            return f"all {test:,} scored by a model that was trained earlier"
        if self.is_cross_validated:
            use = "updating the model" if self.update else "training"
            return f"all {test:,} held out in turn, with about {train:,} for {use} each time"
        return f"{train:,} for training, {test:,} held out"

    def summary(self) -> pd.DataFrame:
        """Each metric's held-out value and 95% limits, beside tuning's and the baseline's."""
        limits = pd.DataFrame(self.intervals, ["95% low", "95% high"]).T
        others = {"tuning": self.validation, "no-skill baseline": self.constant_baseline}
        table = pd.DataFrame({"held out": self.metrics}).join([limits, pd.DataFrame(others)])
        return table.rename(index=metric_name)

    def cautions(self) -> list[str]:
        """What a reader must know before trusting the figures, as sentences."""
        noun = self.episode_noun
        found = [SIMULATED] if self.simulated else []
        found += [*about_giveaways(self.giveaways), *self.notices]
        if self.transductive:
            found.append(f"Transductive: the embedding saw held-out {noun}, without their labels.")
        if any(self.unlinked.values()):
            train, test = self.unlinked["train"], self.unlinked["test"]
            found.append(
                f"The graph has no neighbour for {train:.1%} of the training {noun} and "
                f"{test:.1%} of the held-out ones."
            )
        if self.has_pooled_metrics:
            found.append(
                "An earlier Lacuna pooled the folds' predictions for this result, so an AUROC may "
                "be too low and its intervals too narrow. Run it again for figures within folds."
            )
        labels = self.predictions["label"].to_numpy()
        return [*found, *self.target.cautions(labels, self.folds, noun)]

    def calibration_in_words(self) -> str:
        """One sentence on whether the risks can be taken at face value, if the run gives risks."""
        return self.target.calibration_in_words(*self.arrays(), self.metrics, self.intervals)

    @cached_property
    def target(self) -> Target:
        """The kind of outcome that was predicted."""
        return target_of(self.outcome).suited_to_table(self.predictions)

    @property
    def marks(self) -> dict[str, bool]:
        """Whether the data are simulated and the embedding transductive, for every page and log."""
        return {"simulated": self.simulated, "transductive": self.transductive}

    @property
    def is_cross_validated(self) -> bool:
        """Whether the predictions come from several folds, each with its own model."""
        # Format 1 has no `within_folds` for several classes in folds of one patient.
        return bool(self.within_folds) or any(name.startswith("fold1/") for name in self.curves)

    @property
    def is_frozen(self) -> bool:
        """Whether the run trained nothing, and only scored the model of its `parent`."""
        return bool(self.parent) and not self.update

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
        """The name of the metric by which runs are compared."""
        return main_metric(self.metrics)

    @property
    def curve(self) -> list[dict[str, Any]]:
        """The main metric's mean and SD over each size's subsamples. One alone has no SD."""
        return [
            {"size": int(size), "mean": own.mean(), "sd": own.std() if len(own) > 1 else None}
            for size, own in self.by_subsample().groupby(level="size")
        ]

    def by_subsample(self) -> pd.Series:
        """The main metric of each of a learning curve's subsamples."""
        keys = pd.DataFrame(self.subsamples, columns=["size", "repeat", "fingerprint"])
        scores = [subsample["metrics"][self.main_metric] for subsample in self.subsamples]
        return pd.Series(scores, pd.MultiIndex.from_frame(keys), float)

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """The labels and predictions, as the metrics take them."""
        predicted = self.target.from_table(self.predictions)
        return self.target.arrays(self.predictions["label"], predicted)

    @property
    def patients(self) -> pd.Series:
        """The patient of each prediction."""
        return self.episodes["patient_id"]

    @property
    def subgroups(self) -> pd.DataFrame:
        """Each prediction's level of each descriptor that the report breaks results down by."""
        return beginning(self.episodes, SUBGROUP)

    @property
    def gaps(self) -> pd.DataFrame:
        """For each prediction and predictor, whether that was missing."""
        return beginning(self.episodes, GAP)

    def write(self, folder: Path) -> None:
        """Write the tables into a run's folder, and then `result.json`."""
        for name, table in zip(ROW_FILES, (self.predictions, self.episodes), strict=True):
            if not table.empty:
                with atomic_write(folder / name) as partial:
                    table.to_parquet(partial, index=False)
        if self.odds_ratios is not None:
            write_csv(self.odds_ratios, folder / ODDS_FILE)
        if self.equation is not None:
            write_csv(self.equation, folder / EQUATION_FILE)
        sources = {"dataset": self.attrition, "external": self.external_attrition}
        tables = {name: attrition_table(rules) for name, rules in sources.items() if rules}
        write_csv(pd.concat(tables, names=["source"]).reset_index(), folder / ATTRITION_FILE)
        self.write_summary(folder)  # last, so that it exists only with the files above

    def write_summary(self, folder: Path) -> None:
        """Write `result.json`."""
        summary = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in self.large}
        curve = {"curve": self.curve} if self.subsamples else {}
        write_json(folder / RESULT_FILE, summary | curve)

    @staticmethod
    def read(folder: Path) -> "Result":
        """The result of a run that predicted an outcome."""
        stored = json.loads((folder / RESULT_FILE).read_text())
        if stored["format_version"] > FORMAT_VERSION:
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


def by_row(table: pd.DataFrame) -> dict[str, dict[str, float]]:
    """A table of figures as `result.json` holds it: by row and then by column, without gaps."""
    return {str(name): row.dropna().to_dict() for name, row in table.iterrows()}


def beginning(table: pd.DataFrame, prefix: str) -> pd.DataFrame:
    """The columns whose names begin with `prefix`, without it."""
    own = table[[name for name in table if name.startswith(prefix)]]
    return own.rename(columns=lambda name: name.removeprefix(prefix))
