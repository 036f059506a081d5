"""Bootstrap intervals that resample patients, since one patient's episodes are not independent."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from lacuna.core.splits import Outcome
from lacuna.evaluation.metrics import metrics_for

_CELLS_AT_ONCE = 500_000
Statistic = Callable[[np.ndarray], np.ndarray]  # from `[draws, rows]` weights to `[draws, ...]`


@dataclass(frozen=True)
class Difference:
    """With its 95% interval, and the two-sided p-value that there is none."""

    value: float
    low: float
    high: float
    p: float


@dataclass(frozen=True)
class Bootstrap:
    """`patients` has each row's patient. Equal arguments give equal resamples."""

    patients: np.ndarray
    draws: int = 1000
    seed: int = 0

    def resample(self, statistic: Statistic) -> np.ndarray:
        codes, distinct = pd.factorize(self.patients, sort=True)
        count, rng, values = len(distinct), np.random.default_rng(self.seed), []
        batch = max(1, _CELLS_AT_ONCE // len(codes))
        for start in range(0, self.draws, batch):
            picks = rng.integers(count, size=(min(batch, self.draws - start), count))
            weights = np.array([np.bincount(pick, minlength=count) for pick in picks], float)
            values.append(statistic(weights[:, codes]))
        return np.concatenate(values)

    def estimate(self, statistic: Statistic) -> np.ndarray:
        """`[3, ...]`: the statistic, and its 95% percentile limits where it is defined."""
        whole = statistic(np.ones((1, len(self.patients))))
        return np.concatenate([whole, _limits(self.resample(statistic))])

    def intervals(
        self, outcome: Outcome, labels: np.ndarray, predictions: np.ndarray
    ) -> dict[str, tuple[float, float]]:
        names, statistic = _every_metric(outcome, labels, predictions)
        return dict(zip(names, map(tuple, self.estimate(statistic)[1:].T.tolist()), strict=True))

    def differences(
        self, outcome: Outcome, labels: np.ndarray, first: np.ndarray, second: np.ndarray
    ) -> dict[str, Difference]:
        """Each metric of the `first` predictions less that of the `second`, pair by pair."""
        (names, ours), (_, theirs) = map(partial(_every_metric, outcome, labels), (first, second))

        def gain(weights: np.ndarray) -> np.ndarray:
            return ours(weights) - theirs(weights)

        found = self.resample(gain)
        fewer = np.minimum((found <= 0).sum(axis=0), (found >= 0).sum(axis=0))
        p = np.minimum(1, 2 * (fewer + 1) / ((~np.isnan(found)).sum(axis=0) + 1))
        table = np.vstack([gain(np.ones((1, len(labels)))), _limits(found), p])
        return {name: Difference(*row) for name, row in zip(names, table.T.tolist(), strict=True)}


def _every_metric(
    outcome: Outcome, labels: np.ndarray, predictions: np.ndarray
) -> tuple[list[str], Statistic]:
    metrics = metrics_for(outcome, predictions)
    return list(metrics), lambda weights: np.column_stack(
        [metric(labels, predictions, weights) for metric in metrics.values()]
    )


def _limits(values: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # of a statistic that no draw has
        return np.nanquantile(values, [0.025, 0.975], axis=0)
