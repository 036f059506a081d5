"""Whether a cross-validated AUROC is unbiased, and its interval covers, on made-up tables."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from benchmarks.figures import Figure
from lacuna import api
from lacuna.core.cohort import Cohort
from lacuna.core.progress import Stopwatch
from lacuna.evaluation.intervals import Bootstrap
from lacuna.pipeline.cache import Cache
from lacuna.sources.tables.table import Table
from lacuna.targets import TwoClasses

DATA_SET = None
TABLES, COLUMNS, NEW_ROWS, SEED = 80, 10, 5000, 2


@dataclass(frozen=True)
class Setting:
    """`effect` is the first column's log odds ratio; the other columns are noise."""

    model: str
    prevalence: float
    rows: int = 100
    effect: float = 0
    folds: int = 5
    tables: int = TABLES

    def cohort(self, rows: int, rng: np.random.Generator) -> Cohort:
        table = pd.DataFrame(rng.normal(size=(rows, COLUMNS))).add_prefix("x")
        table["y"] = rng.random(rows) < expit(logit(self.prevalence) + self.effect * table["x0"])
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(path := Path(folder, "table.csv"), index=False)
            return Table(path=str(path), label="y").load()


SETTINGS = {
    "linear_balanced": Setting("linear", 0.5),
    "linear_rare": Setting("linear", 0.2),
    "logistic_balanced": Setting("logistic", 0.5),
    "logistic_rare": Setting("logistic", 0.2),
    "lightgbm_balanced": Setting("lightgbm", 0.5, tables=40),
    "lightgbm_rare": Setting("lightgbm", 0.2, tables=40),
    "many_folds": Setting("logistic", 0.2, folds=100, tables=40),
    "weak_signal": Setting("logistic", 0.2, effect=0.7, tables=40),
    "strong_signal": Setting("logistic", 0.2, rows=1000, effect=1.2, tables=40),
}


def trials(setting: Setting, rng: np.random.Generator) -> Iterator[dict[str, float]]:
    """With signal, the truth is the AUROC of the run's saved model on new rows."""
    source = ["dataset=table", "dataset.path=.", "dataset.label=y"]  # it is never read
    folds = ["protocol=cv", f"protocol.folds={setting.folds}"]
    experiment = api.configure([*source, *folds, f"model={setting.model}"])
    pipeline, has_signal = experiment.pipeline, setting.effect != 0
    new = setting.cohort(NEW_ROWS, rng)
    for _ in range(setting.tables):
        cohort = setting.cohort(setting.rows, rng)
        result = experiment.protocol.run(
            pipeline, cohort, Cache(), Stopwatch(), keep_model=has_signal
        )
        truth = 0.5
        if has_signal:
            truth = roc_auc_score(pipeline.task.labels(new), pipeline.predict(new))
        within = TwoClasses().resampled(*result.arrays(), result.bootstrap(1000))
        pooled = TwoClasses().resampled(*result.arrays(), Bootstrap(result.patients.to_numpy()))
        intervals = {
            "covered": result.intervals["auroc"],
            "covered_unwidened": replace(within, widening=1).limits,
            "covered_pooled": pooled.limits,
        }
        yield {
            "truth": truth,
            "auroc": result.metrics["auroc"],
            "pooled": float(pooled.value),
            "validation": result.validation["auroc"],
            "auprc": result.metrics["auprc"],
            **{name: float(low <= truth <= high) for name, (low, high) in intervals.items()},
        }


def run() -> Iterator[Figure]:
    for number, (name, setting) in enumerate(SETTINGS.items()):
        mean = pd.DataFrame(trials(setting, np.random.default_rng([SEED, number]))).mean()
        method = f"Simulated, with {COLUMNS} normal columns: {setting}"
        limits = mean["truth"] - 0.03, mean["truth"] + 0.03
        others = mean[["truth", "pooled", "validation", "auprc"]].to_dict()
        yield Figure(f"cv_auroc_{name}", mean["auroc"], method, *limits, peer=others)
        others = mean[["covered_unwidened", "covered_pooled"]].to_dict()
        yield Figure(f"cv_coverage_{name}", mean["covered"], method, 0.85, peer=others)
