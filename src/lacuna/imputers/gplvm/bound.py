"""The collapsed variational bound of Titsias and Lawrence (2010), for columns that have gaps."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from lacuna.imputers.gplvm.kernel import Kernel


@dataclass(frozen=True)
class Statistics:
    """The sufficient statistics of the bound, as sums over each column's observed scores y.

    Attributes:
        count: The `[columns]` numbers of observed rows.
        squares: The `[columns]` sums of squares, y'y.
        projection: The `[columns, inducing points]` products Psi1' y.
        psi2: The `[columns, inducing points, inducing points]` sums of E[k(z, x) k(x, z')].
    """

    count: Tensor
    squares: Tensor
    projection: Tensor
    psi2: Tensor

    @classmethod
    def of(cls, kernel: Kernel, mean: Tensor, variance: Tensor, scores: Tensor) -> Self:
        """Sum over `[rows, columns]` scores, whose q(x) have this `mean` and `variance`."""
        observed, y = (~scores.isnan()).to(scores.dtype), scores.nan_to_num()
        projection = y.T @ kernel.psi1(mean, variance)
        return cls(
            observed.sum(0), (y**2).sum(0), projection, kernel.psi2(mean, variance, observed)
        )

    def plus(self, other: Self, sign: int = 1) -> Self:
        """Return the statistics with the rows of `other` added, or with `sign=-1` taken away."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*(ours + sign * theirs for ours, theirs in pairs))


def collapsed_bound(kernel: Kernel, noise: Tensor, sums: Statistics) -> tuple[Tensor, Tensor]:
    """Return the bound without its KL term, and the weights w for which E[f(x)] = k(x, z) w.

    `noise` has each column's noise variance, and the weights are `[columns, inducing points]`.
    With K = k(z, z), A = K + Psi2 / noise and w = A^-1 Psi1' y / noise, a column of n values adds

        (log|K| - log|A| - n log(2 pi noise)
         + (w' Psi1' y - y'y - n amplitude + tr(K^-1 Psi2)) / noise) / 2
    """
    prior = kernel.among_inducing()
    prior_root = torch.linalg.cholesky(prior)
    root = torch.linalg.cholesky(prior + sums.psi2 / noise[:, None, None])
    weights = torch.cholesky_solve((sums.projection / noise[:, None])[..., None], root)[..., 0]
    volume = prior_root.diagonal().log().sum() - root.diagonal(0, 1, 2).log().sum(1)
    explained = (torch.cholesky_inverse(prior_root) * sums.psi2).sum((1, 2))
    fit = (
        (weights * sums.projection).sum(1)
        - sums.squares
        + explained
        - sums.count * kernel.amplitude
    )
    return (volume + (fit / noise - sums.count * (2 * math.pi * noise).log()) / 2).sum(), weights
