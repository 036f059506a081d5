"""A test of whether a label's numbered classes are a quantity, such as a count, or only codes."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from lacuna.imputers.coding import coded

_CLEAR_TREND, _CLEAR_DEPARTURE = 0.0001, 0.01  # These are bounds on Bonferroni-corrected p-values.
_LEAST_VALUES = 6  # Fewer distinct labels are classes even when they are given as numbers.
_SLIGHT_DEPARTURE = 1 / 3  # A departure under this share of the trend's sum of squares is ignored.


def follow_a_trend(labels: pd.Series, table: pd.DataFrame) -> bool:
    """Return whether the numeric `labels` behave as a quantity, judged by the columns of `table`.

    They do if they are evenly spaced, some column's class means clearly follow a straight line in
    the label, and no column's means clearly depart from one.

    Either mistake would bias an analysis. A count that is modelled as classes has too many slopes,
    and its linear coefficients come out too weak. Codes that are modelled as a quantity lose their
    relations altogether.
    """
    usual = labels[labels.between(*labels.quantile([0.05, 0.95]))]
    has_uneven_steps = len(set(np.diff(np.unique(usual)))) > 1
    if labels.nunique() < _LEAST_VALUES or has_uneven_steps:
        return False
    found = []
    for _, column in table[labels.notna()].items():
        if column.nunique() > 1:
            own = coded(column)
            known = own.codes >= 0
            numbers = labels.dropna().to_numpy()[known]
            found += [_chi_squares(numbers, term) for term in own.terms[own.codes[known]].T]
    trend, departure, degrees = np.reshape(found, (-1, 3)).T
    follows = chdtrc(1, trend) * len(found) < _CLEAR_TREND
    departs = chdtrc(degrees, departure) * len(found) < _CLEAR_DEPARTURE
    return follows.any() and not (departs & (departure - degrees > _SLIGHT_DEPARTURE * trend)).any()


def _chi_squares(numbers: np.ndarray, term: np.ndarray) -> tuple[float, float, int]:
    """Return the chi-squares of the linear trend and of the departure, and the latter's degrees."""
    classes = np.unique(numbers, return_inverse=True)[1]
    sizes = np.bincount(classes)
    if len(sizes) < 3 or np.ptp(term) == 0:
        return 0, 0, 1
    term = (term - term.mean()) / term.std()
    between = (np.bincount(classes, term) ** 2 / sizes).sum()
    trend = len(term) * np.corrcoef(numbers, term)[0, 1] ** 2
    return trend, max(between - trend, 0), len(sizes) - 2
