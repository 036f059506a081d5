"""From a classifier's scores to log odds."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

_LEAST_SLOPE = 1e-3  # for each SD of the scores; chance alone must not turn a ranking around


def platt(scores: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The slope and intercept of Platt's logistic fit, whose soft labels keep them finite."""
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
