"""Whether the calibration figures are unbiased, and their intervals cover, on made-up tables."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.cross_validation import COLUMNS, NEW_ROWS, SEED, Setting
from benchmarks.figures import Figure
from benchmarks.timing import timed
from lacuna import api
from lacuna.core.progress import Stopwatch
from lacuna.evaluation.calibration import IDEAL, RATIO, SLOPE, Calibration
from lacuna.evaluation.intervals import Bootstrap
from lacuna.pipeline.cache import Cache

DATA_SET = None
SETTINGS = {
    "noise": Setting("logistic", 0.2, rows=200, tables=60),
    "signal": Setting("logistic", 0.2, rows=500, effect=1.2, tables=60),
    "many_folds": Setting("logistic", 0.2, rows=200, effect=1.2, folds=25, tables=20),
}


def trials(setting: Setting, rng: np.random.Generator) -> Iterator[dict[str, float]]:
    """The truth is the calibration of the run's saved model on new rows."""
    source = ["dataset=table", "dataset.path=.", "dataset.label=y"]  # it is never read
    folds = ["protocol=cv", f"protocol.folds={setting.folds}"]
    experiment = api.configure([*source, *folds, f"model={setting.model}"])
    pipeline, new = experiment.pipeline, setting.cohort(4 * NEW_ROWS, rng)
    labels = pipeline.task.labels(new).to_numpy(float)
    for _ in range(setting.tables):
        cohort = setting.cohort(setting.rows, rng)
        result = experiment.protocol.run(pipeline, cohort, Cache(), Stopwatch(), keep_model=True)
        truth = Calibration(labels, pipeline.predict(new).to_numpy()).figures()
        if setting.effect == 0:
            truth[SLOPE] = 0
        limits = {name: result.intervals[name] for name in IDEAL if name in result.intervals}
        yield {
            "truth": truth[SLOPE],
            "slope": result.metrics.get(SLOPE, np.nan),
            "pooled": Calibration(*result.arrays()).figures()[SLOPE],
            **{name: float(low <= truth[name] <= high) for name, (low, high) in limits.items()},
        }


def run() -> Iterator[Figure]:
    for number, (name, setting) in enumerate(SETTINGS.items()):
        found = pd.DataFrame(trials(setting, np.random.default_rng([SEED, number])))
        method, median = f"Simulated, with {COLUMNS} normal columns: {setting}", found.median()
        limits = median["truth"] - 0.2, median["truth"] + 0.2
        others = {**median[["truth", "pooled"]], "defined": found["slope"].notna().mean()}
        yield Figure(f"cv_slope_{name}", median["slope"], method, *limits, peer=others)
        for metric in IDEAL:
            yield Figure(f"cv_coverage_{metric}_{name}", found[metric].mean(), method, 0.85)
    rng, covered = np.random.default_rng(SEED), []
    for _ in range(300):
        intervals = _of_true_risks(500, rng)
        covered.append({m: intervals[m][0] <= x <= intervals[m][1] for m, x in IDEAL.items()})
    shares = pd.DataFrame(covered).mean()
    method = "300 held-out sets of 500 simulated rows, whose risks are the true ones"
    yield Figure("coverage_slope", shares[SLOPE], method, 0.9, peer={RATIO: shares[RATIO]})
    seconds, _ = timed(lambda: _of_true_risks(4000, rng))
    yield Figure("calibration_seconds", seconds, "4,000 rows and 1,000 resamples", below=0.5)


def _of_true_risks(rows: int, rng: np.random.Generator) -> dict[str, tuple[float, float]]:
    risks = rng.beta(1, 4, rows)
    return Calibration((rng.random(rows) < risks) * 1.0, risks).intervals(
        Bootstrap(np.arange(rows))
    )
