"""Whether the bootstrap's corrected figures are those of the saved model on new rows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from benchmarks.figures import Figure
from lacuna import api
from lacuna.config.build import Experiment
from lacuna.config.compose import compose
from lacuna.config.overrides import applicable
from lacuna.core.cohort import Cohort
from lacuna.core.progress import Stopwatch
from lacuna.evaluation.calibration import SLOPE
from lacuna.pipeline.cache import Cache
from lacuna.sources.tables.table import Table

DATA_SET = None
ROWS, NEW_ROWS, PREVALENCE, GAPS, RESAMPLES = 300, 3000, 0.25, 0.1, 8
# The model, the number of columns, the log odds ratio of each of the first four, and the tables.
SETTINGS = [
    ("logistic", 20, 0, 20),
    ("linear", 20, 0, 12),
    ("linear", 200, 0, 8),
    ("lightgbm", 20, 0, 8),
    ("logistic", 20, 0.7, 20),
    ("logistic", 60, 0.7, 12),
    ("linear", 20, 0.7, 12),
    ("lightgbm", 20, 0.7, 8),
]
# These take longer, so they get only noise, in fewer and larger tables.
OTHERS = ["auto", "epmd", "svm", "csvm", "csvm_paper", "naive_bayes", "uncertain_naive_bayes"]
QUICK = ["protocol.folds=3", "model.folds=3", "imputer.steps=10", "imputer.inducing=20"]


def cohort(rows: int, columns: int, effect: float, rng: np.random.Generator) -> Cohort:
    X = rng.normal(size=(rows, columns))
    y = rng.random(rows) < expit(logit(PREVALENCE) + effect * X[:, :4].sum(axis=1))
    X[rng.random(X.shape) < GAPS] = np.nan
    return Table(pd.DataFrame(X.round(3)).add_prefix("x").assign(y=y), label="y").load()


def configured(model: str, resamples: int) -> Experiment:
    source = ["dataset=table", "dataset.path=.", "dataset.label=y"]  # it is never read
    protocol = ["protocol=bootstrap", f"protocol.resamples={resamples}"]
    choices = [*source, *protocol, f"model={model}"]
    return api.configure([*choices, *applicable(QUICK, compose(choices))])


def on_noise(model: str) -> Figure:
    experiment, rng = configured(model, resamples=3), np.random.default_rng(0)
    tables = (cohort(2 * ROWS, 8, 0, rng) for _ in range(3))
    runs = [experiment.protocol.run(experiment.pipeline, t, Cache(), Stopwatch()) for t in tables]
    corrected, apparent = (
        float(np.mean([run.optimism[kind]["auroc"] for run in runs]))
        for kind in ("corrected", "apparent")
    )
    method = f"Mean corrected AUROC of 3 tables of {2 * ROWS} rows of noise, with 3 resamples"
    return Figure(f"optimism_{model}_noise", corrected, method, 0.45, 0.55, {"apparent": apparent})


def trials(model: str, columns: int, effect: float, tables: int) -> Iterator[dict[str, float]]:
    experiment = configured(model, RESAMPLES)
    pipeline, rng = experiment.pipeline, np.random.default_rng(columns)
    new = cohort(NEW_ROWS, columns, effect, rng)
    for _ in range(tables):
        training = cohort(ROWS, columns, effect, rng)
        result = experiment.protocol.run(pipeline, training, Cache(), Stopwatch(), keep_model=True)
        arrays = result.target.arrays(pipeline.task.labels(new), pipeline.predict(new))
        truth = result.target.evaluate(*arrays) | result.target.calibration_metrics(*arrays)
        found = result.optimism
        low, high = found["intervals"]["auroc"]
        yield {
            "corrected": found["corrected"]["auroc"],
            "truth": truth["auroc"],
            "apparent": found["apparent"]["auroc"],
            "out_of_bag": found["out_of_bag"]["auroc"],
            "cross_validated": result.metrics["auroc"],
            "covered": low <= truth["auroc"] <= high,
            "corrected_slope": found["corrected"].get(SLOPE, np.nan),
            "true_slope": truth.get(SLOPE, np.nan),
        }


def run() -> Iterator[Figure]:
    for model, columns, effect, tables in SETTINGS:
        means = pd.DataFrame(trials(model, columns, effect, tables)).mean().to_dict()
        name = f"optimism_{model}_{columns}_{'signal' if effect else 'noise'}"
        method = f"Mean corrected AUROC of {tables} simulated tables, with {RESAMPLES} resamples"
        limits = means["truth"] - 0.05, means["truth"] + 0.03
        yield Figure(name, means.pop("corrected"), method, *limits, peer=means)
    yield from map(on_noise, OTHERS)
