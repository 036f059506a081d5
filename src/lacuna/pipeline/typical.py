"""What the training episodes looked like, to tell when others do not."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from lacuna.core.cohort import Cohort
from lacuna.imputers.support import Support

_MARGIN = 0.5  # of the training range
_SHIFTED, _BY_CHANCE, _UNLIKELY = 0.25, 0.05, 1e-4
_COUNTS = ["episodes", "recorded", "outer", "far", "unseen"]


@dataclass(frozen=True)
class Typical:
    """The usual values of each predictor in training. A series counts by each episode's mean.

    Attributes:
        numbers: For each, the share of episodes that have it, its 1st and 99th percentiles, and
            the limits past which one value alone is far.
        levels: Of each category.
    """

    descriptors: list[str]
    variables: list[str]
    numbers: np.ndarray
    levels: dict[str, list[str]]

    @classmethod
    def of(cls, cohort: Cohort, descriptors: list[str], variables: list[str]) -> Self:
        """What is typical of these descriptors and variables in the training `cohort`."""
        numeric = list(cohort.descriptors[descriptors].select_dtypes(["number", "bool"]))
        levels = {
            name: sorted(cohort.descriptors[name].dropna().unique())
            for name in descriptors
            if name not in numeric
        }
        numbers = [_summary(column) for column in _values(cohort, numeric, variables).T]
        return cls(numeric, variables, np.reshape(numbers, (-1, 5)), levels)

    @property
    def names(self) -> list[str]:
        """The numeric descriptors, and then the series."""
        return [*self.descriptors, *self.variables]

    def values(self, cohort: Cohort) -> pd.DataFrame:
        """Each episode's value of each of `names`."""
        values = _values(cohort, self.descriptors, self.variables)
        return pd.DataFrame(values, cohort.ids, self.names)

    def tally(self, cohort: Cohort) -> "Tally":
        """For each predictor, how many of these episodes have it, and have it out of range."""
        values = _values(cohort, self.descriptors, self.variables)
        _, first, last, _, _ = self.numbers.T
        outer, far = (values < first) | (values > last), self._are_far(values)
        counts = np.zeros((len(_COUNTS), len(self.numbers) + len(self.levels)), int)
        counts[0] = len(cohort)
        counts[1:4, : len(self.numbers)] = np.sum([~np.isnan(values), outer, far], axis=1)
        counts[1, len(self.numbers) :] = [cohort.descriptors[name].count() for name in self.levels]
        counts[4, len(self.numbers) :] = self.unseen(cohort).sum()
        return Tally(self, counts)

    def far(self, cohort: Cohort) -> pd.DataFrame:
        """For each episode and number, whether it lies far from all the training values."""
        return self._are_far(self.values(cohort))

    def unseen(self, cohort: Cohort) -> pd.DataFrame:
        """For each episode and category, whether it has a level that training never saw."""
        columns = {name: cohort.descriptors[name] for name in self.levels}
        flags = {
            name: (column.notna() & ~column.isin(self.levels[name])).to_numpy()
            for name, column in columns.items()
        }
        return pd.DataFrame(flags, cohort.ids, dtype=bool)

    def limits(self, descriptor: str) -> tuple[float, float]:
        """Past these, a value of this numeric descriptor is far from the training values."""
        lowest, highest = self.numbers[self.descriptors.index(descriptor), -2:]
        return lowest, highest

    def _are_far(self, values: Any) -> Any:
        return (values < self.numbers[:, -2]) | (values > self.numbers[:, -1])


@dataclass(frozen=True)
class Tally:
    """For each predictor, the `_COUNTS` of some episodes. Those of batches add up."""

    typical: Typical
    counts: np.ndarray

    def __add__(self, other: Self) -> "Tally":
        return Tally(self.typical, self.counts + other.counts)

    def shifted(self) -> list[str]:
        """The predictors that are unlike the training ones as a whole."""
        _, recorded, outer, _, unseen = self.counts
        return sorted({*self._names()[self._many(outer) | (unseen > recorded / 2)]})

    def notices(self) -> list[str]:
        """Sentences that name the predictors which are unlike the training ones."""
        episodes, recorded, outer, far, unseen = self.counts
        reach = np.pad(self.typical.numbers[:, 0], (0, len(self.typical.levels)))
        absent = (recorded == 0) & (episodes > 1) & ((1 - reach) ** episodes < _UNLIKELY)
        found = {
            "Far from the training values; check the units": self._listed(
                np.maximum(self._many(outer) * outer, far)
            ),
            "Categories that training never saw, taken as gaps": self._listed(unseen),
            "Common in training but never recorded here": sorted({*self._names()[absent]}),
        }
        return [f"{title}: {', '.join(names)}." for title, names in found.items() if names]

    def _names(self) -> np.ndarray:
        typical = self.typical
        return np.array([*typical.names, *typical.levels], object)

    def _many(self, outer: np.ndarray) -> np.ndarray:
        recorded = self.counts[1]
        return (outer > _SHIFTED * recorded) & (bdtrc(outer - 1, recorded, _BY_CHANCE) < _UNLIKELY)

    def _listed(self, odd: np.ndarray) -> list[str]:
        recorded, names = self.counts[1], self._names()
        order = np.argsort(-odd / recorded.clip(1), kind="stable")
        listed = (f"{names[i]} ({odd[i]:,} of {recorded[i]:,} episodes)" for i in order if odd[i])
        return list(dict.fromkeys(listed))


def _values(cohort: Cohort, descriptors: list[str], variables: list[str]) -> np.ndarray:
    events, shape = cohort.events, (len(cohort), len(variables))
    columns = pd.Index(variables).get_indexer(cohort.variables)
    columns = columns[events["variable"].astype("category").cat.codes]
    cells = (cohort.ids.get_indexer(events["episode_id"].array) * shape[1] + columns)[columns >= 0]
    totals, counts = (
        np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)
        for weights in (events["value"].to_numpy()[columns >= 0], None)
    )
    means = totals / np.where(counts, counts, np.nan)
    return np.hstack([cohort.descriptors[descriptors].to_numpy(float, na_value=np.nan), means])


def _summary(column: np.ndarray) -> list[float]:
    if not len(known := column[~np.isnan(column)]):
        return [0, *[np.nan] * 4]
    support = Support.of(known)
    margin = _MARGIN * (support.high - support.low)
    # A smaller unit takes a positive value towards zero, but never past it.
    lowest = max(support.low - margin, support.low / 2 if support.low > 0 else -np.inf)
    limits = np.array([*np.quantile(known, [0.01, 0.99]), lowest, support.high + margin])
    slack = 1e-6 * np.abs(limits) * [-1, 1, -1, 1]  # a mean of equal values is rounded
    return [len(known) / len(column), *(limits + slack)]
