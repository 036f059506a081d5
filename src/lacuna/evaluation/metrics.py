"""Metrics under many weightings of the same rows at once, which is what a bootstrap needs.

Each takes `labels` and `predictions` of shape `[rows]` and `weights` of shape `[draws, rows]`, and
returns `[draws]`, with NaN where the metric is undefined. Those that rank rows against each other
also take `folds`, and rank within each; the module `ranking` says why.
"""

from collections.abc import Callable, Collection
from itertools import permutations

import numpy as np

from lacuna.evaluation.ranking import Folds, by_threshold, each_fold, ratio

LOWER_IS_BETTER = {"brier", "mae"}  # Each new kind of outcome adds its own.
HIGHER_IS_BETTER = {"auroc", "auprc", "mc_auroc"}
_NAMES = {
    "brier": "Brier score",
    "mc_auroc": "Multi-class AUROC",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
    "observed_to_expected": "Observed / expected",
    "coverage": "coverage",
    "width": "width",
}
Metric = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def auroc(
    labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray, folds: Folds = None
) -> np.ndarray:
    """The chance that a positive outranks a negative of its fold, with a tie counting half."""
    if folds is None:
        return _area(*by_threshold(labels, predictions, weights))
    areas, total = np.zeros((2, len(weights)))
    for positives, negatives, weight in each_fold(labels, predictions, weights, folds):
        areas += weight * np.nan_to_num(_area(positives, negatives))
        total += weight
    return ratio(areas, total)


def _area(positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    wins = negatives * (positives.cumsum(axis=1) - positives / 2)
    return ratio(wins.sum(axis=1), positives.sum(axis=1) * negatives.sum(axis=1))


def mc_auroc(
    labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray, folds: Folds = None
) -> np.ndarray:
    """Hand and Till (2001): the mean AUROC over ordered pairs of the classes that occur.

    `predictions` has a column a class, and a label is its column's position.
    """
    totals, pairs = np.zeros((2, len(weights)))
    members = {label: np.flatnonzero(labels == label) for label in np.unique(labels)}
    for own, other in permutations(members, 2):
        rows = np.concatenate([members[own], members[other]])
        their_folds = None if folds is None else folds[rows]
        area = auroc(labels[rows] == own, predictions[rows, own], weights[:, rows], their_folds)
        totals += np.nan_to_num(area)
        pairs += ~np.isnan(area)
    return ratio(totals, pairs)


def auprc(
    labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray, folds: Folds = None
) -> np.ndarray:
    """Average precision: the mean, over positives, of the precision at each one's threshold."""
    positives, negatives = by_threshold(labels, predictions, weights, folds)
    precision = ratio(positives.cumsum(axis=1), (positives + negatives).cumsum(axis=1))
    return ratio(np.nansum(precision * positives, axis=1), positives.sum(axis=1))


def brier(labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean squared error of the risks."""
    return weights @ (predictions - labels) ** 2 / weights.sum(axis=1)


def mae(labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean absolute error."""
    return weights @ np.abs(predictions - labels) / weights.sum(axis=1)


def main_metric(scores: Collection[str]) -> str:
    """The name of the metric by which runs are compared, which a target always gives first."""
    return next(iter(scores))


def metric_name(metric: str) -> str:
    """How a metric is written for a reader."""
    return _NAMES.get(metric, metric.upper())
