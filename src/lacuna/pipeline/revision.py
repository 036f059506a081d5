"""Adapts a fitted model's output to a new site, in the steps of Steyerberg et al. (2004)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from lacuna.core.blocks import Matrix, total_variance
from lacuna.core.splits import Split
from lacuna.evaluation.intervals import standard_error
from lacuna.models.head import in_row_order
from lacuna.targets import Target

STEPS = INTERCEPT, SLOPE, REFIT = "intercept", "intercept and slope", "refit"
_SLOPES = (0.05, 5)  # A slope stays positive, so that chance cannot reverse the ranking.
_LARGEST_SHIFT = 10  # in usual scores; it keeps the intercept of an absent class finite
_FREEDOMS = 4.0 ** np.arange(-1, 6)  # inverse penalties, times the columns' total variance
_ALL_BUT_FREE = 10  # A column that is this much larger than the others escapes their penalty.


@dataclass(frozen=True, eq=False)
class Revision:
    """New scores, such as log odds, as a linear function of the old scores and of the columns.

    Attributes:
        step: Which of `STEPS` it is.
        slope: `[scores, scores]` weights of the old scores.
        coef: `[scores, columns]` weights of the model's columns. Only a refit has them.
        centre: Each column's mean, if the columns are in their own units. A gap counts as it.
    """

    step: str
    intercept: np.ndarray
    slope: np.ndarray
    coef: np.ndarray | None = None
    centre: np.ndarray | None = None

    def scores(self, old: np.ndarray, X: Matrix) -> np.ndarray:
        """The revised scores of rows that have these old scores and these columns."""
        revised = old @ self.slope.T + self.intercept
        return revised if self.coef is None else revised + _centred(X, self.centre) @ self.coef.T


@dataclass(frozen=True)
class Site:
    """The labelled rows of a new site: the old model's `scores`, its columns `X`, and the labels.

    Attributes:
        is_scaled: Whether the columns are on a common scale, as a penalty needs.
    """

    target: Target
    scores: np.ndarray
    X: Matrix
    labels: pd.Series
    is_scaled: bool = True

    def take(self, rows: np.ndarray) -> "Site":
        """The rows at these positions."""
        parts = self.scores[rows], self.X[rows], self.labels.iloc[rows]
        return Site(self.target, *parts, self.is_scaled)

    @property
    def encoded(self) -> np.ndarray:
        """The labels as a model learns them."""
        return self.target.encode(self.labels.to_numpy())


@dataclass(frozen=True)
class Choice:
    """The revision that was chosen, its cross-validated output, and each step's mean error."""

    revision: Revision
    out_of_fold: np.ndarray
    errors: dict[str, float]


def recalibrate(site: Site, step: str) -> Revision:
    """Fit the intercept, and for `SLOPE` also the slope, by penalised maximum likelihood."""
    target, encoded, count = site.target, site.encoded, site.scores.shape[1]
    centre, unit = site.scores.mean(axis=0), target.score_scale(encoded)

    def revision(point: np.ndarray) -> Revision:
        slope = point[count] if step == SLOPE else 1.0
        return Revision(step, point[:count] * unit + (1 - slope) * centre, slope * np.eye(count))

    def misfit(point: np.ndarray) -> float:
        scores = revision(point).scores(site.scores, None)
        return (target.misfit(scores, encoded) + target.few_events_penalty(scores)) / len(encoded)

    start, bounds = [0.0] * count, [(-_LARGEST_SHIFT, _LARGEST_SHIFT)] * count
    if step == SLOPE:
        start, bounds = [*start, 1.0], [*bounds, _SLOPES]  # type: ignore[list-item]
    return revision(minimize(misfit, start, bounds=bounds, tol=1e-10).x)


def refit(site: Site, freedom: float) -> Revision:
    """Recalibrate, and let each column correct the old model under an L2 penalty.

    With no `freedom` this is recalibration, and with much it is a linear model of the new site.
    """
    means = None if site.is_scaled else pd.DataFrame(site.X).mean().fillna(0).to_numpy()
    target, X, count = site.target, _centred(site.X, means), site.scores.shape[1]
    factors = (
        np.ones(X.shape[1]) if site.is_scaled else 1 / np.where(np.ptp(X, 0), X.std(0), np.inf)
    )
    factors = factors * np.sqrt(freedom / total_variance(X * factors))
    centre, weight = site.scores.mean(axis=0), _ALL_BUT_FREE / (site.scores.std() or 1)
    parts = [(site.scores - centre) * weight, X * factors]
    both = sparse.hstack(parts, format="csr") if sparse.issparse(X) else np.hstack(parts)
    coef, intercept = target.fit_line(target.linear_solver(), 1, both, site.encoded)
    slope = coef[:, :count] * weight
    return Revision(REFIT, intercept - slope @ centre, slope, coef[:, count:] * factors, means)


@threadpool_limits.wrap(limits=1)  # as for `Linear`
def choose(site: Site, patients: np.ndarray, splits: list[Split]) -> Choice:
    """Take the simplest step whose cross-validated error is within one SE of the best step's."""
    target, labels = site.target, site.labels
    for rows, _ in splits:
        target.check_tuning_rows(site.encoded[rows])

    def tried(fit: Callable[[Site], Revision]) -> tuple[np.ndarray, np.ndarray, Callable]:
        parts = [
            fit(site.take(rows)).scores(site.scores[held_out], site.X[held_out])
            for rows, held_out in splits
        ]
        output = target.output(in_row_order(parts, splits))
        predicted = target.predictions(output, labels.index)
        return target.row_errors(*target.arrays(labels, predicted)), output, fit

    trials = {step: tried(partial(recalibrate, step=step)) for step in (INTERCEPT, SLOPE)}
    for freedom in _FREEDOMS:  # until the error rises, since weak penalties are slow to fit
        trial = tried(partial(refit, freedom=freedom))
        if REFIT in trials and trial[0].mean() >= trials[REFIT][0].mean():
            break
        trials[REFIT] = trial
    least = min((errors for errors, *_ in trials.values()), key=np.mean)
    output, fit = next(
        (output, fit)
        for errors, output, fit in trials.values()
        if (errors - least).mean() <= standard_error(errors - least, patients)
    )
    return Choice(fit(site), output, {step: float(own[0].mean()) for step, own in trials.items()})


def _centred(X: Matrix, means: np.ndarray | None) -> Matrix:
    """The columns less their means, with zero for a gap. Standardised columns need no `means`."""
    if sparse.issparse(X):
        return sparse.csr_array((np.nan_to_num(X.data), X.indices, X.indptr), X.shape)
    return np.nan_to_num(X if means is None else X - means)
