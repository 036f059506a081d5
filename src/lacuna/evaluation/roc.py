"""The measures of Hu and Du (2020) for a yes-or-no outcome: the ROC curve and points on it."""

from functools import partial

import numpy as np

from lacuna.evaluation.intervals import Bootstrap
from lacuna.evaluation.ranking import Folds, by_threshold, ratio

RATES = np.arange(101) / 100  # of false positives
FIXED_RATES = (0.05, 0.1, 0.2, 0.3, 0.5)
AIM = 0.85
_AT_A_POINT = ("sensitivity", "specificity", "precision")


def sensitivities(
    labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray, folds: Folds = None
) -> np.ndarray:
    """`[draws, RATES]`. The curve runs straight through tied predictions, as the AUROC assumes."""
    found = np.full((len(weights), len(RATES)), np.nan)
    hits, alarms = (
        np.pad(counts.cumsum(axis=1), [(0, 0), (1, 0)])
        for counts in by_threshold(labels, predictions, weights, folds)
    )
    for draw in np.flatnonzero(hits[:, -1] * alarms[:, -1]):
        found[draw] = np.interp(RATES, alarms[draw] / alarms[draw, -1], hits[draw] / hits[draw, -1])
    return found


def roc_curve(
    labels: np.ndarray, predictions: np.ndarray, bootstrap: Bootstrap
) -> dict[str, list[float]]:
    """With a 95% band, which holds at each rate by itself."""
    found = bootstrap.resample(partial(sensitivities, labels, predictions, folds=bootstrap.folds))
    names = ("false_positive_rate", "sensitivity", "low", "high")
    return dict(zip(names, np.vstack([RATES, found.value, found.limits]).tolist(), strict=True))


def at_fixed_rates(curve: dict[str, list[float]]) -> dict[float, list[float]]:
    """The sensitivity, and its limits."""
    places = {rate: curve["false_positive_rate"].index(rate) for rate in FIXED_RATES}
    return {r: [curve[k][i] for k in ("sensitivity", "low", "high")] for r, i in places.items()}


def thresholds(labels: np.ndarray, predictions: np.ndarray) -> dict[str, float]:
    """For flagging the predictions at or above it: the best threshold that reaches each aim."""
    lowest_hit = -np.quantile(-predictions[labels == 1], AIM, method="inverted_cdf")
    highest_pass = np.quantile(predictions[labels == 0], AIM, method="inverted_cdf")
    return {
        f"sensitivity_{AIM}": float(lowest_hit),
        f"specificity_{AIM}": float(np.nextafter(highest_pass, np.inf)),
    }


def operating_point(
    labels: np.ndarray, flagged: np.ndarray, bootstrap: Bootstrap
) -> dict[str, float | None]:
    """What flagging these rows achieves, with 95% limits. With no flag there is no precision."""
    hits, passes = labels * flagged, (1 - labels) * ~flagged
    right, among = np.column_stack([hits, passes, hits]), np.c_[labels, 1 - labels, flagged]
    found = bootstrap.resample(lambda weights: ratio(weights @ right, weights @ among))
    return {
        name + suffix: None if np.isnan(value) else value
        for name, values in zip(
            _AT_A_POINT, np.vstack([found.value, found.limits]).T.tolist(), strict=True
        )
        for suffix, value in zip(("", "_low", "_high"), values, strict=True)
    }
