"""Standardised differences between groups, which do not grow with the groups' sizes."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np


def between_numbers(first: np.ndarray, second: np.ndarray) -> float:
    """Return the distance between two means, over the root of the mean of the two variances.

    >>> between_numbers(np.array([1, 2, 3]), np.array([3, 4, 5]))
    2.0
    """
    if min(len(first), len(second)) < 2:
        return np.nan
    if np.ptp(first) == np.ptp(second) == 0:
        return 0.0 if first[0] == second[0] else np.inf
    spread = np.sqrt((first.var(ddof=1) + second.var(ddof=1)) / 2)
    return float(abs(first.mean() - second.mean()) / spread)


def between_counts(first: np.ndarray, second: np.ndarray) -> float:
    """Return the Mahalanobis distance between two groups' shares, given each level's count.

    For two levels, that is `|p - q| / sqrt((p (1 - p) + q (1 - q)) / 2)`. It is infinite if the
    groups have no level in common.
    """
    if not (first.any() and second.any()):
        return np.nan
    if not (first * second).any():
        return np.inf
    # The shares add up to 1, so one of the levels that occur says nothing more.
    levels = np.flatnonzero(first + second)[1:]
    p, q = (counts[levels] / counts.sum() for counts in (first, second))
    covariance = (np.diag(p + q) - np.outer(p, p) - np.outer(q, q)) / 2
    return float(np.sqrt((p - q) @ np.linalg.solve(covariance, p - q)))


def mean_over_pairs(
    between: Callable[[np.ndarray, np.ndarray], float], groups: Sequence[np.ndarray]
) -> float:
    """Return the mean difference over the pairs of groups that have one, or NaN if none has."""
    found = [each for pair in combinations(groups, 2) if not np.isnan(each := between(*pair))]
    return float(np.mean(found)) if found else np.nan
