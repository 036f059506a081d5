"""An interval for a predicted number itself, from the errors of cross-validation."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

_TAIL = 0.05


@dataclass(frozen=True)
class Errors:
    """What to add to a prediction for 90% limits: cross-conformal, with 5% on each side.

    A duration's errors are taken on a log scale, so its interval grows with the prediction.
    """

    below: float
    above: float
    logarithmic: bool

    @classmethod
    def of(cls, labels: np.ndarray, out_of_fold: np.ndarray, logarithmic: bool) -> Self:
        errors = np.sort(_scaled(labels, logarithmic) - _scaled(out_of_fold, logarithmic))
        rank = math.floor(_TAIL * (len(errors) + 1))
        below, above = (errors[rank - 1], errors[-rank]) if rank else (math.nan, math.nan)
        return cls(below, above, logarithmic)

    def interval(self, predictions: np.ndarray) -> np.ndarray:
        limits = _scaled(predictions, self.logarithmic) + np.array([[self.below], [self.above]])
        return np.expm1(limits.clip(0)) if self.logarithmic else limits


def _scaled(values: np.ndarray, logarithmic: bool) -> np.ndarray:
    return np.log1p(values.clip(0)) if logarithmic else values
