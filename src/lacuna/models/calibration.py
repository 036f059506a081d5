"""Platt's calibration, which turns a classifier's scores into log odds."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

# The slope, per SD of the scores, stays positive so that chance alone cannot reverse a ranking.
_LEAST_SLOPE = 1e-3


def platt(scores: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Return the slope and intercept for which slope * score + intercept is the label's log odds.

    As in Platt's method, the labels are moved slightly off 0 and 1, which keeps the fit finite
    when the scores separate the classes. Constant scores get a slope of 0.

    Args:
        scores: Each row's score, from a model that was not trained on that row.
        labels: Each row's label, as a boolean.
    """
    events, others = labels.sum(), (~labels).sum()
    targets = np.where(labels, (events + 1) / (events + 2), 1 / (others + 2))
    centre, spread = scores.mean(), scores.std()
    if spread <= 1e-12 * (1 + abs(centre)):
        return 0.0, float(logit(targets.mean()))
    standard = (scores - centre) / spread

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        odds = line[0] * standard + line[1]
        errors = expit(odds) - targets
        slopes = np.array([(errors * standard).mean(), errors.mean()])
        return (np.logaddexp(0, odds) - targets * odds).mean(), slopes

    bounds = [(_LEAST_SLOPE, None), (None, None)]
    slope, level = minimize(loss, [1, logit(targets.mean())], jac=True, bounds=bounds, tol=1e-12).x
    return float(slope / spread), float(level - slope * centre / spread)
