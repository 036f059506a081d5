"""Bayesian regressions that give one draw of their coefficients at a time, for a Gibbs sampler.

The first column of a design matrix is all ones, and its other columns have an SD of about 1.
"""

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.optimize import brentq
from scipy.special import expit

_LEAST_PRECISION = 0.16  # No slope's prior has an SD above 2.5.
_DEGREES = 2  # The slopes' t prior has this many degrees of freedom.
_NEWTON_STEPS, _SETTLED, _LONGEST_STEP = 10, 1.5, 4.0  # The last two are in log odds.


class SlopePrior:
    """A t prior on the slopes of a regression that is fitted on `n_rows` rows.

    It holds the slopes near zero where there are few rows for the columns, but leaves large slopes
    alone. It is sampled as a normal prior whose precision is drawn anew for each slope.
    """

    def __init__(self, n_rows: int) -> None:
        self._n_rows = n_rows
        self._variance_factors: np.ndarray | float = 1

    def precisions(self, width: int) -> np.ndarray:
        """Return the prior precision of each of `width` coefficients; 0 for the intercept."""
        precisions = _LEAST_PRECISION + self._typical(width) / self._variance_factors
        return np.where(np.arange(width) == 0, 0, precisions)

    def root(self, gram: np.ndarray) -> np.ndarray:
        """Return the lower Cholesky factor of the posterior precision, given the data's `gram`."""
        precision = gram.copy()
        precision[np.diag_indices(len(gram))] += self.precisions(len(gram))
        return cholesky(precision.T, lower=True, overwrite_a=True, check_finite=False)

    def update(self, weights: np.ndarray, rng: np.random.Generator) -> None:
        """Draw each slope's precision anew, given the coefficients that were just drawn."""
        sizes = _DEGREES + self._typical(len(weights)) * np.square(weights)
        self._variance_factors = sizes / rng.chisquare(_DEGREES + 1, len(weights))

    def _typical(self, width: int) -> float:
        return width**2 / self._n_rows


class BayesianLinear:
    """A linear regression of y on a design X, computed from `gram` (X'X) and `products` (X'y).

    Args:
        n_known: The number of rows in which y was observed.
    """

    def __init__(self, n_known: int) -> None:
        self._prior = SlopePrior(n_known)

    def mode(self, gram: np.ndarray, products: np.ndarray) -> np.ndarray:
        """Return the most probable coefficients, for each column of `products`."""
        return _solve(self._prior.root(gram), products)

    def draw(
        self, gram: np.ndarray, products: np.ndarray, target: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        """Return one posterior draw of the coefficients and of the residual SD."""
        root = self._prior.root(gram)
        mode = _solve(root, products)
        squares = max(target @ target - mode @ products, 1e-12)
        sd = np.sqrt(squares / rng.chisquare(len(target) - 1))
        weights = mode + sd * _noise(root, rng)
        self._prior.update(weights / sd, rng)
        return weights, sd


class BayesianLogistic:
    """A multinomial logistic regression of `classes`, which are numbered from 0.

    Each class's coefficients are drawn in turn, from the normal approximation at their mode. With
    more than two classes, none is held at zero as a reference: it would be drawn far too seldom.
    """

    def __init__(self, classes: np.ndarray) -> None:
        self._classes, self._counts = classes, np.bincount(classes)
        self._priors = [SlopePrior(len(classes)) for _ in self._counts]
        self._modes = self._weights = np.empty(0)

    def draw(self, design: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return one posterior draw of the `[classes, terms]` coefficients of the design."""
        if not self._modes.size:
            self._modes = np.zeros((len(self._counts), design.shape[1]))
            self._modes[:, 0] = np.log(self._counts / self._counts[0])
            self._weights = self._modes.copy()
        odds = _exp(self._weights @ design.T)
        for own in range(0 if len(odds) > 2 else 1, len(odds)):
            odds[own] = 0
            other_odds = odds.sum(axis=0)
            root = self._find_mode(design, own, other_odds)
            weights = self._modes[own] + _noise(root, rng)
            log_odds = design @ weights
            shift = _draw_shift(log_odds - np.log(other_odds), self._counts[own], rng)
            weights[0] += shift
            self._weights[own], odds[own] = weights, _exp(log_odds + shift)
            self._priors[own].update(weights, rng)
        # Only the differences between the intercepts matter, so they would otherwise drift.
        level = self._weights[0, 0]
        self._weights[:, 0] -= level
        self._modes[:, 0] -= level
        return self._weights

    def _find_mode(self, design: np.ndarray, own: int, other_odds: np.ndarray) -> np.ndarray:
        """Move a class's mode by Newton's method; return the Cholesky factor of its precision."""
        mode, prior = self._modes[own], self._priors[own]
        for _ in range(_NEWTON_STEPS):
            odds = _exp(design @ mode)
            chance = odds / (odds + other_odds)
            weighted = design * np.sqrt(chance * (1 - chance) + 1e-9)[:, None]
            root = prior.root(weighted.T @ weighted)
            errors = (self._classes == own) - chance
            step = _solve(root, errors @ design - prior.precisions(len(mode)) * mode)
            # A long step may overshoot, so it is shortened. The outer 1% of rows do not count.
            length = np.quantile(np.abs(design @ step), 0.99, method="higher")
            mode += step / max(1, length / _LONGEST_STEP)
            if length < _SETTLED:
                break
        return root


def draw_classes(log_odds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a class for each row from its logits, which are `[classes, rows]`."""
    return (log_odds + rng.gumbel(size=log_odds.shape)).argmax(axis=0)


def _draw_shift(log_odds: np.ndarray, count: int, rng: np.random.Generator) -> float:
    """Draw a shift of the intercept, without which noisy slopes would make a rare class common."""
    reach = np.abs(log_odds).max() + 50
    mode = brentq(lambda shift: expit(log_odds + shift).sum() - count, -reach, reach, xtol=1e-4)
    chance = expit(log_odds + mode)
    return mode + rng.normal() / np.sqrt(max(chance @ (1 - chance), 1))


def _exp(log_odds: np.ndarray) -> np.ndarray:
    return np.exp(log_odds.clip(-100, 100))


def _solve(root: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return cho_solve((root, True), vectors, check_finite=False)


def _noise(root: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw normal noise whose precision has the Cholesky factor `root`."""
    return solve_triangular(root.T, rng.normal(size=len(root)), check_finite=False)
