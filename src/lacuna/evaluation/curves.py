"""Precision and recall, calibration, and the net benefit of acting on a risk."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from lacuna.core.privacy import LEAST_PATIENTS
from lacuna.evaluation.intervals import standard_error
from lacuna.evaluation.ranking import Folds, by_threshold, ratio

_BINS, _LEAST_IN_A_BIN = 10, 20
_Z = 1.96  # standard errors, for 95% limits


def precision_recall(labels: np.ndarray, risks: np.ndarray, folds: Folds = None) -> pd.Series:
    """Precision by recall, at each threshold from the highest down."""
    once = np.ones((1, len(labels)))
    hits, alarms = (counts[0].cumsum() for counts in by_threshold(labels, risks, once, folds))
    return pd.Series(ratio(hits, hits + alarms), ratio(hits, hits[-1]))


def calibration(
    labels: np.ndarray, predictions: np.ndarray, patients: np.ndarray, limits: Callable
) -> pd.DataFrame:
    """The mean `predicted` and `observed`, with 95% limits, in bins of about equal size."""
    count = int(np.clip(len(labels) // _LEAST_IN_A_BIN, 1, _BINS))
    bins = np.searchsorted(np.quantile(predictions, np.arange(1, count) / count), predictions)
    rows = []
    for number in np.unique(bins):
        own, owners = labels[bins == number], patients[bins == number]
        if len(set(owners)) < LEAST_PATIENTS:
            continue
        rows.append([predictions[bins == number].mean(), own.mean(), *limits(own, owners)])
    return pd.DataFrame(rows, columns=["predicted", "observed", "low", "high"], dtype=float)


def limits_of_a_mean(values: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """The 95% limits of these rows' mean."""
    return values.mean() + np.array([-_Z, _Z]) * standard_error(values, patients)


def limits_of_a_share(flags: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Wilson's 95% limits, for as many independent rows as would give the same standard error."""
    share, error = flags.mean(), standard_error(flags, patients)
    size = min(len(flags), flags.var(ddof=1) / error**2) if error else len(set(patients))
    reach = _Z * np.sqrt(size * share * (1 - share) + _Z**2 / 4)
    return (size * share + _Z**2 / 2 + np.array([-reach, reach])) / (size + _Z**2)


def net_benefit(labels: np.ndarray, risks: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """True positives per episode, less false ones weighed by each threshold's odds."""
    hits, alarms = (
        len(side) - np.searchsorted(side, thresholds)
        for side in (np.sort(risks[labels == 1]), np.sort(risks[labels == 0]))
    )
    return (hits - alarms * thresholds / (1 - thresholds)) / len(labels)
