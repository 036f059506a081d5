"""Naive Bayes, on point estimates or on each cell's mean and variance."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from lacuna.models.imputing import Cells, ImputingHead, TrainingSet

# If one value fills this share of a column, a Gaussian would give the column's other values such
# extreme odds that no other column would count.
_MOSTLY = 0.9


@dataclass(frozen=True)
class Densities:
    """A fitted naive Bayes model of two classes: each column's distribution within each class.

    A column with two values, or with mostly one, is a flag: Bernoulli in whether it differs from
    its usual value. Any other column is Gaussian. Both classes get one imaginary row that is
    spread like all the rows, so no variance is zero and no probability is 0 or 1.

    Attributes:
        columns: The positions of the columns that the model uses.
        usual: The commonest value of each of those columns.
        step: For a flag, the distance from `usual` to the nearest other value; otherwise 0.
        means, variances: `[2, columns]`, for the rows without the label and the rows with it.
    """

    columns: np.ndarray
    usual: np.ndarray
    step: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    @classmethod
    def fit(cls, cells: Cells, labels: np.ndarray, part: TrainingSet) -> Self:
        """Estimate the densities from the rows and columns of `part`, given boolean labels."""
        given = cells.given[part.rows]
        columns = np.flatnonzero(part.columns & (np.fmin.reduce(given) < np.fmax.reduce(given)))
        usual, step = np.reshape([_as_flag(column) for column in given.T[columns]], (-1, 2)).T
        values, noise = _values_and_variances(cells, part.rows, columns, usual, step)
        weights = np.stack([~labels[part.rows], labels[part.rows]]) + 1 / len(values)
        weights /= weights.sum(axis=1, keepdims=True)
        means = weights @ values
        variances = [w @ ((values - m) ** 2 + noise) for w, m in zip(weights, means, strict=True)]
        return cls(columns, usual, step, means, np.array(variances))

    @property
    def chosen(self) -> dict[str, Any]:
        """What a run reports about the fit: the number of columns that it uses."""
        return {"columns": len(self.columns)}

    def scores(self, cells: Cells, rows: np.ndarray) -> np.ndarray:
        """Return these rows' log ratio of the two classes' densities, averaged over their gaps."""
        values, noise = _values_and_variances(cells, rows, self.columns, self.usual, self.step)
        flags, logs = self.step > 0, []
        for mean, variance in zip(self.means, self.variances, strict=True):
            log = -(np.log(variance + noise) + (values - mean) ** 2 / (variance + noise)) / 2
            ones, share = values[:, flags], mean[flags]
            log[:, flags] = np.log(ones * share + (1 - ones) * (1 - share))
            logs.append(log.sum(axis=1))
        return logs[1] - logs[0]


def _as_flag(column: np.ndarray) -> tuple[float, float]:
    """Return a column's `usual` value and its `step`, as `Densities` describes them."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    usual = values[counts.argmax()]
    if len(values) == 2 or counts.max() >= _MOSTLY * counts.sum():
        return usual, np.abs(values[values != usual] - usual).min()
    return usual, np.zeros_like(usual)


def _values_and_variances(
    cells: Cells, rows: np.ndarray, columns: np.ndarray, usual: np.ndarray, step: np.ndarray
) -> tuple[np.ndarray, np.ndarray | float]:
    """Return each cell's mean (for a flag, the chance that it is unusual) and its variance."""
    at, flags = np.ix_(rows, columns), step > 0
    values = cells.mean[at]
    values[:, flags] = np.minimum(np.abs(values[:, flags] - usual[flags]) / step[flags], 1)
    return values, 0.0 if cells.variance is None else cells.variance[at]


@dataclass(repr=False, eq=False, kw_only=True)
class NaiveBayes(ImputingHead):
    """A calibrated naive Bayes classifier that takes a filled gap as if it had been measured.

    A column is modelled as Gaussian, or as Bernoulli if it has two values or mostly one. The
    settings, such as `imputer`, `balance` and `lasso`, are those of the base class.

    Example:
        >>> from lacuna.imputers.mean import MeanImputer
        >>> X = np.random.default_rng(0).normal(size=(100, 2))
        >>> model = NaiveBayes(imputer=MeanImputer()).fit(X, X[:, 0] > 0)
        >>> model.predict([[-2, np.nan], [2, np.nan]]).tolist()
        [False, True]
    """

    def _fit_parts(self, cells: Cells, labels: np.ndarray, parts: list[TrainingSet]) -> list[Any]:
        return [Densities.fit(cells, labels, part) for part in parts]


@dataclass(repr=False, eq=False, kw_only=True)
class UncertainNaiveBayes(NaiveBayes):
    """A naive Bayes classifier that counts a filled gap for less, the less certain it is.

    In training, a gap's posterior variance is added to its class's variance. In scoring, it widens
    both classes' densities. The `imputer` must have a posterior, as `GPLVMImputer` has.

    Example:
        >>> from lacuna.imputers.gplvm import GPLVMImputer
        >>> X = np.random.default_rng(0).normal(size=(100, 2))
        >>> model = UncertainNaiveBayes(imputer=GPLVMImputer(steps=2)).fit(X, X[:, 0] > 0)
        >>> known, unknown = model.predict_proba([[2, 0], [np.nan, 0]])[:, 1]
        >>> bool(known > 0.99), bool(0.1 < unknown < 0.9)
        (True, True)
    """

    uses_variance: ClassVar[bool] = True
