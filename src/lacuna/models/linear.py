"""Logistic or ridge regression: the "raw" baseline of Malone et al., and EP-md's head."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from threadpoolctl import threadpool_limits

from lacuna.core.blocks import Matrix, total_variance
from lacuna.core.parameters import Positive
from lacuna.core.progress import activity
from lacuna.core.splits import Split
from lacuna.models.head import Head, in_row_order

# Values of C times the rows' total variance, which makes one grid suit features of any scale.
_GRID = 2.0 ** np.arange(-8, 15)
_EXPECTED = {True: 9, False: 7}  # places in the grid, for classes and for numbers
_IMPOSSIBLE = -1e3  # a logit


@dataclass(repr=False, eq=False, kw_only=True)
class Linear(Head):
    """An L2-penalised linear model. `C` is the inverse of the penalty; None tunes it.

    The search starts from a strong penalty and steps by factors of two, downhill, until the
    validation loss rises. That avoids the weak penalties, which are slow to fit.

    Args:
        prior: Expect the penalty to be within about a factor of two of a usual one.
    """

    C: Positive | None = None
    prior: bool = False

    # L-BFGS alternates between NumPy's and SciPy's BLAS, whose idle threads fight for the cores.
    @threadpool_limits.wrap(limits=1)
    def _tune_and_fit(self, X: Matrix, target: np.ndarray, splits: list[Split]) -> np.ndarray:
        grid = np.array([self.C]) if self.C else _GRID / total_variance(X)
        solvers = [self._solver() for _ in splits]
        scores: dict[int, np.ndarray] = {}
        losses: dict[int, float] = {}
        start = _EXPECTED[self._classifies()] if self.prior and not self.C else len(grid) // 3

        def improves(step: int) -> bool:
            parts = [
                _scores(X[held_out], *self._solve(solver, grid[step], X[fit], target[fit]))
                for solver, (fit, held_out) in zip(solvers, splits, strict=True)
            ]
            scores[step] = in_row_order(parts, splits)
            best = min(losses.values(), default=np.inf)
            losses[step] = self._loss(scores[step], target)
            if self.prior:
                losses[step] = self._misfit(scores[step], target) + (step - start) ** 2 / 2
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
        self.coef_, self.intercept_ = self._solve(self._solver(), grid[best], X, target)
        return scores[best]

    def _solver(self) -> Any:
        if self._classifies():
            return LogisticRegression(warm_start=True, max_iter=1000)
        return Ridge(solver="sparse_cg")

    def _solve(
        self, solver: Any, C: float, X: Matrix, target: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        unit = 1.0
        if self._classifies():
            solver.set_params(C=C).fit(X, target)
        else:  # a power of two rounds nothing, and keeps the squares within single precision
            unit = 2.0 ** np.frexp(np.abs(target).max())[1]
            solver.set_params(alpha=1 / C).fit(X, target / unit)
        coef = np.array(solver.coef_, float, ndmin=2) * unit
        intercept = np.array(solver.intercept_, float, ndmin=1) * unit
        if not self._classifies() or len(solver.classes_) == len(self.classes_):
            return coef, intercept
        # This fold lacks a rare class. If that leaves two, the first is the reference, at zero.
        every_coef = np.zeros((len(self.classes_), X.shape[1]))
        every_intercept = np.where(np.isin(range(len(self.classes_)), target), 0, _IMPOSSIBLE)
        fitted = solver.classes_[-len(coef) :]
        every_coef[fitted], every_intercept[fitted] = coef, intercept
        return every_coef, every_intercept

    def _scores(self, X: Matrix) -> np.ndarray:
        return _scores(X, self.coef_, self.intercept_)


def _scores(X: Matrix, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    return X @ coef.T + intercept
