"""The calibrated distribution of one column's gaps, given the GPLVM's estimates and their SDs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from lacuna.imputers.gplvm.warp import Warp
from lacuna.imputers.support import Support

SHARES = np.linspace(0, 1, 401)
_BORROWED = np.linspace(0, 1, 41)


def with_pooled_errors(errors: list[np.ndarray]) -> list[np.ndarray]:
    """Return each column's errors, joined by 40 quantiles of all the columns' errors together.

    The added ones matter only for a column that has few errors of its own.
    """
    borrowed = np.quantile(np.concatenate(errors), (_BORROWED[1:] + _BORROWED[:-1]) / 2)
    return [np.r_[own, borrowed] for own in errors]


@dataclass(frozen=True)
class Marginal:
    """Turns the centre and spread of a gap's score into a distribution in the column's own units.

    A new gap's error is taken to be distributed as those of the hidden training cells were.

    Attributes:
        support: The values that the column can hold.
        warp: The map between the column's values and its scores.
        errors: The quantiles of error / spread at `SHARES`.
        logit: For a yes-or-no column, the slope and intercept that turn a centre into the log odds
            of the higher value; otherwise None.
    """

    support: Support
    warp: Warp
    errors: np.ndarray
    logit: tuple[float, float] | None

    @classmethod
    def fit(
        cls,
        support: Support,
        warp: Warp,
        truth: np.ndarray,
        centre: np.ndarray,
        scaled_errors: np.ndarray,
    ) -> Self:
        """Calibrate a column on its hidden training cells.

        Args:
            truth, centre: Those cells' true and estimated scores.
            scaled_errors: A sample of (truth - centre) / spread.
        """
        # With Weibull's positions, a new error falls below each quantile with the stated chance.
        errors = np.quantile(scaled_errors, SHARES, method="weibull")
        # The warp and the range were fitted to these cells, so a small column's errors are too low.
        errors *= 1 + 10 / (len(truth) + 20)
        logit = None
        if support.two_valued and len(np.unique(truth)) == 2:
            fitted = LogisticRegression().fit(centre[:, None], truth == truth.max())
            logit = float(fitted.coef_[0, 0]), float(fitted.intercept_[0])
        return cls(support, warp, errors, logit)

    def estimate(self, centre: np.ndarray) -> np.ndarray:
        """Return each gap's median, which is the value with the least expected absolute error."""
        if self.logit:
            return self.quantile(np.full(len(centre), 0.5), centre, centre)
        return self.support.nearest(self.warp.backward(centre))

    def quantile(self, share: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """Return the value below which each gap lies with probability `share`; all broadcast."""
        if self.logit:
            is_high = 1 - share < expit(self.logit[0] * centre + self.logit[1])
            return np.where(is_high, self.support.high, self.support.low)
        scores = centre + spread * np.interp(share, SHARES, self.errors)
        return self.support.nearest(self.warp.backward(scores))
