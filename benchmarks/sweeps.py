"""A learning curve beside a plain script, the cost of tracking, and two jobs beside one."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.figures import Figure, speedup
from benchmarks.growth import in_an_empty_folder
from benchmarks.timing import timed, with_peak_memory
from lacuna import api
from lacuna.core.progress import Stopwatch
from lacuna.pipeline.cache import Cache
from lacuna.tracking.lifecycle import tracked_run

DATA_SET = "physionet2012"
SIZES = [25, 50, 100, 200, 400, 800, 1600]
PLAIN_SCRIPT = f"""
import pathlib, mlflow, numpy as np
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
X, y, X_test, y_test = np.load("arrays.npz").values()
mlflow.set_tracking_uri("sqlite:///plain.db")
scores = []
with mlflow.start_run():
    for size, repeat in [(size, repeat) for size in {SIZES} for repeat in range(20)] + [(0, 0)]:
        rows = np.arange(len(y))
        if size:
            rows, _ = train_test_split(rows, train_size=size, stratify=y, random_state=repeat)
        model = LogisticRegressionCV(
            Cs=np.logspace(-3, 1, 8), cv=5, scoring="neg_log_loss", max_iter=1000
        ).fit(X[rows], y[rows])
        scores.append(roc_auc_score(y_test, model.predict_proba(X_test)[:, 1]))
        with mlflow.start_run(nested=True):
            mlflow.log_params(dict(size=size, repeat=repeat, C=model.C_))
            mlflow.log_metric("test_auroc", scores[-1])
pathlib.Path("plain.txt").write_text(str(np.mean(scores[:-1])))
"""


def save_arrays(overrides: list[str]) -> None:
    """The very columns that Lacuna's head gets. This also fills the cache."""
    experiment = api.configure(overrides)
    cohort, pipeline = api.cohorts(experiment)["cohort"], experiment.pipeline
    cohort = pipeline.task.eligible(cohort)
    labels, held_out = pipeline.task.labels(cohort), cohort.episodes["held_out"]
    sides = [cohort.ids[~held_out], cohort.ids[held_out]]
    observed, cache = pipeline.task.observed(cohort), Cache(Path(".lacuna_cache"))
    blocks = pipeline.preprocessing.fit_transform(*map(observed.take, sides), cache, Stopwatch())
    np.savez("arrays.npz", *[a for ids in sides for a in (blocks.take(ids).matrix(), labels[ids])])


def seconds(*command: str, **environment: str) -> float:
    return with_peak_memory([sys.executable, *command], env=os.environ | environment)[0]


def two_jobs_over_one(curve: list[str], count: int) -> Figure:
    grid = [*curve, "--multirun", f"protocol.seed=range({count})"]
    launchers = {"two": ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"], "one": []}
    whole, profile = {}, {}
    for at_once, (name, launcher) in zip((2, 1), launchers.items(), strict=True):
        folder = Path(f"{name}_{count}")
        whole[name] = seconds(*grid, *launcher, f"hydra.sweep.dir={folder}")
        results = [json.loads(file.read_text()) for file in folder.glob("*/result.json")]
        work = sum(sum(result["seconds"].values()) for result in results)
        profile[f"{name} at once: a job's stages"] = work / count
        profile[f"{name} at once: imports and logging"] = whole[name] - work / at_once
    method = f"A grid of {count} such curves, whole processes"
    return speedup(f"two_jobs_over_one_{count}_curves", *whole.values(), 1.6, method, profile)


def run(data: Path) -> Iterator[Figure]:
    linear = ["dataset=physionet2012", f"dataset.path={data}", "model=linear"]
    curve = ["-m", "lacuna", *linear, "protocol=learning_curve", f"protocol.sizes={SIZES}"]
    with in_an_empty_folder():
        save_arrays(linear)
        ours = seconds(*curve, "hydra.run.dir=out")
        # On one thread scikit-learn can be quicker, so the script gets the better of both.
        script = ["-W", "ignore", "-c", PLAIN_SCRIPT]
        theirs = [seconds(*script, OMP_NUM_THREADS="1")]
        with suppress(subprocess.TimeoutExpired):
            all_threads = partial(subprocess.run, [sys.executable, *script], check=True)
            theirs.append(timed(lambda: all_threads(timeout=theirs[0]))[0])
        result = json.loads(Path("out/result.json").read_text())
        mean, plain = (
            np.mean([point["mean"] for point in result["curve"]]),
            Path("plain.txt").read_text(),
        )
        method = (
            f"Whole processes, 7 sizes x 20 draws and all labels; the script took {theirs} s "
            "on one thread and, if no slower, on all; "
            f"mean AUROC {mean:.4f} against {float(plain):.4f}"
        )
        yield speedup("curve_over_plain_script", ours, min(theirs), 2, method, result["seconds"])

        def log_subsamples() -> None:
            with tracked_run("timing", "timing", "run") as parent:
                parent.log_subsamples(result["subsamples"], {})

        logging, _ = timed(log_subsamples, 3)
        each = 1000 * logging / len(result["subsamples"])
        yield Figure("tracking_ms_a_subsample", each, "140 child runs, in SQLite", below=25)

        for count in (2, 6):
            yield two_jobs_over_one(curve, count)
