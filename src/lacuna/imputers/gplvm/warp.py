"""A rising map from a column's values to scores that are nearly standard normal."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

_KNOTS, _SAMPLE = 200, 1000
_BENDS = np.array([0.2, 0.4, 0.8, 1.6, 3, 6, 30])


@dataclass(frozen=True)
class Warp:
    """A piecewise linear map from values to scores, which is flat beyond the training range.

    Attributes:
        values: The knots in the column's own units, ascending.
        scores: The score at each knot.
    """

    values: np.ndarray
    scores: np.ndarray

    @classmethod
    def linear(cls, known: np.ndarray) -> Self:
        """Return the warp that only standardises a column with these observed values."""
        ends = np.array([known.min(), known.max()])
        return cls(ends, (ends - known.mean()) / known.std())

    @classmethod
    def normalising(cls, known: np.ndarray) -> Self:
        """Return the warp that makes a column with these observed values nearly standard normal.

        It averages the normal scores of the ranks and a fitted arcsinh. Ranks suit any shape, but
        alone their random unevenness would blur exact relations, such as a ratio of two lab values.
        """
        known = np.sort(known)
        places = np.r_[0, _normal_grid(_KNOTS), 1] * (len(known) - 1)
        values = np.unique(known[np.rint(places).astype(int)])
        below, through = (np.searchsorted(known, values, side) for side in ("left", "right"))
        sample = known[np.linspace(0, len(known) - 1, min(len(known), _SAMPLE)).astype(int)]
        scores = ndtri((below + through) / (2 * len(known))) + _arcsinh_scores(sample, values)
        fitted = np.interp(known, values, scores)
        return cls(values, (scores - fitted.mean()) / fitted.std())

    def forward(self, values: np.ndarray) -> np.ndarray:
        """Return the scores of these values. A gap stays a gap."""
        return np.interp(values, self.values, self.scores)

    def backward(self, scores: np.ndarray) -> np.ndarray:
        """Return the values that have these scores."""
        return np.interp(scores, self.scores, self.values)


def _normal_grid(count: int) -> np.ndarray:
    """Return `count` probabilities that lie closer together in the tails."""
    return ndtr(np.linspace(-3.5, 3.5, count))


def _arcsinh_scores(sample: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return arcsinh((values - centre) / bend), standardised on the sorted `sample`.

    The centre and the bend are those on a grid under which the sample is likeliest to be normal.
    """
    spread = np.ptp(np.quantile(sample, [0.1, 0.9])) / 2.5 or sample.std()
    centres = np.r_[
        sample[0] - spread * np.array([3, 1, 0.3, 0]),
        np.quantile(sample, [0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95]),
        sample[-1] + spread * np.array([0, 1, 3]),
    ]
    centre, bend = (grid.reshape(-1, 1) for grid in np.meshgrid(centres, spread * _BENDS))
    scores = np.arcsinh((sample - centre) / bend)
    costs = np.log(scores.std(axis=1)) + np.log(np.hypot(bend, sample - centre)).mean(axis=1)
    best = costs.argmin()
    unscaled = np.arcsinh((values - centre[best]) / bend[best])
    return (unscaled - scores[best].mean()) / scores[best].std()
