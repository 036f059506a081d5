"""What a column can hold, as far as its training values tell."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_FEW_LEVELS, _REPEATS = 20, 5  # a score has few values, and each comes up often


@dataclass(frozen=True)
class Support:
    """The training range and, within it, whole numbers or a score's `levels` if those are all."""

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
        return cls(levels[0], levels[-1], whole, levels if is_score else None)

    @property
    def varies(self) -> bool:
        return self.low < self.high

    @property
    def two_valued(self) -> bool:
        return self.levels is not None and len(self.levels) == 2

    def nearest(self, values: np.ndarray) -> np.ndarray:
        if self.levels is not None:
            return self.levels[np.searchsorted((self.levels[1:] + self.levels[:-1]) / 2, values)]
        return np.clip(np.rint(values) if self.whole else values, self.low, self.high)
