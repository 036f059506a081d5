"""The GPLVM's time beside GPy's and missForest's, and its growth with the rows."""

from pathlib import Path

import numpy as np

from benchmarks.figures import Figure, speedup
from benchmarks.imputation import heart_failure
from benchmarks.peer_environment import run_peer
from benchmarks.timing import in_own_process, timed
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
    (small, _), (large, peak) = (in_own_process(FIT_AND_FILL, n) for n in ("10000", "100000"))
    scaling = "Fit, fill and intervals on made-up rows of 40 columns with 20% gaps"
    seconds = {"seconds_10k": small, "seconds_100k": large}
    return [
        speedup("gplvm_fit_over_gpy", fit, gpy["fit"], 8, method),
        speedup("gplvm_fill_over_gpy", fill, gpy["fill"], 20, method),
        speedup("gplvm_over_missforest", fit + fill, forest, 2, method),
        Figure("gplvm_time_100k_over_10k", large / small, scaling, below=10, peer=seconds),
        Figure("gplvm_peak_gb_100k", peak, scaling, below=2),
    ]
