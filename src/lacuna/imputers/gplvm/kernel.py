"""The ARD squared-exponential kernel, and its expectations under factorised Gaussian inputs.

    k(x, z) = amplitude exp(-sum_q (x_q - z_q)^2 / (2 l_q^2))

The expectations are those of Titsias and Lawrence (2010), with the squares multiplied out so that
each is one matrix product. They work on NumPy arrays and on torch tensors alike.
"""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = Any
JITTER = 1e-4  # This share of the amplitude is added to the diagonal of k(z, z), for stability.


@dataclass(frozen=True)
class Kernel:
    """The kernel's parameters and its inducing points.

    Attributes:
        inducing: The `[points, dimensions]` inducing inputs z.
        squared_lengths: The squared length scale l_q^2 of each dimension.
        amplitude: The variance k(x, x).
    """

    inducing: Array
    squared_lengths: Array
    amplitude: Array

    def among_inducing(self) -> Array:
        """Return the `[points, points]` matrix k(z, z), with jitter on its diagonal."""
        squares = self._squares()
        identity = _library(squares).eye(len(squares), dtype=squares.dtype, device=squares.device)
        return self.amplitude * (_library(squares).exp(-squares / 2) + JITTER * identity)

    def psi1(self, mean: Array, variance: Array) -> Array:
        """Return `[rows, points]`: E[k(x, z)] for each row's x ~ N(mean, diag(variance))."""
        return self.amplitude * _bumps(mean, variance, self.inducing, self.squared_lengths)

    def psi2(self, mean: Array, variance: Array, weights: Array) -> Array:
        """Return `[columns, points, points]`: weighted sums over rows of E[k(z, x) k(x, z')].

        `weights` is `[rows, columns]`. The product of two Gaussian bumps is a narrower bump midway
        between them. It is symmetric in z and z', so only one triangle is computed.
        """
        first, second = np.triu_indices(len(self.inducing))
        pair = np.zeros((len(self.inducing),) * 2, int)
        pair[first, second] = pair[second, first] = range(len(first))
        midway = (self.inducing[first] + self.inducing[second]) / 2
        sums = weights.T @ _bumps(mean, variance, midway, self.squared_lengths / 2)
        return sums[:, pair] * (self.amplitude**2 * _library(mean).exp(-self._squares() / 4))

    def _squares(self) -> Array:
        return ((self.inducing[:, None] - self.inducing) ** 2 / self.squared_lengths).sum(-1)


def _bumps(mean: Array, variance: Array, centres: Array, widths: Array) -> Array:
    """Return E[exp(-sum_q (x_q - c_q)^2 / (2 w_q))] for each row x and centre c, with widths w."""
    xp, sharpness = _library(mean), 1 / (widths + variance)
    level = (xp.log(widths * sharpness) - mean**2 * sharpness).sum(1)[:, None] / 2
    rows = xp.hstack([mean * sharpness, -sharpness / 2, level])
    return xp.exp(rows @ xp.hstack([centres, centres**2, xp.ones_like(centres[:, :1])]).T)


def _library(array: Array) -> Any:
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]
