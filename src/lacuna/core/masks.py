"""Ways to hide known cells, so that an imputer can be judged on them."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import rankdata

MaskName = Literal["random", "other_columns", "own_value", "paper"]
_STEEPNESS = 4  # the log odds between the lowest and the highest rank


def at_random(X: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    return (rng.random(X.shape) < share) & ~np.isnan(X)


def by_other_columns(X: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Missing at random: a third of the columns stay whole, and each other goes by one of them."""
    whole = rng.permutation(X.shape[1])[: -(-X.shape[1] // 3)]
    hidden = _where_high(X[:, rng.choice(whole, X.shape[1])], X, share, rng)
    hidden[:, whole] = False
    return hidden


def by_own_value(X: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Missing not at random: the higher a value, the likelier it is hidden."""
    return _where_high(X, X, share, rng)


def as_in_the_paper(X: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Hu and Du's mask, where `share` is of the rows.

    In those, it hides each value between the median and the upper quartile of its column's
    fitted values, from a linear regression on the other columns.
    """
    observed = ~np.isnan(X)
    filled = np.where(observed, X, np.nansum(X, axis=0) / np.maximum(observed.sum(axis=0), 1))
    hidden = np.zeros(X.shape, bool)
    for column in np.flatnonzero(observed.any(axis=0)):
        rows = observed[:, column]
        others = filled[rows].copy()
        others[:, column] = 1  # the intercept
        fitted = others @ np.linalg.lstsq(others, X[rows, column])[0]
        low, high = np.quantile(fitted, [0.5, 0.75])
        hidden[:, column] = (low <= X[:, column]) & (X[:, column] <= high)
    return hidden & (rng.permutation(len(X)) < round(share * len(X)))[:, None]


MASKS: dict[MaskName, Callable[[np.ndarray, float, np.random.Generator], np.ndarray]] = {
    "random": at_random,
    "other_columns": by_other_columns,
    "own_value": by_own_value,
    "paper": as_in_the_paper,
}


def _where_high(
    drivers: np.ndarray, X: np.ndarray, share: float, rng: np.random.Generator
) -> np.ndarray:
    """`share` of the known cells, more often where their driver ranks high."""
    observed, counts = ~np.isnan(X), np.maximum((~np.isnan(drivers)).sum(axis=0), 1)
    ranks = np.nan_to_num(rankdata(drivers, axis=0, nan_policy="omit") / counts, nan=0.5)
    odds = _STEEPNESS * ranks
    if not observed.any():
        return observed
    offset = brentq(lambda shift: expit(odds[observed] + shift).mean() - share, -50, 50)
    return (rng.random(X.shape) < expit(odds + offset)) & observed
