"""Imputation of a data frame that has categories as well as numbers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from lacuna.core.limits import CLASSES, MATRIX
from lacuna.imputers.base import Imputer

FEW_VALUES = 10  # A column with fewer values than this gets no interval.
_LEVELS = 10  # A category gets at most this many columns; its rarer levels share the last.


@dataclass(eq=False)
class TableImputer:
    """Fills the gaps of a data frame of numbers and categories, by any imputer of numbers.

    The imputer gets a yes-or-no column for each level of a category, and a missing category is
    filled with its likeliest level. The levels past the nine commonest share one column.

    Args:
        imputer: An unfitted imputer, such as `GPLVMImputer()`. A copy of it is fitted.
        label: The name of the outcome's column, if the table has one. Its rare levels keep their
            own columns, since any of them may be the event of interest.

    Attributes:
        imputer_: The fitted imputer.
        numbers_: The names of the numeric columns.
        shares_: For each category, the training share of each level, commonest first.
        groups_: For each encoded column, the number of the table's column that it comes from.

    Example:
        >>> from lacuna.imputers.mean import MeanImputer
        >>> table = pd.DataFrame({"age": [60, 70, None, 80], "sex": ["f", "f", "m", None]})
        >>> filled, low, high = TableImputer(MeanImputer()).fit(table).fill(table)
        >>> filled
            age sex
        0  60.0   f
        1  70.0   f
        2  70.0   m
        3  80.0   f
    """

    imputer: Any
    label: str | None = None

    def fit(self, table: pd.DataFrame) -> Self:
        """Learn the categories' levels from `table`, fit the imputer on it, and return self."""
        self.numbers_ = list(table.select_dtypes("number"))
        categories = table.drop(columns=self.numbers_)
        self.shares_ = {
            name: column.value_counts(normalize=True)
            .sort_index()
            .sort_values(ascending=False, kind="stable")
            for name, column in categories.items()
            if column.notna().any()
        }
        levels = sum(map(len, self.shares_.values()))
        MATRIX.check(
            len(table) * levels,
            f"the probabilities of {levels:,} levels for each row",
            "drop a column that has many categories",
        )
        widths = [1] * len(self.numbers_) + [self._width(name) for name in self.shares_]
        self.groups_ = np.repeat(range(len(widths)), widths)
        options = {"column_groups": self.groups_} if isinstance(self.imputer, Imputer) else {}
        self.imputer_ = clone(self.imputer).fit(self.encode(table), **options)
        return self

    @property
    def has_posterior(self) -> bool:
        """Whether the imputer gives a distribution for each gap, and so an interval."""
        return hasattr(self.imputer, "posterior")

    def encode(self, table: pd.DataFrame) -> np.ndarray:
        """Return the table as the imputer sees it: the numbers, then the one-hot categories."""
        parts = [table[self.numbers_].to_numpy(float)]
        for name, shares in self.shares_.items():
            codes = shares.index.get_indexer(table[name])[:, None]  # an unseen level is a gap
            flags = codes.clip(max=self._width(name) - 1) == np.arange(self._width(name))
            parts.append(np.where(codes < 0, np.nan, flags))
        return np.hstack(parts)

    def fill(self, table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """Return the filled table, and the lower and the upper 95% limits of its numeric columns.

        The limits are NaN if the imputer has no posterior.
        """
        X = self.encode(table)
        if self.has_posterior:
            posterior = self.imputer_.posterior(X)
            values, limits = posterior.estimate, posterior.interval()
            chances = posterior.mean if self.shares_ else values  # The mean is slow to compute.
        else:
            values = chances = np.asarray(self.imputer_.transform(X))
            limits = np.full((2, *X.shape), np.nan)
        numbers, low, high = (
            pd.DataFrame(own[:, : len(self.numbers_)], table.index, self.numbers_)
            for own in (values, *limits)
        )
        levels = {
            name: self._likeliest(name, chances[:, self.groups_ == group])
            for group, name in enumerate(self.shares_, len(self.numbers_))
        }
        return table.fillna(numbers.join(pd.DataFrame(levels, table.index))), low, high

    def _width(self, name: str) -> int:
        return min(len(self.shares_[name]), CLASSES.most if name == self.label else _LEVELS)

    def _likeliest(self, name: str, chances: np.ndarray) -> pd.Index:
        """Return each row's likeliest level, from a category's imputed one-hot columns.

        Levels that share a column divide its probability by their training shares.
        """
        shares = self.shares_[name]
        columns = np.arange(len(shares)).clip(max=self._width(name) - 1)
        within = shares.to_numpy() / np.bincount(columns, shares)[columns]
        return shares.index[(chances.clip(1e-9)[:, columns] * within).argmax(axis=1)]
