"""A posterior over variables that each have many columns."""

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
    """Its `columns`, summed up in one key: their first principal component.

    Attributes:
        donors: Training rows that have it, in the order of their `keys`.
    """

    columns: np.ndarray
    means: np.ndarray
    axis: np.ndarray
    donors: np.ndarray
    keys: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, columns: np.ndarray) -> Self | None:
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
        own = X[:, self.columns]
        keys = (np.nan_to_num(own - self.means) * self.axis).sum(axis=1)
        return np.where(_is_missing(own), np.nan, keys)

    def nearest(self, keys: np.ndarray) -> np.ndarray:
        return self.donors[np.searchsorted((self.keys[1:] + self.keys[:-1]) / 2, keys)]


@dataclass(repr=False, eq=False)
class ByVariable(MeanImputer):
    """`imputer` models one key for each group of columns, up to `MAX_KEYS`.

    A missing variable is filled along its principal axis. A draw takes all its columns from the
    training row with the nearest key, as in predictive mean matching; without a key, from any.
    Other gaps, and those of a negative group, get the mean and are not drawn.
    """

    imputer: Any

    def _fit(self, X: np.ndarray, column_groups: np.ndarray) -> None:
        super()._fit(X, column_groups)
        groups = np.unique(column_groups[column_groups >= 0])
        found = filter(None, (Variable.fit(X, np.flatnonzero(column_groups == g)) for g in groups))
        ordered = sorted(found, key=lambda own: _is_missing(X[:, own.columns]).sum())
        complete = sum(not _is_missing(X[:, own.columns]).any() for own in ordered)
        # Keys go in turn to what has gaps to fill, the widely measured first, and to what has none.
        turns = zip_longest(ordered[complete:], ordered[:complete])
        self.variables_ = [own for turn in turns for own in turn if own]
        self.imputer_ = clone(self.imputer).fit(self._keys(X)) if self.variables_ else None

    def gaps(self, X: np.ndarray) -> np.ndarray:
        """The cells that a draw replaces."""
        found = np.zeros(X.shape, bool)
        for variable in self.variables_:
            found[:, variable.columns] = _is_missing(X[:, variable.columns])[:, None]
        return found

    def posterior(self, X: np.ndarray) -> "Donations":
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
    owner: ByVariable
    X: np.ndarray

    def sample(self, count: int) -> np.ndarray:
        """`[count, rows, columns]`."""
        owner, draws = self.owner, np.repeat(self.X[None], count, axis=0)
        keys: Any = owner.imputer_ and owner.imputer_.posterior(owner._keys(self.X)).sample(count)
        for place, variable in enumerate(owner.variables_):
            rows = np.flatnonzero(_is_missing(self.X[:, variable.columns]))
            if place < MAX_KEYS:
                drawn = variable.nearest(keys[:, rows, place])
            else:
                drawn = np.random.default_rng(place).choice(variable.donors, (count, 1))
            draws[:, rows[:, None], variable.columns] = drawn
        return draws


def _is_missing(columns: np.ndarray) -> np.ndarray:
    """A count is never a gap, and a measured variable may lack a skew."""
    return np.isnan(columns).mean(axis=1) >= 0.5
