"""Metrics under many weightings of the same rows at once, which is what a bootstrap needs.

Each takes `labels` and `predictions` of shape `[rows]` and `weights` of shape `[draws, rows]`, and
returns `[draws]`, with NaN where the metric is undefined.
"""

from collections.abc import Callable, Collection
from itertools import permutations

import numpy as np

from lacuna.core.splits import Outcome

LOWER_IS_BETTER = ("brier", "mae")
Metric = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def auroc(labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The chance that a positive outranks a negative, with a tie counting half."""
    positives, negatives = by_threshold(labels, predictions, weights)
    wins = negatives * (positives.cumsum(axis=1) - positives / 2)
    return ratio(wins.sum(axis=1), positives.sum(axis=1) * negatives.sum(axis=1))


def mc_auroc(labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Hand and Till (2001): the mean AUROC over ordered pairs of the classes that occur.

    `predictions` has a column a class, and a label is its column's position.
    """
    totals, pairs = np.zeros((2, len(weights)))
    members = {label: np.flatnonzero(labels == label) for label in np.unique(labels)}
    for own, other in permutations(members, 2):
        rows = np.concatenate([members[own], members[other]])
        area = auroc(labels[rows] == own, predictions[rows, own], weights[:, rows])
        totals += np.nan_to_num(area)
        pairs += ~np.isnan(area)
    return ratio(totals, pairs)


def auprc(labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Average precision: the mean, over positives, of the precision at each one's threshold."""
    positives, negatives = by_threshold(labels, predictions, weights)
    precision = ratio(positives.cumsum(axis=1), (positives + negatives).cumsum(axis=1))
    return ratio(np.nansum(precision * positives, axis=1), positives.sum(axis=1))


def brier(labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weights @ (predictions - labels) ** 2 / weights.sum(axis=1)


def mae(labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weights @ np.abs(predictions - labels) / weights.sum(axis=1)


def task_metrics(outcome: Outcome, many_classes: bool) -> dict[str, Metric]:
    """The main one comes first."""
    metrics = [auroc, auprc, brier] if outcome == "classes" else [mae]
    return {metric.__name__: metric for metric in ([mc_auroc] if many_classes else metrics)}


def metrics_for(outcome: Outcome, predictions: np.ndarray) -> dict[str, Metric]:
    return task_metrics(outcome, many_classes=predictions.ndim == 2)


def main_metric(scores: Collection[str]) -> str:
    return next(name for name in ("auroc", "mc_auroc", "mae") if name in scores)


def score(outcome: Outcome, labels: np.ndarray, predictions: np.ndarray) -> dict[str, float]:
    once = np.ones((1, len(labels)))
    return {
        name: float(metric(labels, predictions, once)[0])
        for name, metric in metrics_for(outcome, predictions).items()
    }


def by_threshold(
    labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weight of positives and of negatives at each distinct prediction, highest first."""
    order = np.argsort(-predictions)
    starts = np.flatnonzero(np.diff(predictions[order], prepend=np.inf))
    ordered = weights[:, order]
    positives = np.add.reduceat(ordered * labels[order], starts, axis=1)
    return positives, np.add.reduceat(ordered, starts, axis=1) - positives


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator > 0, denominator, np.nan)
