"""The solver of an SVM's dual quadratic programme, and the derivatives of its solution."""

from collections import deque
from dataclasses import dataclass

import numpy as np
import torch

from lacuna.models.csvm.gram import Gram

EXACT, ROUGH = 1e-7, 1e-3  # These are tolerances on the margins. The second is libsvm's default.
_PIVOTS, _INTERIOR_STEPS = 25, 80
_RIDGE = 1e-10  # Without it, repeated rows would make the kernel singular.


@dataclass(frozen=True)
class Dual:
    """The problem: minimise w'Kw / 2 - targets'w, with lower <= w <= upper and sum(w) = 0.

    For a plain SVM with labels y of 1 and -1, w is alpha * y, the targets are y, and the bounds are
    0 and C y. The multiplier of the sum is the bias, and K w + bias are the training rows'
    decisions. A weight is called free if it lies strictly between its bounds.

    Attributes:
        gram: The kernel matrix.
        targets, lower, upper: `[rows]` vectors.
        ridge: What is added to the diagonal of `gram` to make K.
    """

    gram: Gram
    targets: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    ridge: np.ndarray | float = 0.0

    def solve(
        self, tolerance: float = EXACT, start: np.ndarray | None = None
    ) -> tuple[np.ndarray, float]:
        """Return the optimal `[rows]` weights and the bias, searching from `start` or from zero.

        Gradient steps find most of the support vectors, and a few pivots on that set finish the
        job. Where pivots do not settle, an interior-point method does, at several times the cost.
        """
        weights, solved = self.descend(tolerance, start, self.gram.gradient_steps)
        if not solved:
            pivoted = self._pivot(weights, tolerance)
            weights = self._follow_central_path() if pivoted is None else pivoted
        residuals = self._residuals(weights)
        return weights, float(residuals[self._bias_rows(weights, residuals)].mean())

    def descend(
        self, tolerance: float, start: np.ndarray | None, steps: int
    ) -> tuple[np.ndarray, bool]:
        """Take projected gradient steps; return the weights and whether they meet the tolerance.

        The step lengths alternate between Barzilai and Borwein's two.
        """
        weights = np.zeros(len(self.targets)) if start is None else start
        residuals, curvature, bias = self._residuals(weights), 1.0, 0.0
        objectives, steep = deque([0.0], 10), deque[float](maxlen=3)
        for step in range(steps):
            new, shift = self._project(weights + residuals / curvature, bias / curvature)
            move, bias = new - weights, shift * curvature
            # A difference of residuals would lose this change to rounding in single precision.
            change = self.gram.times(move) + self.ridge * move
            bend, gain = move @ change, move @ residuals
            if bend <= 0:
                break
            length = 1 if objectives[-1] - gain + bend / 2 <= max(objectives) else gain / bend
            objectives.append(objectives[-1] - length * gain + length**2 * bend / 2)
            weights = new if length == 1 else weights + length * move
            residuals = residuals - length * change
            moved, gentle = change[move != 0], bend / (move @ move)
            steep.append((moved @ moved - moved.sum() ** 2 / len(moved)) / bend)
            curvature = max(steep) if 2 * gentle < steep[-1] else gentle
            if step % 3 == 2 and self._violation(weights, residuals) < ROUGH:
                break
        return weights, self._violation(weights, residuals) < tolerance

    def gradients(
        self, weights: np.ndarray, by_weights: np.ndarray, by_bias: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a loss's gradients by the targets, by the lower bounds and by the upper bounds.

        `by_weights` and `by_bias` are the loss's gradients by the solution `weights` and its bias.
        The free weights and the bias solve a linear system, so one solve of its adjoint gives all
        three. The gradient by K is -outer(by the targets, weights).
        """
        free, by_sum = self._free(weights), 0.0
        if free.any():
            by_targets, by_sum = self._newton(free, by_weights, by_bias)
        else:
            by_targets = np.zeros(len(weights))
            by_targets[self._bias_rows(weights, self._residuals(weights))] = by_bias / 2
        by_bound = (by_weights - self.gram.times(by_targets) - by_sum) * ~free
        at_lower = weights - self.lower < self.upper - weights
        return by_targets, by_bound * at_lower, by_bound * ~at_lower

    def _residuals(self, weights: np.ndarray) -> np.ndarray:
        return self.targets - self.gram.times(weights) - self.ridge * weights

    def _room(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the masks of the weights that can rise, and of those that can fall."""
        rounding = 1e-11 * np.abs(weights).max()
        return weights < self.upper - rounding, weights > self.lower + rounding

    def _free(self, weights: np.ndarray) -> np.ndarray:
        return np.logical_and(*self._room(weights))

    def _violation(self, weights: np.ndarray, residuals: np.ndarray) -> float:
        rises, falls = self._room(weights)
        return residuals[rises].max() - residuals[falls].min()

    def _bias_rows(self, weights: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Return the rows whose mean residual is the bias.

        They are the free rows. Without any, the bias may lie anywhere between two rows' residuals.
        """
        rises, falls = self._room(weights)
        if (rises & falls).any():
            return np.flatnonzero(rises & falls)
        low, high = np.where(rises, residuals, -np.inf), np.where(falls, residuals, np.inf)
        return np.array([low.argmax(), high.argmin()])

    def _newton(
        self, free: np.ndarray, side: np.ndarray, total: float, extra: np.ndarray | float = 0
    ) -> tuple[np.ndarray, float]:
        """Solve (K + extra) x + b = side on the free rows, x = 0 off them, sum(x) = total."""
        sides = np.column_stack([side[free], np.ones(free.sum())])
        ridge = np.broadcast_to(_RIDGE + self.ridge + extra, free.shape)[free]
        arguments = np.flatnonzero(free), ridge, sides
        own, level = self.gram.solve(*map(torch.from_numpy, arguments)).numpy().T
        x, bias = np.zeros(len(free)), (own.sum() - total) / level.sum()
        x[free] = own - bias * level
        return x, bias

    def _project(self, point: np.ndarray, shift: float) -> tuple[np.ndarray, float]:
        """Return the feasible weights nearest to `point`, which are clip(point - shift), and shift.

        Newton's method finds the shift, starting from the given one.
        """
        low, high = -np.inf, np.inf
        while True:
            shifted = point - shift
            clipped = np.minimum(np.maximum(shifted, self.lower), self.upper)
            total, moving = clipped.sum(), np.count_nonzero(clipped == shifted)
            if abs(total) <= 1e-13 * np.abs(clipped).sum():
                return clipped, shift
            low, high = (shift, high) if total > 0 else (low, shift)
            guess = shift + total / moving if moving else np.nan
            if not low < guess < high:
                low, high = (
                    max(low, (point - self.upper).min()),
                    min(high, (point - self.lower).max()),
                )
                guess = (low + high) / 2
                if not low < guess < high:
                    return clipped, shift
            shift = guess

    def _pivot(self, weights: np.ndarray, tolerance: float) -> np.ndarray | None:
        """Solve for the free weights, move those on the wrong side of a bound, and repeat.

        Returns None if the set of free weights does not settle.
        """
        free, fewest = self._free(weights), len(weights)
        for _ in range(_PIVOTS):
            if not free.any():
                break
            weights = np.where(free, weights, weights.clip(self.lower, self.upper))
            move, bias = self._newton(free, self._residuals(weights), -weights.sum())
            weights = weights + move
            margins, (rises, falls) = self._residuals(weights) - bias, self._room(weights)
            outside = (weights < self.lower) | (weights > self.upper)
            pulled = rises & (margins > tolerance / 2) | falls & (margins < -tolerance / 2)
            if not (wrong := int((outside | pulled).sum())):
                return weights
            if wrong > 2 * fewest + 10:
                break
            free, fewest = (free | pulled) & ~outside, min(fewest, wrong)
        return None

    def _follow_central_path(self) -> np.ndarray:
        """Return the optimal weights by a primal-dual interior-point method."""
        every, signs = np.ones(len(self.targets), bool), np.array([[1.0], [-1.0]])
        # The two rows of `slack` are the distances to the lower and to the upper bounds.
        slack = np.tile((self.upper - self.lower) / 2, (2, 1))
        weights, bias = self.lower + slack[0], 0.0
        prices = np.full(slack.shape, 1 + np.abs(self._residuals(weights)).max())
        centring = 0.3
        for _ in range(_INTERIOR_STEPS):
            gap = (slack * prices).mean()
            if gap < 1e-13 * np.abs(weights).max():
                break
            pushes = centring * gap / slack
            side = self._residuals(weights) - bias + pushes[0] - pushes[1]
            move, shift = self._newton(every, side, -weights.sum(), (prices / slack).sum(axis=0))
            reprice = pushes - prices - prices / slack * signs * move
            length = 0.99 / max(0.99, (-signs * move / slack).max(), (-reprice / prices).max())
            weights, bias = weights + length * move, bias + length * shift
            slack, prices = slack + length * signs * move, prices + length * reprice
            centring = np.clip((1 - length) ** 2, 0.05, 0.5)
        bound = slack < 1e-3 * prices * np.abs(weights).max()
        weights = np.select(list(bound), [self.lower, self.upper], weights)
        pivoted = self._pivot(weights, EXACT)
        return weights if pivoted is None else pivoted
