"""Any imputer on a data frame that has categories too."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from lacuna.core.limits import CLASSES, MATRIX
from lacuna.imputers.base import Imputer

FEW_VALUES = 10  # too few to tell how a column varies
_LEVELS = 10  # the rarer ones share a column


@dataclass(eq=False)
class TableImputer:
    """A category goes in as a yes-or-no column for each level, and comes out as the likeliest.

    Args:
        label: The column, if any, whose rarer levels do not share one, since each is an outcome.
    """

    imputer: Any
    label: str | None = None

    def fit(self, table: pd.DataFrame) -> Self:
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
            len(table) * levels, f"each row's chances of {levels:,} levels", "drop a category"
        )
        widths = [1] * len(self.numbers_) + [self._width(name) for name in self.shares_]
        self.groups_ = np.repeat(range(len(widths)), widths)
        options = {"column_groups": self.groups_} if isinstance(self.imputer, Imputer) else {}
        self.imputer_ = clone(self.imputer).fit(self.encode(table), **options)
        return self

    @property
    def has_posterior(self) -> bool:
        return hasattr(self.imputer, "posterior")

    def encode(self, table: pd.DataFrame) -> np.ndarray:
        parts = [table[self.numbers_].to_numpy(float)]
        for name, shares in self.shares_.items():
            codes = shares.index.get_indexer(table[name])[:, None]  # an unseen level is a gap
            flags = codes.clip(max=self._width(name) - 1) == np.arange(self._width(name))
            parts.append(np.where(codes < 0, np.nan, flags))
        return np.hstack(parts)

    def fill(self, table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """The filled table, and its numbers' 95% limits, which are gaps without a posterior."""
        X = self.encode(table)
        if self.has_posterior:
            posterior = self.imputer_.posterior(X)
            values, limits = posterior.estimate, posterior.interval()
            chances = posterior.mean if self.shares_ else values  # slow, and only for categories
        else:
            values = chances = np.asarray(self.imputer_.transform(X))
            limits = np.full((2, *X.shape), np.nan)
        levels = {name: odds.argmax(axis=1) for name, odds in self._level_chances(chances).items()}
        low, high = (self._numbers(table, limit) for limit in limits)
        return self._decode(table, values, levels), low, high

    def _width(self, name: str) -> int:
        return min(len(self.shares_[name]), CLASSES.most if name == self.label else _LEVELS)

    def _level_chances(self, means: np.ndarray) -> dict[str, np.ndarray]:
        found = {}
        for group, (name, shares) in enumerate(self.shares_.items(), len(self.numbers_)):
            columns = np.arange(len(shares)).clip(max=self._width(name) - 1)
            within = shares.to_numpy() / np.bincount(columns, shares)[columns]
            odds = means[:, self.groups_ == group].clip(1e-9)[:, columns] * within
            found[name] = odds / odds.sum(axis=1, keepdims=True)
        return found

    def _numbers(self, table: pd.DataFrame, values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values[:, : len(self.numbers_)], table.index, self.numbers_)

    def _decode(
        self, table: pd.DataFrame, values: np.ndarray, levels: dict[str, np.ndarray]
    ) -> pd.DataFrame:
        names = {name: self.shares_[name].index[codes] for name, codes in levels.items()}
        estimates = self._numbers(table, values).join(pd.DataFrame(names, table.index))
        return table.fillna(estimates)
