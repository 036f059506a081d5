"""The RBF kernel, and its expectation when the inputs are Gaussian."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from lacuna.core.errors import LacunaError

_MOST_TERMS = 1000


@dataclass(frozen=True)
class Rows:
    """Rows whose cells are independent Gaussians, which is how an SVM sees filled gaps.

    Attributes:
        mean: The `[rows, columns]` values.
        variance: Their variances, with 0 for an observed cell. None means that all are certain.
    """

    mean: Tensor
    variance: Tensor | None = None

    @classmethod
    def of(cls, mean: np.ndarray, variance: np.ndarray | None = None) -> Self:
        """Wrap NumPy arrays, sharing their memory where they are writable."""
        # A stored array may be read-only, which torch warns of.
        arrays = (np.require(a, requirements="W") for a in (mean, variance) if a is not None)
        return cls(*map(torch.from_numpy, arrays))

    def __len__(self) -> int:
        return len(self.mean)

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self.mean[index], None if self.variance is None else self.variance[index])

    @property
    def uncertain(self) -> Tensor:
        """The `[columns]` mask of the columns in which some row has a variance."""
        return (self.mean[:0] if self.variance is None else self.variance).any(dim=0)

    def to(self, dtype: torch.dtype) -> Self:
        """Return the rows in another floating-point precision."""
        variance = None if self.variance is None else self.variance.to(dtype)
        return type(self)(self.mean.to(dtype), variance)


class PreparedPoints:
    """The second argument of `expected_rbf`, prepared once so that many calls are quick.

    In a column where the first argument is certain, the kernel's logarithm is a quadratic in that
    argument's value, and its coefficients are computed here.
    """

    def __init__(self, points: Rows, gamma: Tensor) -> None:
        self._centre, self._gamma = points.mean.mean(dim=0), gamma
        z = points.mean - self._centre
        variance = torch.zeros_like(z) if points.variance is None else points.variance
        # The points are stored transposed, which makes it quick to pick some of the columns.
        self._points = Rows(*(each.T.contiguous() for each in (z, variance)))
        u = 1 + 2 * gamma * variance
        self._constants = (-u.log() / 2 - gamma * z**2 / u).T.contiguous()
        self._constant, self._uncertain = self._constants.sum(dim=0), points.uncertain
        squares = (-gamma / u)[:, self._uncertain]
        self._factors = torch.column_stack([2 * gamma * z / u, squares, z.new_ones(len(z))])

    def expected_rbf(self, rows: Rows) -> Tensor:
        """Return the `[rows, points]` expected kernel between `rows` and these points."""
        rows, gaps = Rows(rows.mean - self._centre, rows.variance), rows.uncertain
        x = rows.mean * ~gaps
        shared = -x.square() @ (self._gamma * ~self._uncertain)
        left = torch.column_stack([x, x[:, self._uncertain].square(), shared])
        log = torch.addmm(self._constant - self._constants[gaps].sum(dim=0), left, self._factors.T)
        if gaps.any():
            own = self._points[gaps]
            points = Rows(own.mean.T, None if own.variance is None else own.variance.T)
            for left, right in _series(rows[:, gaps], points, self._gamma[gaps]):
                log.addmm_(left, right.T)
        return log.exp_()


def expected_rbf(first: Rows, second: Rows, gamma: Tensor) -> Tensor:
    """Return E exp(-sum_d gamma_d (x_d - z_d)^2) for each row x of `first` and z of `second`.

    The result is `[len(first), len(second)]`, and `gamma` has a value for each column d.
    """
    return _logarithm(first, second, gamma).exp_()


def own_kernel(rows: Rows, gamma: Tensor) -> Tensor:
    """Return the `[rows, rows]` expected kernel among the same rows.

    Its diagonal is 1, because a patient's gaps hold the same values on both sides.
    """
    return _logarithm(rows, rows, gamma).fill_diagonal_(0).exp_()


def _logarithm(first: Rows, second: Rows, gamma: Tensor) -> Tensor:
    # Without centring, the large squares below would lose their precision when subtracted.
    centre = second.mean.detach().mean(dim=0)
    first, second = (Rows(rows.mean - centre, rows.variance) for rows in (first, second))
    gamma, uncertain = gamma.to(centre.dtype), first.uncertain | second.uncertain
    if not uncertain.any():
        return _certain(first.mean, second.mean, gamma)
    log = _certain(first.mean[:, ~uncertain], second.mean[:, ~uncertain], gamma[~uncertain])
    for left, right in _series(first[:, uncertain], second[:, uncertain], gamma[uncertain]):
        log.addmm_(left, right.T)
    return log


def _certain(x: Tensor, z: Tensor, gamma: Tensor) -> Tensor:
    left = torch.column_stack([2 * gamma * x, -x.square() @ gamma, x.new_ones(len(x))])
    return left @ torch.column_stack([z, z.new_ones(len(z)), -z.square() @ gamma]).T


def _series(first: Rows, second: Rows, gamma: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield pairs (left, right) for which the sum of left @ right' is the kernel's logarithm.

    A column gives -log(w) / 2 - gamma (mean_x - mean_z)^2 / w, where w = 1 + 2 gamma (var_x +
    var_z). With u = 1 + 2 gamma var and s = 1 - 1 / u, w is u_x u_z (1 - s_x s_z). So both parts
    are power series in s_x s_z, and no `[rows, rows, columns]` array is needed. The first term is
    exact where either side is certain.
    """
    u_x, u_z = (
        1 + 2 * gamma * (torch.zeros_like(rows.mean) if rows.variance is None else rows.variance)
        for rows in (first, second)
    )
    s_x, s_z = 1 - 1 / u_x, 1 - 1 / u_z
    terms = _terms_needed(s_x.detach().amax(0) * s_z.detach().amax(0))
    for power in range(int(terms.max())):
        at = terms > power
        x, z, power_x, power_z = first.mean[:, at], second.mean[:, at], s_x[:, at], s_z[:, at]
        power_x, power_z = power_x**power, power_z**power
        a, b = gamma[at] * power_x / u_x[:, at], power_z / u_z[:, at]
        left, right = [-a * x**2, 2 * a * x, -a], [b, b * z, b * z**2]
        if power:
            left.append(power_x / (2 * power))
            right.append(power_z)
        else:
            left += [-u_x.log().sum(1) / 2, x.new_ones(len(x))]
            right += [z.new_ones(len(z)), -u_z.log().sum(1) / 2]
        yield torch.column_stack(left), torch.column_stack(right)


def _terms_needed(ratio: Tensor) -> Tensor:
    """Return how many terms each column's series needs to get half of the digits right."""
    terms = (math.log(torch.finfo(ratio.dtype).eps) / 2 / ratio.log()).abs().ceil().clamp(min=1)
    if terms.max() > _MOST_TERMS:
        raise LacunaError(
            "gamma is too large for the variance of the gaps; lower it, or standardise the columns"
        )
    return terms
