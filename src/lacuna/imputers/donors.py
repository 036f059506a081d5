"""Imputation of variables that each have many columns, such as the statistics of a series.

A joint model of thousands of columns would be too slow. So each variable is summarised in one
number, its key, and only the keys are modelled.
"""

from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from lacuna.imputers.mean import MeanImputer

MAX_KEYS = 100
_MOST_DONORS = 2000


@dataclass(frozen=True)
class Variable:
    """One variable's columns, and their first principal component, which is the variable's key.

    Attributes:
        columns: The positions of the variable's columns in the table.
        means: The training mean of each of those columns.
        axis: The unit vector of their first principal component.
        donors: The variable's columns in training rows that have it, in the order of `keys`.
        keys: Each donor's key, ascending.
    """

    columns: np.ndarray
    means: np.ndarray
    axis: np.ndarray
    donors: np.ndarray
    keys: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, columns: np.ndarray) -> Self | None:
        """Summarise these `columns` of the table `X`; return None if no row has the variable."""
        rows = X[:, columns][~_is_missing(X[:, columns])]
        if not len(rows):
            return None
        rows = rows[:: 1 + len(rows) // _MOST_DONORS]
        means = MeanImputer().fit(rows).means_
        centred = np.nan_to_num(rows - means)
        axis = np.linalg.svd(centred, full_matrices=False)[2][0]
        order = np.argsort(centred @ axis, kind="stable")
        return cls(columns, means, axis, rows[order], (centred @ axis)[order])

    def key(self, X: np.ndarray) -> np.ndarray:
        """Return the `[rows]` keys of the table `X`, with NaN where the variable is missing."""
        own = X[:, self.columns]
        keys = (np.nan_to_num(own - self.means) * self.axis).sum(axis=1)
        return np.where(_is_missing(own), np.nan, keys)

    def nearest(self, keys: np.ndarray) -> np.ndarray:
        """Return, for each of `keys`, the columns of the donor whose key is nearest."""
        return self.donors[np.searchsorted((self.keys[1:] + self.keys[:-1]) / 2, keys)]


@dataclass(repr=False, eq=False)
class ByVariable(MeanImputer):
    """Fills a wide table one variable at a time, where a variable is a group of columns.

    Each group in `column_groups` is summarised in one key, and a missing variable is filled from
    its estimated key, along its principal axis. A random draw takes all the variable's columns
    from the training row with the nearest key, as in predictive mean matching.

    Only `MAX_KEYS` variables get a key; the others get their means, and draw from any training row.
    A gap within a measured variable, or in a group with a negative number, gets the column's mean
    and is not drawn.

    Args:
        imputer: The unfitted imputer that models the keys. Draws need one with a `posterior`.
    """

    imputer: Any

    def _fit(self, X: np.ndarray, column_groups: np.ndarray) -> None:
        super()._fit(X, column_groups)
        groups = np.unique(column_groups[column_groups >= 0])
        found = filter(None, (Variable.fit(X, np.flatnonzero(column_groups == g)) for g in groups))
        ordered = sorted(found, key=lambda own: _is_missing(X[:, own.columns]).sum())
        complete = sum(not _is_missing(X[:, own.columns]).any() for own in ordered)
        # The keys go alternately to the variables with gaps, the most often measured first, and to
        # the complete variables, which help to predict them.
        turns = zip_longest(ordered[complete:], ordered[:complete])
        self.variables_ = [own for turn in turns for own in turn if own]
        self.imputer_ = clone(self.imputer).fit(self._keys(X)) if self.variables_ else None

    def gaps(self, X: np.ndarray) -> np.ndarray:
        """Return the `[rows, columns]` mask of the cells of `X` that a draw replaces."""
        found = np.zeros(X.shape, bool)
        for variable in self.variables_:
            found[:, variable.columns] = _is_missing(X[:, variable.columns])[:, None]
        return found

    def posterior(self, X: np.ndarray) -> "Donations":
        """Return an object that draws random completions of the rows `X`."""
        return Donations(self, X)

    def _estimates(self, X: np.ndarray) -> np.ndarray:
        estimates = np.tile(self.means_, (len(X), 1))
        if self.imputer_ is not None:
            keys = self.imputer_.transform(self._keys(X))
            for variable, own in zip(self.variables_, keys.T, strict=False):
                estimates[:, variable.columns] = variable.means + own[:, None] * variable.axis
        return estimates

    def _keys(self, X: np.ndarray) -> np.ndarray:
        keys = [variable.key(X) for variable in self.variables_[:MAX_KEYS]]
        return np.column_stack(keys).astype(np.float32)


@dataclass(frozen=True)
class Donations:
    """The posterior of the rows `X` under a fitted `ByVariable`, its `owner`."""

    owner: ByVariable
    X: np.ndarray

    def sample(self, count: int) -> np.ndarray:
        """Return `[count, rows, columns]` copies of `X`, with each missing variable drawn."""
        owner, draws = self.owner, np.repeat(self.X[None], count, axis=0)
        if owner.imputer_ is None:
            return draws
        keys = owner.imputer_.posterior(owner._keys(self.X)).sample(count)
        for place, variable in enumerate(owner.variables_):
            rows = np.flatnonzero(_is_missing(self.X[:, variable.columns]))
            if place < MAX_KEYS:
                drawn = variable.nearest(keys[:, rows, place])
            else:
                drawn = np.random.default_rng(place).choice(variable.donors, (count, 1))
            draws[:, rows[:, None], variable.columns] = drawn
        return draws


def _is_missing(columns: np.ndarray) -> np.ndarray:
    """Return which rows lack the variable, which is when half or more of its columns are gaps.

    Neither "all" nor "any" would do: a count is never a gap, and a measured variable may lack skew.
    """
    return np.isnan(columns).mean(axis=1) >= 0.5
