"""Bootstrap intervals that resample patients, since one patient's episodes are not independent."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lacuna.evaluation.ranking import Folds

_CELLS_AT_ONCE = 500_000
# In cross-validation, two patients of different folds meet twice: each helps to train the model
# that scores the other. Resampling the predictions sees one of the two meetings, and so as little
# as half of the variance. docs/benchmarks.md has the coverage with and without this factor.
_WIDENING_FOR_FOLDS = math.sqrt(2)
Statistic = Callable[[np.ndarray], np.ndarray]  # from `[draws, rows]` weights to `[draws, ...]`


@dataclass(frozen=True)
class Resampled:
    """A statistic's `value` on the rows as they are, and on each resample of them.

    Attributes:
        widening: The limits and the p-value take each draw to be this many times as far from the
            value.
        bounds: What the statistic cannot exceed, and so nor can its limits.
    """

    value: np.ndarray
    draws: np.ndarray
    widening: float = 1
    bounds: tuple[float, float] = (-math.inf, math.inf)

    def __sub__(self, other: "Resampled") -> "Resampled":
        """The paired difference, for two statistics of one `Bootstrap`."""
        return Resampled(self.value - other.value, self.draws - other.draws, self.widening)

    @property
    def limits(self) -> np.ndarray:
        """The 95% percentile interval, over the draws where the statistic is defined."""
        with warnings.catch_warnings(action="ignore"):  # of one that never is
            return np.nanquantile(self._widened(), [0.025, 0.975], axis=0).clip(*self.bounds)

    @property
    def p(self) -> np.ndarray:
        """The two-sided p-value that the statistic is zero."""
        draws = self._widened()
        fewer = np.minimum((draws <= 0).sum(axis=0), (draws >= 0).sum(axis=0))
        return np.minimum(1, 2 * (fewer + 1) / ((~np.isnan(draws)).sum(axis=0) + 1))

    def _widened(self) -> np.ndarray:
        return self.draws + (self.widening - 1) * (self.draws - self.value)


@dataclass(frozen=True)
class Bootstrap:
    """`patients` has each row's patient. Equal arguments give equal resamples.

    Cross-validated predictions need each row's fold in `folds`. Metrics then rank rows within
    their fold, and intervals allow for the folds' models having learned from each other's rows.
    """

    patients: np.ndarray
    draws: int = 1000
    seed: int = 0
    folds: Folds = None

    def take(self, rows: np.ndarray) -> "Bootstrap":
        """The bootstrap of some of the rows."""
        folds = None if self.folds is None else self.folds[rows]
        return replace(self, patients=self.patients[rows], folds=folds)

    def resample(self, statistic: Statistic, highest: float = 1) -> Resampled:
        """A statistic, which lies between zero and `highest`, on each resample of the patients."""
        codes, distinct = pd.factorize(self.patients, sort=True)
        count, rng, values = len(distinct), np.random.default_rng(self.seed), []
        batch = max(1, _CELLS_AT_ONCE // len(codes))
        for start in range(0, self.draws, batch):
            picks = rng.integers(count, size=(min(batch, self.draws - start), count))
            weights = np.array([np.bincount(pick, minlength=count) for pick in picks], float)
            values.append(statistic(weights[:, codes]))
        [value] = statistic(np.ones((1, len(codes))))
        widening = 1 if self.folds is None else _WIDENING_FOR_FOLDS
        return Resampled(value, np.concatenate(values), widening, (0, highest))


def standard_error(values: np.ndarray, patients: np.ndarray) -> float:
    """The standard error of these rows' mean, allowing for several rows of one patient."""
    totals = pd.Series(values - values.mean()).groupby(patients).sum().to_numpy()
    return math.sqrt(totals @ totals * len(totals) / (len(totals) - 1)) / len(values)
