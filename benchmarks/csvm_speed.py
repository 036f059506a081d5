"""The layer beside the stock one, the sampled SVMs beside scikit-learn's, and a large fit."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from sklearn.frozen import FrozenEstimator
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.csvm import FIXED, PAPERS_PENALTY, Contest, grid_searched_svc, splits
from benchmarks.figures import Figure, speedup
from benchmarks.timing import in_own_process, profiled, timed
from lacuna.models.csvm import SVM, ConstrainedSVC, Rows
from lacuna.models.csvm.kernel import own_kernel
from lacuna.models.csvm.machine import Machine

DATA_SET = "physionet2012"
ROWS = 1600
ONE_PASS = """
import pathlib, sys, time, cvxpy as cp, torch
kernel, signs = torch.load(sys.argv[1])
kernel, n = kernel.requires_grad_(), len(signs)
if sys.argv[2] == "fast":
    from lacuna.models.csvm.layer import SVMLayer
    layer = SVMLayer(n)
    solve = lambda: layer(kernel, signs, signs.clamp(max=0), signs.clamp(min=0))[0]
else:
    from cvxpylayers.torch import CvxpyLayer
    w, gain, root, y = cp.Variable(n), cp.Variable(), cp.Parameter((n, n)), signs.numpy()
    limits = [cp.sum(w) == 0, w >= y.clip(max=0), w <= y.clip(min=0), gain == y @ w]
    problem = cp.Problem(cp.Minimize(cp.sum_squares(root.T @ w) / 2 - gain), limits)
    layer = CvxpyLayer(problem, [root], [w], solver=sys.argv[2])
    solve = lambda: layer(torch.linalg.cholesky(kernel))[0]
start = time.perf_counter()
solve()[::2].square().sum().backward()
pathlib.Path(sys.argv[3]).write_text(str(time.perf_counter() - start))
"""
LARGE_FIT = """
import pathlib, sys, time, numpy as np
from lacuna.imputers.gplvm import GPLVMImputer
from lacuna.models.csvm import ConstrainedSVC
rng = np.random.default_rng(0)
causes = rng.normal(size=(50_000, 6))
X = np.tanh(causes @ rng.normal(0, 0.5, (6, 40))) + rng.normal(0, 0.3, (50_000, 40))
X = np.where(rng.random(X.shape) < 0.2, np.nan, X / X.std(axis=0))
y = causes[:, 0] + causes[:, 1] * causes[:, 2] + rng.logistic(size=50_000) > 2
start = time.perf_counter()
ConstrainedSVC(imputer=GPLVMImputer(accelerator="cpu")).fit(X, y)
pathlib.Path(sys.argv[1]).write_text(str(time.perf_counter() - start))
"""


def run(data: Path) -> list[Figure]:
    [split] = splits("dataset=physionet2012", f"dataset.path={data}")
    tuning = Contest([split], {"svm": SVM(), "grid": grid_searched_svc}).seconds
    split.train = np.r_[split.train, split.test]  # set a alone has too few deaths
    split = split.balanced_and_hidden(np.random.default_rng(0))
    imputer, X, y = split.imputer(), split.X[split.train], split.y[split.train]
    assert len(X) == ROWS

    rows = Rows.of(split.means(imputer)[split.train])
    signs, gamma = torch.tensor(2.0 * y - 1), torch.tensor([FIXED["gamma"]] * X.shape[1])
    with tempfile.NamedTemporaryFile() as file:
        torch.save([own_kernel(rows, gamma), signs], file.name)
        passes = {s: in_own_process(ONE_PASS, file.name, s) for s in ("fast", "DIFFCP", "MOREAU")}
    (fast, peak), stock = passes.pop("fast"), {name: s for name, (s, _) in passes.items()}
    layer = f"Forward and backward, {ROWS:,} rows, C = 1; the faster of {stock}"

    sampling, numbers = timed(lambda: imputer.posterior(X[:, : split.numbers]).sample(201))
    draws = [np.c_[draw, X[:, split.numbers :]].astype(float) for draw in numbers]
    machine = Machine(signs, torch.full_like(signs, FIXED["C"]), gamma)
    model = ConstrainedSVC(imputer=FrozenEstimator(imputer), **FIXED, **PAPERS_PENALTY)
    with threadpool_limits(1, "blas"):  # as in a fit
        lam = torch.tensor(200.0)
        ours, _ = timed(lambda: machine.train("deviation", rows, map(torch.tensor, draws), lam), 3)
    theirs, _ = timed(lambda: [SVC(**FIXED).fit(draw, y) for draw in draws[1:]], 3)
    whole, _ = timed(lambda: model.fit(X, y), 3)
    sampled = "200 sampled SVMs and the constrained one, against 200 SVC fits on the same draws"
    fitted = "A whole fit with its calibration, against the same loop; both draw their data sets"
    seconds, large_peak = in_own_process(LARGE_FIT)
    large = f"The default model with its imputer, on 50,000 made-up rows of 40: {seconds:.0f} s"
    return [
        speedup("csvm_layer_over_stock", fast, min(stock.values()), 20, layer),
        Figure(
            "csvm_layer_peak_gb",
            peak,
            layer,
            below=1.5,
            peer={s: p for s, (_, p) in passes.items()},
        ),
        speedup("csvm_200_draws_over_svc_loop", ours, theirs, 2, sampled),
        speedup(
            "csvm_whole_fit_over_svc_loop",
            whole,
            theirs + sampling,
            None,
            fitted,
            profiled(lambda: model.fit(X, y)),
        ),
        speedup(
            "svm_tuning_over_grid", *tuning.values(), 2, "Set a; 30 settings x 5 folds, 2 jobs"
        ),
        Figure("csvm_peak_gb_50k", large_peak, large, below=4),
    ]
