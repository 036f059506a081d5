"""Whether risks can be taken at face value: slope, intercept, observed over expected, and a curve.

None of these figures is better for being higher or lower, so none ranks runs or guides a search.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline
from scipy.special import expit, logit

from lacuna.core.privacy import LEAST_PATIENTS
from lacuna.evaluation.intervals import Bootstrap, Resampled
from lacuna.evaluation.logistic_fit import LogisticFit
from lacuna.evaluation.ranking import Folds

SLOPE, INTERCEPT, RATIO = "calibration_slope", "calibration_intercept", "observed_to_expected"
IDEAL = {SLOPE: 1, INTERCEPT: 0, RATIO: 1}
_LEAST_RISK = 1e-6  # a risk of 0 or 1 has no log odds
_ROUNDING = 1e-6  # log odds that differ by less are the same
# How far from 1, as a factor, a figure may lie and still be called about right.
_NEAR_RATIO, _NEAR_SLOPE, _NEAR_LIMITS = 1.1, 1.2, 1.5
_EVENTS_FOR_FOUR_KNOTS, _POINTS = 100, 100


def spread_of(risks: np.ndarray) -> float:
    """Return the SD of the risks' log odds."""
    return float(logit(risks.clip(_LEAST_RISK, 1 - _LEAST_RISK)).std())


class Calibration:
    """The calibration of `risks` against 0-or-1 `labels`.

    The slope is the coefficient of the risks' log odds in a logistic regression of the labels. The
    intercept is that regression's constant when the slope is fixed at 1.

    Cross-validated risks need each row's fold in `folds`. A fold with many events gets low risks
    from a model that learned from few, which would pull the slope down. So the fold's mean log odds
    are a further term of the regression, and the slope compares rows within a fold. An intercept
    for each fold would do the same, but would inflate the slope when the folds are small.

    >>> found = Calibration(np.array([0, 0, 0, 1, 0, 1, 1, 1]), np.repeat([0.1, 0.9], 4))
    >>> round(found.figures()["calibration_slope"], 3)
    0.5
    """

    def __init__(self, labels: np.ndarray, risks: np.ndarray, folds: Folds = None) -> None:
        self._labels, self._risks = labels, risks.clip(_LEAST_RISK, 1 - _LEAST_RISK)
        log_odds, ones = logit(self._risks), np.ones(len(labels))
        groups = ones if folds is None else folds
        means = pd.Series(log_odds).groupby(groups).transform("mean").to_numpy()
        within = log_odds - means
        terms = [within if np.ptp(within) > _ROUNDING else 0 * ones, ones]
        if np.ptp(means) > _ROUNDING:
            terms.append(means)
        self._slope = LogisticFit(labels, np.column_stack(terms))
        self._intercept = LogisticFit(labels, ones[:, None], offset=log_odds)

    def figures(self) -> dict[str, float]:
        """The figures that are defined. Constant or separating risks have no slope."""
        found = {
            SLOPE: self._slope.coefficients[0],
            INTERCEPT: self._intercept.coefficients[0],
            RATIO: self._labels.sum() / self._risks.sum(),
        }
        return {name: float(value) for name, value in found.items() if np.isfinite(value)}

    def intervals(self, bootstrap: Bootstrap) -> dict[str, tuple[float, float]]:
        """The 95% interval of each of `figures` that any resample defines."""
        found = bootstrap.resample(self._reweighted)
        # Only the slope compares patients, which is what makes intervals over folds too narrow.
        widening = {SLOPE: found.widening, INTERCEPT: 1, RATIO: 1}
        draws = dict(zip(widening, found.draws.T, strict=True))
        limits = {
            name: Resampled(np.array(value), draws[name], widening[name]).limits
            for name, value in self.figures().items()
        }
        return {name: tuple(own.tolist()) for name, own in limits.items() if np.isfinite(own).all()}

    def _reweighted(self, weights: np.ndarray) -> np.ndarray:
        slope, intercept = (fit.refitted(weights)[:, 0] for fit in (self._slope, self._intercept))
        return np.c_[slope, intercept, (weights @ self._labels) / (weights @ self._risks)]


