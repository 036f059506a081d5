"""The values that a column can hold, as far as its training values show."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lacuna.core.limits import SMALLEST

_FEW_LEVELS, _REPEATS = 20, 5  # a score has few values, and each comes up often
_TAIL, _LEAP = 0.01, 4


@dataclass(frozen=True)
class Support:
    """The values that an imputer may put into one column.

    Attributes:
        low, high: The range of the training values, without wild outliers such as a stray 9999.
        whole: Whether all training values are whole numbers.
        levels: The column's distinct values in ascending order, if it has as few as a clinical
            score has; otherwise None.
    """

    low: float
    high: float
    whole: bool
    levels: np.ndarray | None

    @classmethod
    def of(cls, column: np.ndarray) -> Self:
        """Find the support of a column from its training values, among which NaN is a gap."""
        known = column[~np.isnan(column)].astype(float)
        levels = np.unique(known) if len(known) else np.zeros(1)
        is_score = len(levels) <= max(2, min(_FEW_LEVELS, len(known) / _REPEATS))
        whole = bool((levels % 1 == 0).all())
        if is_score:
            return cls(levels[0], levels[-1], whole, levels)
        return cls(-_highest(-known), _highest(known), whole, None)

    @property
    def varies(self) -> bool:
        """Whether the column holds more than one value."""
        return self.high - self.low > SMALLEST

    @property
    def two_valued(self) -> bool:
        """Whether the column holds exactly two values, as a yes-or-no column does."""
        return self.levels is not None and len(self.levels) == 2

    def nearest(self, values: np.ndarray) -> np.ndarray:
        """Return each of `values` moved to the nearest value that the column can hold."""
        if self.levels is not None:
            return self.levels[np.searchsorted((self.levels[1:] + self.levels[:-1]) / 2, values)]
        return np.clip(np.rint(values) if self.whole else values, self.low, self.high)


def _highest(values: np.ndarray) -> float:
    """Return the highest value that is not a wild outlier.

    In the top 1%, a value is wild if it is four times as far from the median as the one below it.
    """
    if len(values) < 2 * _FEW_LEVELS:
        return values.max()
    tail = np.sort(values)[-3 - int(_TAIL * len(values)) :]
    distances = tail - np.median(values)
    leaps = (distances[1:] > _LEAP * distances[:-1]) & (distances[:-1] > 0)
    return tail[leaps.argmax()] if leaps.any() else tail[-1]
