"""One column's calibrated distribution, given the model's estimate and SD in the warped space."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from lacuna.imputers.gplvm.warp import Warp
from lacuna.imputers.support import Support

SHARES = np.linspace(0, 1, 401)
_BORROWED = np.linspace(0, 1, 41)


def with_borrowed(errors: list[np.ndarray]) -> list[np.ndarray]:
    """Each column's errors, and a few from all columns, which stand in where it has few."""
    borrowed = np.quantile(np.concatenate(errors), (_BORROWED[1:] + _BORROWED[:-1]) / 2)
    return [np.r_[own, borrowed] for own in errors]


@dataclass(frozen=True)
class Marginal:
    """Errors are taken to be distributed as those of the hidden training cells were.

    Attributes:
        errors: The quantiles of error / SD at `SHARES`.
        logit: For a yes-or-no column, the slope and intercept of its log odds in the estimate.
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
        # These plotting positions are the ones at which a new error has the stated chance.
        errors = np.quantile(scaled_errors, SHARES, method="weibull")
        # The warp and the range were fitted to these same cells, which flatters a small column.
        errors *= 1 + 10 / (len(truth) + 20)
        logit = None
        if support.two_valued and len(np.unique(truth)) == 2:
            fitted = LogisticRegression().fit(centre[:, None], truth == truth.max())
            logit = float(fitted.coef_[0, 0]), float(fitted.intercept_[0])
        return cls(support, warp, errors, logit)

    def estimate(self, centre: np.ndarray) -> np.ndarray:
        """The median, which has the least absolute error."""
        if self.logit:
            return self.quantile(np.full(len(centre), 0.5), centre, centre)
        return self.support.nearest(self.warp.backward(centre))

    def quantile(self, share: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
        if self.logit:
            is_high = 1 - share < expit(self.logit[0] * centre + self.logit[1])
            return np.where(is_high, self.support.high, self.support.low)
        scores = centre + spread * np.interp(share, SHARES, self.errors)
        return self.support.nearest(self.warp.backward(scores))
