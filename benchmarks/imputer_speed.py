"""The GPLVM's time beside GPy's and missForest's, and its growth with the rows."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.figures import Figure
from benchmarks.imputation import heart_failure
from benchmarks.peer_environment import run_peer
from benchmarks.timing import timed, with_peak_memory
from lacuna.core.masks import at_random
from lacuna.imputers.baselines import MissForest
from lacuna.imputers.gplvm import GPLVMImputer

DATA_SET = "heart-failure-icu"
FIT_AND_FILL = """
import sys, time, pathlib, numpy as np
from lacuna.imputers.gplvm import GPLVMImputer
rng = np.random.default_rng(0)
X = np.tanh(rng.normal(size=(int(sys.argv[1]), 6)) @ rng.normal(0, 0.5, (6, 40)))
X = np.where(rng.random(X.shape) < 0.2, np.nan, np.exp(X + rng.normal(0, 0.3, X.shape)))
GPLVMImputer(steps=1).fit(X[:20, :3])
start = time.perf_counter()
GPLVMImputer(accelerator="cpu").fit(X).posterior(X).interval()
pathlib.Path(sys.argv[2]).write_text(str(time.perf_counter() - start))
"""


def speedup(name: str, ours: float, theirs: float, target: float, method: str) -> Figure:
    peer = {"lacuna_seconds": ours, "peer_seconds": float(theirs)}
    return Figure(name, float(theirs / ours), method, at_least=target, peer=peer)


def fit_and_fill(rows: int) -> tuple[float, float]:
    with tempfile.NamedTemporaryFile("r") as seconds:
        _, peak = with_peak_memory([sys.executable, "-c", FIT_AND_FILL, str(rows), seconds.name])
        return float(seconds.read()), peak


def run(data: Path) -> list[Figure]:
    table = heart_failure(data)
    table = (table - np.nanmean(table, axis=0)) / np.nanstd(table, axis=0)
    train, test = table[:1000], table[1000:]
    test = np.where(at_random(test, 0.2, np.random.default_rng(0)), np.nan, test)
    imputer = GPLVMImputer(accelerator="cpu")
    GPLVMImputer(steps=1).fit(train[:20, :3])  # imports are not timed
    fit, _ = timed(lambda: imputer.fit(train), repeats=3)
    fill, _ = timed(lambda: imputer.transform(test), repeats=3)
    gpy = run_peer("gpy", np.nan_to_num(train), test)  # this model of GPy's takes no gaps
    forest, _ = timed(lambda: MissForest().fit(train).transform(test))
    method = f"{train.shape} to fit, {len(test)} rows to fill; 10 dimensions, 50 inducing points"
    (small, _), (large, peak) = fit_and_fill(10_000), fit_and_fill(100_000)
    scaling = "Fit, fill and intervals on made-up rows of 40 columns with 20% gaps"
    seconds = {"seconds_10k": small, "seconds_100k": large}
    return [
        speedup("gplvm_fit_over_gpy", fit, gpy["fit"], 8, method),
        speedup("gplvm_fill_over_gpy", fill, gpy["fill"], 20, method),
        speedup("gplvm_over_missforest", fit + fill, forest, 2, method),
        Figure("gplvm_time_100k_over_10k", large / small, scaling, below=10, peer=seconds),
        Figure("gplvm_peak_gb_100k", peak, scaling, below=2),
    ]
