"""Metrics under many weightings of the same rows at once, which is what a bootstrap needs.

Each takes `labels` and `predictions` of shape `[rows]` and `weights` of shape `[draws, rows]`, and
returns `[draws]`, with NaN where the metric is undefined. Those that rank rows against each other
also take `folds`, and rank within each; the module `ranking` says why.
"""

from collections.abc import Callable, Collection
from functools import partial
from itertools import permutations

import numpy as np

from lacuna.core.splits import Outcome
from lacuna.evaluation.ranking import Folds, by_threshold, each_fold, ratio

LOWER_IS_BETTER = ("brier", "mae")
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
    return weights @ (predictions - labels) ** 2 / weights.sum(axis=1)


def mae(labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weights @ np.abs(predictions - labels) / weights.sum(axis=1)


def task_metrics(outcome: Outcome, many_classes: bool, folds: Folds = None) -> dict[str, Metric]:
    """The main one comes first."""
    if many_classes:
        return {"mc_auroc": partial(mc_auroc, folds=folds)}
    if outcome != "classes":
        return {"mae": mae}
    return {
        "auroc": partial(auroc, folds=folds),
        "auprc": partial(auprc, folds=folds),
        "brier": brier,
    }


def metrics_for(outcome: Outcome, predictions: np.ndarray, folds: Folds) -> dict[str, Metric]:
    return task_metrics(outcome, predictions.ndim == 2, folds)


def main_metric(scores: Collection[str]) -> str:
    return next(name for name in ("auroc", "mc_auroc", "mae") if name in scores)


def score(
    outcome: Outcome, labels: np.ndarray, predictions: np.ndarray, folds: Folds = None
) -> dict[str, float]:
    once = np.ones((1, len(labels)))
    return {
        name: float(metric(labels, predictions, once)[0])
        for name, metric in metrics_for(outcome, predictions, folds).items()
    }
