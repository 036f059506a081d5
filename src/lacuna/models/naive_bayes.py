"""Naive Bayes, on point estimates or on each cell's mean and variance."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from lacuna.models.imputing import Cells, ImputingHead, Part


@dataclass(frozen=True)
class Densities:
    """Each column's `[2, columns]` means and variances, without the label and with it.

    Both classes get one more row, spread like all rows, so no variance is zero and no share is 0
    or 1. A column of zeros and ones (`flags`) is Bernoulli, and any other Gaussian.
    """

    columns: np.ndarray
    flags: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    @classmethod
    def fit(cls, cells: Cells, labels: np.ndarray, part: Part) -> Self:
        given, values = cells.given[part.rows], cells.mean[part.rows]
        columns = part.columns & (np.ptp(values, axis=0) > 1e-9 * np.abs(values).max(axis=0))
        flags = (np.isin(given, [0, 1]) | np.isnan(given)).all(axis=0)
        noise = np.zeros(values.shape) if cells.variance is None else cells.variance[part.rows]
        weights = np.stack([~labels[part.rows], labels[part.rows]]) + 1 / len(values)
        weights /= weights.sum(axis=1, keepdims=True)
        means = weights @ values
        variances = [w @ ((values - m) ** 2 + noise) for w, m in zip(weights, means, strict=True)]
        kept = np.flatnonzero(columns)
        return cls(kept, flags[kept], means[:, kept], np.array(variances)[:, kept])

    @property
    def chosen(self) -> dict[str, Any]:
        return {"columns": len(self.columns)}

    def scores(self, cells: Cells, rows: np.ndarray) -> np.ndarray:
        """The log of the ratio of the two classes' densities, each averaged over the row's gaps."""
        at = np.ix_(rows, self.columns)
        values, noise = cells.mean[at], 0 if cells.variance is None else cells.variance[at]
        ones, logs = values[:, self.flags].clip(0, 1), []
        for mean, variance in zip(self.means, self.variances, strict=True):
            log = -(np.log(variance + noise) + (values - mean) ** 2 / (variance + noise)) / 2
            share = mean[self.flags].clip(1e-9, 1 - 1e-9)
            log[:, self.flags] = np.log(ones * share + (1 - ones) * (1 - share))
            logs.append(log.sum(axis=1))
        return logs[1] - logs[0]


@dataclass(repr=False, eq=False, kw_only=True)
class NaiveBayes(ImputingHead):
    """Takes a filled gap as if it had been measured."""

    def _fit_parts(self, cells: Cells, labels: np.ndarray, parts: list[Part]) -> list[Any]:
        return [Densities.fit(cells, labels, part) for part in parts]


@dataclass(repr=False, eq=False, kw_only=True)
class UncertainNaiveBayes(NaiveBayes):
    """A gap's variance adds to its class's in training, and widens both densities when scoring."""

    uses_variance: ClassVar[bool] = True
