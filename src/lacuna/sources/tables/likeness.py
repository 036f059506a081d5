"""Measures how alike the rows are that share a value, as one patient's rows are.

Rows that share a weight also have a similar body mass index, but so do rows whose weights differ a
little. Rows that share a patient's number are far more alike than those of the next number. So
pairs with the same value are compared with pairs that have neighbouring values.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

_MOST_COLUMNS, _MOST_PAIRS, _PAIRS_FOR_A_VALUE = 64, 1000, 10
_STANDARD_ERRORS = 4.5
_EXPECTED_DIFFERENCES = 14  # chance gives none of so many once in a million


@dataclass(frozen=True)
class Likeness:
    """How alike the rows are that share a value in one column.

    Attributes:
        by_column: For each other column, 0 if they are no more alike in it than the rows of
            neighbouring values, and about 1 if they are equal where those are unrelated.
        beyond_chance: Whether they are clearly alike over all the other columns together.
        fixed: The columns in which they all but always agree, as a patient's rows do in sex.
    """

    by_column: pd.Series
    beyond_chance: bool = False
    fixed: frozenset[str] = frozenset()

    @property
    def mean(self) -> float:
        """The mean likeness over the other columns."""
        return float(self.by_column.mean())

    @property
    def is_clear(self) -> bool:
        """Whether the rows agree in some column, or are clearly alike overall."""
        return bool(self.fixed) or (self.beyond_chance and self.mean >= 0.1)

    @property
    def is_broad(self) -> bool:
        """Whether the likeness goes beyond a single column that the shared value determines."""
        others = self.by_column.drop(list(self.fixed))
        return len(self.fixed) > 1 or (self.beyond_chance and others.mean() >= 0.1)

    def reached_by(self, share: float) -> float:
        """Return the likeness that this share of the columns reaches, or 0 if it may be chance."""
        return float(np.quantile(self.by_column, 1 - share)) if self.beyond_chance else 0.0


class RowComparison:
    """Compares a table's rows: numbers by their ranks, and text by whether it is equal."""

    def __init__(self, table: pd.DataFrame) -> None:
        places = np.linspace(0, table.shape[1] - 1, min(table.shape[1], _MOST_COLUMNS))
        table = table.iloc[:, places.round().astype(int)]
        self._names = table.columns
        self._values = np.column_stack([_comparable(column) for _, column in table.items()])
        self._shuffled = np.random.default_rng(0).permutation(len(table))
        unrelated = np.random.default_rng(1).integers(len(table), size=(2, _MOST_PAIRS))
        self._unrelated = self._differences(*unrelated)

    def likeness(self, column: pd.Series) -> Likeness:
        """Measure how alike the rows are that share a value in this column."""
        row, same, neighbour = self._pairs(column)
        others = (self._names != column.name) & (_mean(self._unrelated) > 0)
        within, across, unrelated = (
            differences[:, others]
            for differences in (
                self._differences(row, same),
                self._differences(row, neighbour),
                self._unrelated,
            )
        )
        usual = _mean(unrelated)
        gains = (across - within) / usual
        if not (compared := ~np.isnan(gains)).any():
            return Likeness(pd.Series([0.0]))
        by_column, by_pair = _mean(gains), _mean(gains.T)[compared.any(axis=1)]
        error = np.nanstd(_mean((unrelated / usual).T)) * np.sqrt(2 / len(by_pair))
        # Neighbours may be alike too, so a column must differ often between them to count.
        expected = (compared & (across > 0)).sum(axis=0)
        fixed = (expected >= _EXPECTED_DIFFERENCES) & ((within > 0).sum(axis=0) <= expected / 20)
        return Likeness(
            pd.Series(by_column, self._names[others])[compared.any(axis=0)],
            bool(by_pair.mean() > _STANDARD_ERRORS * error),
            frozenset(self._names[others][fixed & (by_column > 0.6)]),
        )

    def _pairs(self, column: pd.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Some rows, and for each another with the same value and one with the next value.

        A common value gives few pairs, so that a placeholder or a filled gap cannot decide.
        """
        codes = column.factorize(sort=True)[0]
        known = self._shuffled[codes[self._shuffled] >= 0]
        rows = known[np.argsort(codes[known], kind="stable")]
        codes, sizes = codes[rows], np.bincount(codes[known])
        starts = np.cumsum(sizes) - sizes
        place = np.arange(len(rows)) - starts[codes]
        most = np.clip(np.median(sizes) // 2, 1, _PAIRS_FOR_A_VALUE)
        firsts = np.flatnonzero((place % 2 == 0) & (place + 1 < sizes[codes]) & (place < 2 * most))
        firsts = firsts[:: 1 + len(firsts) // _MOST_PAIRS]
        following = np.where(codes[firsts] + 1 < len(sizes), codes[firsts] + 1, codes[firsts] - 1)
        neighbours = starts[following] + (place[firsts] + 1) % sizes[following]
        return rows[firsts], rows[firsts + 1], rows[neighbours]

    def _differences(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.minimum(np.abs(self._values[first] - self._values[second]), 1)


def _comparable(column: pd.Series) -> np.ndarray:
    """Numbers become ranks from 0 to 1, and different texts become numbers at least 1 apart."""
    if column.dtype.kind == "f":
        return column.rank(pct=True).to_numpy()
    codes = column.factorize()[0]
    return np.where(codes < 0, np.nan, codes)


def _mean(values: np.ndarray) -> np.ndarray:
    """Each column's mean without its gaps, or 0 if it has nothing else."""
    return np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)
