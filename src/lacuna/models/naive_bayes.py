"""Naive Bayes, on point estimates or on each cell's mean and variance."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from lacuna.models.imputing import Cells, ImputingHead, TrainingSet

_MOSTLY = 0.9  # with this share of one value, a Gaussian's tail would swamp every other column


@dataclass(frozen=True)
class Densities:
    """Each column's `[2, columns]` means and variances, without the label and with it.

    Both classes get one more row, spread like all rows, so no variance is zero and no share is 0
    or 1. A column with two values, or mostly one, is a flag: Bernoulli in whether it has its
    `usual` value, from which the nearest other is a `step` away. Any other column is Gaussian.
    """

    columns: np.ndarray
    usual: np.ndarray
    step: np.ndarray  # 0 where it is no flag
    means: np.ndarray
    variances: np.ndarray

    @classmethod
    def fit(cls, cells: Cells, labels: np.ndarray, part: TrainingSet) -> Self:
        given = cells.given[part.rows]
        columns = np.flatnonzero(part.columns & (np.fmin.reduce(given) < np.fmax.reduce(given)))
        usual, step = np.reshape([_as_flag(column) for column in given.T[columns]], (-1, 2)).T
        values, noise = _read(cells, part.rows, columns, usual, step)
        weights = np.stack([~labels[part.rows], labels[part.rows]]) + 1 / len(values)
        weights /= weights.sum(axis=1, keepdims=True)
        means = weights @ values
        variances = [w @ ((values - m) ** 2 + noise) for w, m in zip(weights, means, strict=True)]
        return cls(columns, usual, step, means, np.array(variances))

    @property
    def chosen(self) -> dict[str, Any]:
        return {"columns": len(self.columns)}

    def scores(self, cells: Cells, rows: np.ndarray) -> np.ndarray:
        """The log of the ratio of the two classes' densities, each averaged over the row's gaps."""
        values, noise = _read(cells, rows, self.columns, self.usual, self.step)
        flags, logs = self.step > 0, []
        for mean, variance in zip(self.means, self.variances, strict=True):
            log = -(np.log(variance + noise) + (values - mean) ** 2 / (variance + noise)) / 2
            ones, share = values[:, flags], mean[flags]
            log[:, flags] = np.log(ones * share + (1 - ones) * (1 - share))
            logs.append(log.sum(axis=1))
        return logs[1] - logs[0]


def _as_flag(column: np.ndarray) -> tuple[float, float]:
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    usual, is_flag = (
        values[counts.argmax()],
        len(values) == 2 or counts.max() >= _MOSTLY * counts.sum(),
    )
    return usual, np.abs(values[values != usual] - usual).min() * is_flag


def _read(
    cells: Cells, rows: np.ndarray, columns: np.ndarray, usual: np.ndarray, step: np.ndarray
) -> tuple[np.ndarray, np.ndarray | float]:
    """Each cell's mean, or for a flag the chance that it is unusual; and its variance."""
    at, flags = np.ix_(rows, columns), step > 0
    values = cells.mean[at]
    values[:, flags] = np.minimum(np.abs(values[:, flags] - usual[flags]) / step[flags], 1)
    return values, 0.0 if cells.variance is None else cells.variance[at]


@dataclass(repr=False, eq=False, kw_only=True)
class NaiveBayes(ImputingHead):
    """Takes a filled gap as if it had been measured."""

    def _fit_parts(self, cells: Cells, labels: np.ndarray, parts: list[TrainingSet]) -> list[Any]:
        return [Densities.fit(cells, labels, part) for part in parts]


@dataclass(repr=False, eq=False, kw_only=True)
class UncertainNaiveBayes(NaiveBayes):
    """A gap's variance adds to its class's in training, and widens both densities when scoring."""

    uses_variance: ClassVar[bool] = True
