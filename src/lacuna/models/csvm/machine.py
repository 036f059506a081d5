"""Training of one SVM with given settings: plain, or with a penalty of Hu and Du (2020)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
import torch
from torch import Tensor

from lacuna.models.csvm.gram import Dense, Gram, LowRank
from lacuna.models.csvm.kernel import Rows, expected_rbf, own_kernel
from lacuna.models.csvm.solver import ROUGH, Dual

Method = Literal["expected_kernel", "deviation", "squared_similarity", "linear_similarity"]
Loss = Literal["hinge", "squared_hinge"]
_BLOCK = 1024  # The kernel among this many rows fits in the processor's cache.


@dataclass(frozen=True)
class Expansion:
    """A weight vector in the kernel's feature space: w = sum_j weights_j E phi(points_j)."""

    points: Rows
    weights: Tensor

    def at(self, rows: Rows, gamma: Tensor) -> Tensor:
        """Return E <w, phi(x)> for each row x, which is its decision without the bias."""
        rows, parts = rows.to(self.points.mean.dtype), []
        for block in _blocks(len(rows)):
            total = self.weights.new_zeros(len(rows[block]))
            for own in _blocks(len(self.points)):
                kernel = expected_rbf(rows[block], self.points[own], gamma)
                total = total + kernel @ self.weights[own].to(kernel.dtype)
            parts.append(total)
        return torch.cat(parts)

    @classmethod
    def sum(cls, terms: Sequence[Self], factors: Tensor) -> Self:
        """Return the sum of the `terms` times their `factors`.

        The terms must all share the same points, or all have points without variance.
        """
        weights = [factor * term.weights for factor, term in zip(factors, terms, strict=True)]
        if all(term.points is terms[0].points for term in terms):
            return cls(terms[0].points, torch.stack(weights).sum(dim=0))
        return cls(Rows(torch.cat([term.points.mean for term in terms])), torch.cat(weights))


