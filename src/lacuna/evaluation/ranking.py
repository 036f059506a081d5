"""How predictions rank the two classes, when each fold's come from a model of its own.

A fold with many events leaves few in training, so its model gives everyone a lower risk. Ranking
the folds' predictions together would count that against the model, so rows are only ever ranked
within their fold. Arguments are as in `metrics`; `folds` has each row's fold, or is None where one
model made all the predictions.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

Folds = np.ndarray | None
_STEPS = 200  # of the folds' mean curve, on each side of the prevalence


def by_threshold(
    labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray, folds: Folds = None
) -> tuple[np.ndarray, np.ndarray]:
    """The weight of positives and of negatives that each lowering of the threshold flags.

    The thresholds are the distinct predictions or, with `folds`, the steps of their mean ROC curve.
    """
    if folds is not None:
        return _along_the_mean_curve(labels, predictions, weights, folds)
    order = np.argsort(-predictions)
    starts = np.flatnonzero(np.diff(predictions[order], prepend=np.inf))
    ordered = weights[:, order]
    positives = np.add.reduceat(ordered * labels[order], starts, axis=1)
    return positives, np.add.reduceat(ordered, starts, axis=1) - positives


def each_fold(
    labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray, folds: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each fold's positives and negatives by threshold, and its `[draws]` weight among the folds.

    That weight is van Elteren's: the fold's pairs of a positive and a negative, over its size. It
    grows in step with the size, and is zero for a fold with one class.
    """
    for fold in np.unique(folds):
        own = folds == fold
        positives, negatives = by_threshold(labels[own], predictions[own], weights[:, own])
        events, others = positives.sum(axis=1), negatives.sum(axis=1)
        yield positives, negatives, np.nan_to_num(ratio(events * others, events + others))


def can_be_ranked(labels: np.ndarray, folds: Folds) -> np.ndarray:
    """Which rows share their fold with another class. The others add nothing to an AUROC."""
    groups = np.zeros(len(labels)) if folds is None else folds
    return pd.Series(labels).groupby(groups).transform("nunique").to_numpy() > 1


def _along_the_mean_curve(
    labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The folds' ROC curves are averaged where they would flag the same share of all the rows.

    The area under the mean curve is the mean of their areas, and chance stays on the diagonal. A
    mean at each false-positive rate, or of the folds' own average precisions, would flatter small
    folds, in which a positive often comes first by luck.
    """
    size, events = weights.sum(axis=1, keepdims=True), (weights @ labels)[:, None]
    prevalence, steps = events / size, np.linspace(0, 1, _STEPS + 1)
    shares = np.hstack([prevalence * steps, prevalence ** (1 - steps[1:])])
    sensitivity, total = np.zeros(shares.shape), np.zeros(len(weights))
    for positives, negatives, weight in each_fold(labels, predictions, weights, folds):
        hits, alarms = _rates(positives), _rates(negatives)
        flagged = prevalence * hits + (1 - prevalence) * alarms
        for draw in np.flatnonzero(weight):
            sensitivity[draw] += weight[draw] * np.interp(shares[draw], flagged[draw], hits[draw])
        total += weight
    positives = np.diff(ratio(sensitivity, total[:, None])) * events
    negatives = np.diff(shares) * size - positives
    # Rounding keeps a vertical stretch of the curve exactly vertical.
    return np.nan_to_num(positives.round(9)), np.nan_to_num(negatives.round(9))


def _rates(counts: np.ndarray) -> np.ndarray:
    """The share of a class that is flagged at each threshold, starting from none."""
    flagged = np.pad(counts.cumsum(axis=1), [(0, 0), (1, 0)])
    return ratio(flagged, flagged[:, -1:])


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """The quotient, or NaN where the denominator is zero."""
    return numerator / np.where(denominator > 0, denominator, np.nan)
