"""Logistic or ridge regression: the "raw" baseline of Malone et al., and EP-md's head."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from lacuna.core.blocks import Matrix, total_variance
from lacuna.core.parameters import Positive
from lacuna.core.progress import activity
from lacuna.core.splits import Split
from lacuna.models.head import Head, in_row_order
from lacuna.targets.base import Link

# Values of C times the rows' total variance, which makes one grid suit features of any scale.
_GRID = 2.0 ** np.arange(-8, 15)


@dataclass(repr=False, eq=False, kw_only=True)
class Linear(Head):
    """An L2-penalised linear model. `C` is the inverse of the penalty; None tunes it.

    The search starts from a strong penalty and steps by factors of two, downhill, until the
    tuning loss rises. That avoids the weak penalties, which are slow to fit.

    Args:
        prior: Expect the penalty to be within about a factor of two of a usual one.

    >>> X = np.linspace(-2, 2, 40)[:, None]
    >>> Linear().fit(X, X[:, 0] > 0).predict([[-1.0], [1.0]]).tolist()
    [False, True]
    >>> Linear(outcome="number").fit(X, 3 * X[:, 0]).predict([[1.0]]).round(1).tolist()
    [3.0]
    """

    C: Positive | None = None
    prior: bool = False

    # L-BFGS alternates between NumPy's and SciPy's BLAS, whose idle threads fight for the cores.
    @threadpool_limits.wrap(limits=1)
    def _tune_and_fit(self, X: Matrix, target: np.ndarray, splits: list[Split]) -> np.ndarray:
        grid = np.array([self.C]) if self.C else _GRID / total_variance(X)
        kind = self.target_
        solvers = [kind.linear_solver() for _ in splits]
        scores: dict[int, np.ndarray] = {}
        losses: dict[int, float] = {}
        start = kind.usual_penalty if self.prior and not self.C else len(grid) // 3

        def improves(step: int) -> bool:
            parts = [
                _scores(X[held_out], *kind.fit_line(solver, grid[step], X[fit], target[fit]))
                for solver, (fit, held_out) in zip(solvers, splits, strict=True)
            ]
            scores[step] = in_row_order(parts, splits)
            best = min(losses.values(), default=np.inf)
            losses[step] = kind.loss(scores[step], target)
            if self.prior:
                losses[step] = kind.misfit(scores[step], target) + (step - start) ** 2 / 2
            return losses[step] < best

        with activity("Tuning the penalty"):
            step = start
            while step < len(grid) and improves(step):
                step += 1
            if step == start + 1:
                step = start - 1
                while step >= 0 and improves(step):
                    step -= 1
        best = min(losses, key=losses.__getitem__)
        self.chosen_ = {"C": float(grid[best])}
        self.curve_ = [losses[step] for step in sorted(losses)]
        self.coef_, self.intercept_ = kind.fit_line(kind.linear_solver(), grid[best], X, target)
        return scores[best]

    def link(self) -> Link:
        """The formula from the scores to a prediction, as `Target.link` gives it."""
        return self.target_.link()

    def _scores(self, X: Matrix) -> np.ndarray:
        return _scores(X, self.coef_, self.intercept_)


def _scores(X: Matrix, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    return X @ coef.T + intercept
