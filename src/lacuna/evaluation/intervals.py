"""Bootstrap intervals that resample patients, since one patient's episodes are not independent."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lacuna.core.splits import Outcome
from lacuna.evaluation.metrics import metrics_for

_CELLS_AT_ONCE = 500_000
Statistic = Callable[[np.ndarray], np.ndarray]  # from `[draws, rows]` weights to `[draws, ...]`


@dataclass(frozen=True)
class Resampled:
    """A statistic's `value` on the rows as they are, and on each resample of them."""

    value: np.ndarray
    draws: np.ndarray

    def __sub__(self, other: "Resampled") -> "Resampled":
        """The paired difference, for two statistics of one `Bootstrap`."""
        return Resampled(self.value - other.value, self.draws - other.draws)

    @property
    def limits(self) -> np.ndarray:
        """The 95% percentile interval, over the draws where the statistic is defined."""
        with warnings.catch_warnings(action="ignore"):  # of one that never is
            return np.nanquantile(self.draws, [0.025, 0.975], axis=0)

    @property
    def p(self) -> np.ndarray:
        """The two-sided p-value that the statistic is zero."""
        fewer = np.minimum((self.draws <= 0).sum(axis=0), (self.draws >= 0).sum(axis=0))
        return np.minimum(1, 2 * (fewer + 1) / ((~np.isnan(self.draws)).sum(axis=0) + 1))


@dataclass(frozen=True)
class Bootstrap:
    """`patients` has each row's patient. Equal arguments give equal resamples."""

    patients: np.ndarray
    draws: int = 1000
    seed: int = 0

    def resample(self, statistic: Statistic) -> Resampled:
        codes, distinct = pd.factorize(self.patients, sort=True)
        count, rng, values = len(distinct), np.random.default_rng(self.seed), []
        batch = max(1, _CELLS_AT_ONCE // len(codes))
        for start in range(0, self.draws, batch):
            picks = rng.integers(count, size=(min(batch, self.draws - start), count))
            weights = np.array([np.bincount(pick, minlength=count) for pick in picks], float)
            values.append(statistic(weights[:, codes]))
        return Resampled(statistic(np.ones((1, len(codes))))[0], np.concatenate(values))

    def metrics(
        self, outcome: Outcome, labels: np.ndarray, predictions: np.ndarray
    ) -> dict[str, Resampled]:
        metrics = metrics_for(outcome, predictions)
        found = self.resample(
            lambda weights: np.column_stack(
                [m(labels, predictions, weights) for m in metrics.values()]
            )
        )
        return dict(zip(metrics, map(Resampled, found.value, found.draws.T), strict=True))

    def intervals(
        self, outcome: Outcome, labels: np.ndarray, predictions: np.ndarray
    ) -> dict[str, tuple[float, float]]:
        found = self.metrics(outcome, labels, predictions)
        return {name: tuple(metric.limits.tolist()) for name, metric in found.items()}