def smooth_curve(labels: np.ndarray, risks: np.ndarray, bootstrap: Bootstrap) -> pd.DataFrame:
    """The `observed` risk at each `predicted` one, with a pointwise band from `low` to `high`.

    The curve is a logistic regression on a restricted cubic spline of the log odds. It stops where
    only a few patients have a more extreme risk, and is empty if it cannot be fitted.
    """
    curve = pd.DataFrame(columns=["predicted", "observed", "low", "high"], dtype=float)
    log_odds = logit(risks.clip(_LEAST_RISK, 1 - _LEAST_RISK))
    rarer = min(labels.sum(), (1 - labels).sum())
    places = [0.1, 0.5, 0.9] if rarer < _EVENTS_FOR_FOUR_KNOTS else [0.05, 0.35, 0.65, 0.95]
    knots = np.unique(np.quantile(log_odds, places).round(6))
    by_patient = pd.Series(log_odds).groupby(bootstrap.patients)
    lowest = by_patient.min().nsmallest(LEAST_PATIENTS).max()
    highest = by_patient.max().nlargest(LEAST_PATIENTS).min()
    if len(knots) < 2 or lowest >= highest or rarer < LEAST_PATIENTS:
        return curve
    fit = LogisticFit(labels, _spline_terms(log_odds, knots))
    if np.isnan(fit.coefficients).any():
        return curve
    grid = np.linspace(lowest, highest, _POINTS)
    terms = _spline_terms(grid, knots)
    found = bootstrap.resample(lambda weights: fit.refitted(weights) @ terms.T)
    limits = replace(found, bounds=(-math.inf, math.inf)).limits
    return pd.DataFrame(expit(np.vstack([grid, found.value, limits]).T), columns=curve.columns)


def _spline_terms(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """A basis of the cubic splines that go on straight beyond their outer knots."""
    spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    inside = values.clip(knots[0], knots[-1])
    return spline(inside) + spline(inside, 1) * (values - inside)[:, None]


def in_words(
    labels: np.ndarray,
    risks: np.ndarray,
    figures: Mapping[str, float],
    intervals: Mapping[str, tuple[float, float]],
) -> str:
    """One sentence on what a model's calibration figures mean; empty if it has none.

    A fault is stated if its interval leaves out 1, and is called possible if only the figure itself
    is far from 1.
    """
    if RATIO not in figures:
        return ""
    expected, observed = risks.sum(), labels.sum()
    counts = f"{expected:,.{0 if expected >= 10 else 1}f} events and {observed:,.0f} occurred"
    level = _fault(figures[RATIO], intervals[RATIO], _NEAR_RATIO, "too high", "too low")
    level = f"{level or 'are about right'} on average"
    if SLOPE not in figures:
        spread = "have no slope, since they do not vary or they separate the outcomes completely"
    elif intervals[SLOPE][0] <= 0:
        spread = "do not clearly rise with the real risk"
    else:
        faults = "too extreme (a sign of overfitting)", "too cautious (too close together)"
        spread = _fault(figures[SLOPE], intervals[SLOPE], _NEAR_SLOPE, *faults)
    if not spread:
        limits = [*intervals[SLOPE], *intervals[RATIO]]
        spread = "are about as spread out as they should be"
        if not all(_is_near(limit, _NEAR_LIMITS) for limit in limits):
            spread = "show no fault in their spread, but the data are too few to be sure"
    return f"The model predicted {counts}: its risks {level}, and {spread}."


def _fault(value: float, limits: tuple[float, float], near: float, below: str, above: str) -> str:
    """What is wrong if a figure that should be 1 lies `below` or `above` it, if anything is."""
    fault, is_near = below if value < 1 else above, _is_near(value, near)
    if limits[0] <= 1 <= limits[1]:
        return "" if is_near else f"may be {fault}"
    return f"are slightly {fault}" if is_near else f"are {fault}"


def _is_near(value: float, factor: float) -> bool:
    return 1 / factor <= value <= factor
