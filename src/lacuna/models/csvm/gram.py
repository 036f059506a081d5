"""A kernel matrix as the solver needs it: whole, or as a product of thin factors.

Products with a vector go through NumPy's BLAS, which is the faster at them. Factorisations go
through torch, so that only one library's threads are ever busy.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import torch
from scipy.linalg.blas import get_blas_funcs
from torch import Tensor


@dataclass(frozen=True)
class Dense:
    """A kernel matrix K that is held whole.

    Attributes:
        matrix: The symmetric `[rows, rows]` matrix.
        gradient_steps: How many of the solver's gradient steps cost as much as a few solves.
    """

    matrix: Tensor
    gradient_steps: ClassVar[int] = 200

    def times(self, vector: np.ndarray) -> np.ndarray:
        """Return K @ vector."""
        matrix = self.matrix.numpy().T
        return get_blas_funcs("symv", [matrix])(1.0, matrix, vector).astype(float, copy=False)

    def solve(self, rows: Tensor, ridge: Tensor, sides: Tensor) -> Tensor:
        """Return (K[rows, rows] + diag(ridge))^-1 @ sides, where `sides` is `[rows, count]`."""
        block = self.matrix.index_select(0, rows).gather(1, rows.expand(len(rows), -1))
        return _solve_with_ridge(block, ridge, sides)

    def minus(self, factor: Tensor) -> Self:
        """Return the kernel K - factor @ factor'."""
        return type(self)(self.matrix.to(factor.dtype).addmm(factor, factor.T, alpha=-1))


@dataclass(frozen=True)
class LowRank:
    """The kernel matrix K = factor diag(signs) factor' + diag(diagonal), which is never formed.

    `factor` is `[rows, rank]`, and each of `signs` is 1 or -1. It has the methods of `Dense`.
    """

    factor: Tensor
    signs: Tensor
    diagonal: Tensor
    gradient_steps: ClassVar[int] = 30

    def times(self, vector: np.ndarray) -> np.ndarray:
        """Return K @ vector."""
        factor = self.factor.numpy()
        inner = self.signs.numpy() * (vector.astype(factor.dtype) @ factor)
        return factor @ inner + self.diagonal.numpy() * vector

    def solve(self, rows: Tensor, ridge: Tensor, sides: Tensor) -> Tensor:
        """Return (K[rows, rows] + diag(ridge))^-1 @ sides, where `sides` is `[rows, count]`."""
        factor, ridge = self.factor[rows], self.diagonal[rows] + ridge
        if len(rows) <= 2 * len(self.signs):
            return _solve_with_ridge((factor * self.signs) @ factor.T, ridge, sides)
        # Woodbury's identity leaves only a system of the size of the rank to solve.
        root = ridge.sqrt()[:, None]
        factor, sides = factor.div_(root), sides / root
        core = factor.T @ factor + self.signs.diag()
        return (sides - factor @ torch.linalg.solve(core, factor.T @ sides)) / root

    def minus(self, factor: Tensor) -> Self:
        """Return the kernel K - factor @ factor'."""
        signs = torch.cat([self.signs, -factor.new_ones(factor.shape[1])])
        return replace(self, factor=torch.hstack([self.factor, factor]), signs=signs)


Gram = Dense | LowRank


def _solve_with_ridge(block: Tensor, ridge: Tensor, sides: Tensor) -> Tensor:
    block.diagonal().add_(ridge)
    root, failed = torch.linalg.cholesky_ex(block)
    if failed:  # Rounding can leave a kernel just short of positive definite.
        return torch.linalg.solve(block, sides)
    half = torch.linalg.solve_triangular(root, sides, upper=False)
    return torch.linalg.solve_triangular(root.mT, half, upper=True)
