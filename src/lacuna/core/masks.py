"""Ways to hide known cells, so that an imputer can be judged on them.

Each function takes a `[rows, columns]` table with NaN for its gaps, the share to hide and a random
generator. It returns the boolean mask of the cells to hide, none of which is a gap already.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import rankdata

MaskName = Literal["random", "other_columns", "own_value", "paper"]
_STEEPNESS = 4  # The log odds of being hidden rise by this from the lowest rank to the highest.


def at_random(X: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Hide each known cell with the same probability: missing completely at random."""
    return (rng.random(X.shape) < share) & ~np.isnan(X)


def by_other_columns(X: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Hide cells more often where another column is high: missing at random.

    A third of the columns stay complete, and one of those drives the gaps of each other column.
    """
    whole = rng.permutation(X.shape[1])[: -(-X.shape[1] // 3)]
    hidden = _where_high(X[:, rng.choice(whole, X.shape[1])], X, share, rng)
    hidden[:, whole] = False
    return hidden


def by_own_value(X: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Hide a value more often the higher it is: missing not at random."""
    return _where_high(X, X, share, rng)


def as_in_the_paper(X: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Hide cells as Hu and Du (2020) do, in a random `share` of the rows.

    Each column is regressed linearly on the others. In the chosen rows, a value is hidden if it
    lies between the median and the upper quartile of its column's fitted values.
    """
    observed = ~np.isnan(X)
    filled = np.where(observed, X, np.nansum(X, axis=0) / np.maximum(observed.sum(axis=0), 1))
    hidden = np.zeros(X.shape, bool)
    for column in np.flatnonzero(observed.any(axis=0)):
        rows = observed[:, column]
        others = filled[rows].copy()
        others[:, column] = 1  # The column's own place serves as the intercept.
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
    """Hide `share` of the known cells, more often where the same cell of `drivers` ranks high."""
    observed, counts = ~np.isnan(X), np.maximum((~np.isnan(drivers)).sum(axis=0), 1)
    ranks = np.nan_to_num(rankdata(drivers, axis=0, nan_policy="omit") / counts, nan=0.5)
    odds = _STEEPNESS * ranks
    if not observed.any():
        return observed
    offset = brentq(lambda shift: expit(odds[observed] + shift).mean() - share, -50, 50)
    return (rng.random(X.shape) < expit(odds + offset)) & observed
