"""What a column can hold, as far as its training values tell."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lacuna.core.limits import SMALLEST

_FEW_LEVELS, _REPEATS = 20, 5  # a score has few values, and each comes up often
_TAIL, _LEAP = 0.01, 4


@dataclass(frozen=True)
class Support:
    """The training range without wild values; within it, whole numbers or a score's `levels`."""

    low: float
    high: float
    whole: bool
    levels: np.ndarray | None

    @classmethod
    def of(cls, column: np.ndarray) -> Self:
        known = column[~np.isnan(column)].astype(float)
        levels = np.unique(known) if len(known) else np.zeros(1)
        is_score = len(levels) <= max(2, min(_FEW_LEVELS, len(known) / _REPEATS))
        whole = bool((levels % 1 == 0).all())
        if is_score:
            return cls(levels[0], levels[-1], whole, levels)
        return cls(-_highest(-known), _highest(known), whole, None)

    @property
    def varies(self) -> bool:
        return self.high - self.low > SMALLEST

    @property
    def two_valued(self) -> bool:
        return self.levels is not None and len(self.levels) == 2

    def nearest(self, values: np.ndarray) -> np.ndarray:
        if self.levels is not None:
            return self.levels[np.searchsorted((self.levels[1:] + self.levels[:-1]) / 2, values)]
        return np.clip(np.rint(values) if self.whole else values, self.low, self.high)


def _highest(values: np.ndarray) -> float:
    """The highest value, or that before one in the tail four times as far from the median."""
    if len(values) < 2 * _FEW_LEVELS:
        return values.max()
    tail = np.sort(values)[-3 - int(_TAIL * len(values)) :]
    distances = tail - np.median(values)
    leaps = (distances[1:] > _LEAP * distances[:-1]) & (distances[:-1] > 0)
    return tail[leaps.argmax()] if leaps.any() else tail[-1]