@dataclass
class Machine:
    """Trains SVMs on different completions of the same patients' rows.

    Args:
        signs: Each row's class, as 1 or -1.
        costs: Each row's C.
        gamma: Each column's inverse squared width.
        loss: The loss of a margin error.
        landmarks: If given, the kernel is Nystrom's approximation on these rows, with an exact
            diagonal.
        layer: If an `SVMLayer` is given, it solves each SVM, and all results are differentiable.
    """

    signs: Tensor
    costs: Tensor
    gamma: Tensor
    loss: Loss = "hinge"
    landmarks: Rows | None = None
    layer: Callable[..., tuple[Tensor, Tensor]] | None = None

    def train(
        self, method: Method, rows: Rows, draws: Iterable[Tensor], lam: Tensor
    ) -> tuple[Expansion, Tensor]:
        """Train an SVM by this method, and return its weight vector and its bias.

        Args:
            method: "expected_kernel" uses only `rows`; the others use only `draws` and `lam`.
            rows: Each cell's mean and variance.
            draws: `[rows, columns]` completions. The constrained SVM is trained on the first, and
                a sampled SVM on each of the others.
            lam: The weight of the penalty's mean over the sampled SVMs.
        """
        if method == "expected_kernel":
            return self.plain(rows)
        fresh = next(draws := iter(draws))
        sampled = self.sampled(draws)
        return self.constrained(fresh, sampled, method, lam.double() / len(sampled))

    def plain(self, rows: Rows) -> tuple[Expansion, Tensor]:
        """Return the weight vector and the bias of an SVM on the expected kernel of `rows`."""
        gram = self._gram(rows)
        weights, bias = self._solve(gram, self.signs, self.costs)
        return self._expansion(rows, gram, weights), bias

    def sampled(self, draws: Iterable[Tensor]) -> list[Expansion]:
        """Train a plain SVM on each completion, and return their weight vectors."""
        if self.layer is not None:
            return [self.plain(Rows(draw))[0] for draw in draws]
        found, weights, precision = [], None, torch.float32
        for draw in draws:
            expansion, weights = self._roughly(Rows(draw.to(precision)), weights)
            found.append(expansion)
            precision = expansion.points.mean.dtype
        return found

    def _roughly(self, rows: Rows, start: np.ndarray | None) -> tuple[Expansion, np.ndarray]:
        """Solve to libsvm's tolerance, from the dual weights `start`; return the new ones too.

        Single precision is twice as fast, and is enough if gradient steps alone converge.
        """
        gram = self._gram(rows)
        dual = self._dual(gram, self.signs, self.costs)
        if rows.mean.dtype == torch.float64:
            weights, _ = dual.solve(ROUGH, start)
        else:
            weights, solved = dual.descend(ROUGH, start, 3 * gram.gradient_steps)
            if not solved:
                return self._roughly(rows.to(torch.float64), weights)
        return self._expansion(rows, gram, torch.from_numpy(weights)), weights

    def constrained(
        self, fresh: Tensor, sampled: list[Expansion], penalty: Method, lam: Tensor
    ) -> tuple[Expansion, Tensor]:
        """Return the weight vector w and the bias of a penalised SVM on the completion `fresh`.

        The penalty involves the weight vectors w_i of the `sampled` SVMs:

        - deviation, lam / 2 sum |w - w_i|^2, shrinks w toward their mean;
        - linear_similarity, lam sum <w, w_i>, shifts it away from their sum;
        - squared_similarity, lam / 2 sum <w, w_i>^2, takes their directions out of the kernel.
        """
        rows, count = Rows(fresh), len(sampled)
        gram = self._gram(rows)
        values = torch.column_stack([each.at(rows, self.gamma) for each in sampled])
        if penalty == "squared_similarity":
            identity = torch.eye(count, device=values.device)
            root = torch.linalg.cholesky(identity + lam * self._products(sampled))
            shared = torch.linalg.solve_triangular(root, values.T, upper=False).T * lam.sqrt()
            weights, bias = self._solve(gram.minus(shared), self.signs, self.costs)
            factors = -lam * torch.cholesky_solve((weights @ values)[:, None], root)[:, 0]
        else:
            stiffness = 1 + lam * count if penalty == "deviation" else 1
            factors = (lam / stiffness if penalty == "deviation" else -lam).expand(count)
            weights, bias = self._solve(gram, self.signs - values @ factors, self.costs / stiffness)
        terms = [self._expansion(rows, gram, weights), *sampled]
        return Expansion.sum(terms, torch.cat([factors.new_ones(1), factors])), bias

    def _products(self, sampled: list[Expansion]) -> Tensor:
        """Return the matrix of the inner products <w_i, w_k> of the sampled weight vectors."""
        lower = self.gamma.new_zeros(len(sampled), len(sampled), dtype=torch.float64)
        for i, first in enumerate(sampled):
            for k, second in enumerate(sampled[: i + 1]):
                lower[i, k] = first.weights @ second.at(first.points, self.gamma)
        return lower + lower.tril(-1).T

    def _gram(self, rows: Rows) -> Gram:
        if self.landmarks is None:
            return Dense(own_kernel(rows, self.gamma))
        factor = rows.mean.new_empty(len(rows), self._whitening.shape[1])
        for block in _blocks(len(rows)):
            kernel = expected_rbf(rows[block].to(torch.float64), self.landmarks, self.gamma)
            factor[block] = kernel @ self._whitening
        rest = 1 - torch.linalg.vector_norm(factor, dim=1).square()
        return LowRank(factor, factor.new_ones(factor.shape[1]), rest.clamp(min=0))

    @cached_property
    def _whitening(self) -> Tensor:
        assert self.landmarks is not None
        values, vectors = torch.linalg.eigh(own_kernel(self.landmarks, self.gamma))
        kept = values > 1e-10 * values[-1]
        return vectors[:, kept] / values[kept].sqrt()

    def _expansion(self, rows: Rows, gram: Gram, weights: Tensor) -> Expansion:
        if isinstance(gram, Dense):
            return Expansion(rows[weights != 0], weights[weights != 0])
        assert self.landmarks is not None
        features = weights.to(gram.factor.dtype) @ gram.factor
        return Expansion(self.landmarks, self._whitening @ features.double())

    def _limits(self, targets: Tensor, costs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the weights' lower and upper bounds, and the loss's addition to K's diagonal."""
        ridge = torch.zeros_like(costs)
        if self.loss == "squared_hinge":
            # The squared hinge puts no bound on the weights, but the solver needs one. No weight
            # reaches this bound, since that would cost more than w = 0 does.
            ridge, costs = 0.5 / costs, 4 * (costs * (costs @ targets.square())).sqrt().detach()
        return -costs * (self.signs < 0), costs * (self.signs > 0), ridge

    def _dual(self, gram: Gram, targets: Tensor, costs: Tensor) -> Dual:
        return Dual(gram, *(each.numpy() for each in (targets, *self._limits(targets, costs))))

    def _solve(self, gram: Gram, targets: Tensor, costs: Tensor) -> tuple[Tensor, Tensor]:
        if self.layer is not None and isinstance(gram, Dense):
            lower, upper, ridge = self._limits(targets, costs)
            return self.layer(gram.matrix + ridge.diag(), targets, lower, upper)
        weights, bias = self._dual(gram, targets, costs).solve()
        return torch.from_numpy(weights), torch.tensor(bias, dtype=torch.float64)


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + _BLOCK) for start in range(0, count, _BLOCK)]
