"""Corrections of a figure that was measured on the rows that its model learned from."""

import numpy as np
import pandas as pd

from lacuna.core.privacy import LEAST_PATIENTS

_IN_A_RESAMPLE = 0.632  # the share of the patients
_MOST_GROUPS = 50


def point_632_plus(apparent: float, out_of_bag: float, no_skill: float) -> float:
    """Return the .632+ estimate (Efron and Tibshirani 1997) of a figure on new patients.

    It lies between the other two, and the nearer to `out_of_bag` the more the model overfits.

    Args:
        apparent: The figure on the rows that the model learned from.
        out_of_bag: Its mean on the patients whom a resample's model did not learn from.
        no_skill: Its value when the predictions are unrelated to the labels.

    >>> round(point_632_plus(0.9, 0.5, 0.5), 3), round(point_632_plus(0.9, 0.8, 0.5), 3)
    (0.5, 0.83)
    """
    optimism, overfitting = apparent - out_of_bag, 1.0
    if not np.isclose(apparent, no_skill):
        overfitting = min(max(optimism / (apparent - no_skill), 0), 1)
    return apparent - optimism * _IN_A_RESAMPLE / (1 - (1 - _IN_A_RESAMPLE) * overfitting)


def by_groups(spread: pd.DataFrame, patients: np.ndarray) -> dict[str, list[float]]:
    """Return each column's mean in groups of rows that are alike in the first column.

    Every group has enough patients for a report to show it.
    """
    count = min(_MOST_GROUPS, max(1, len(set(patients)) // (2 * LEAST_PATIENTS)))
    groups = (spread.iloc[:, 0].rank(method="first").to_numpy() - 1) * count // len(spread)
    is_large = pd.Series(patients).groupby(groups).nunique() >= LEAST_PATIENTS
    return spread.groupby(groups).mean()[is_large].to_dict("list")
