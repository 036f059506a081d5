"""Recognises columns of patient or record ids, by which a model could recognise rows."""

import re

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

_NUMBERED = "[-_. ]?(?:id|nr|nbr|no|num|number|#)\\.?"
_PERSON = "patient|pat|pt|subject|u?subj|person|participant|nhs"
_RECORD = "record|stay|encounter|admission|case|row|study|visit|hospital|unitstay"
_PATIENT = re.compile(rf"(?:{_PERSON}){_NUMBERED}|(?:patient|subject)(?:[-_ ]name)?|mrn|pid", re.I)
_ANY = re.compile(
    rf"(?i:id|no\.?|nr\.?|#|index|.*[-_. ]id|.*(?:{_RECORD}){_NUMBERED})|.*[a-z]I[Dd]"
)
_FEW_CODES = 20
_FEW_ROWS = 10  # for a patient
_LONG, _SIX_DIGITS_FULL, _VERY_LONG = 10_000, 900_000, 10_000_000


def names_patients(column: pd.Series) -> bool:
    """Return whether a column has a name like `patient_id` or `mrn`, and over two values."""
    return bool(_PATIENT.fullmatch(str(column.name))) and column.nunique() > 2


def is_named_like_an_id(column: pd.Series) -> bool:
    """Return whether a column has the name of any id, such as `record_no` or `ward_id`."""
    return bool(_ANY.fullmatch(str(column.name))) or names_patients(column)


def _holds_codes(column: pd.Series) -> bool:
    """Return whether a column like `ward_id` has few values, each shared by many rows."""
    if str(column.name).lower() == "id" or names_patients(column):
        return False
    return column.nunique() <= max(_FEW_CODES, len(column) / 100) < len(column)


def is_id(column: pd.Series) -> bool:
    """Return whether a column's name or its own values show that it holds ids."""
    return not _holds_codes(column) if is_named_like_an_id(column) else _is_numbering(column)


def has_few_rows_for_a_value(column: pd.Series) -> bool:
    """Return whether a typical row shares its value with no more rows than a patient has."""
    sizes = column.value_counts().to_numpy()
    return (sizes**2).sum() <= _FEW_ROWS * sizes.sum()


def holds_whole_numbers(column: pd.Series) -> bool:
    """Return whether a column is numeric, with at least one value and no fractions."""
    if column.dtype.kind != "f":
        return False
    known = column.to_numpy()[column.notna()]
    return len(known) > 0 and bool((known % 1 == 0).all())


def _is_numbering(column: pd.Series) -> bool:
    """Return whether a column's whole numbers look assigned to the rows, and not measured."""
    if not holds_whole_numbers(column):
        return False
    numbers = column.to_numpy()[column.notna()]
    distinct = np.unique(numbers)
    if len(distinct) <= _FEW_CODES or (distinct % 10 == 0).mean() > 0.5:  # rounded, so measured
        return False
    repeats = len(numbers) - len(distinct)
    lowest, lower, median, upper, highest = np.quantile(np.abs(distinct), np.linspace(0, 1, 5))
    is_even = upper - lower >= 0.4 * (highest - lowest)  # a measurement thins out at its ends
    is_narrow = lowest >= _LONG and highest < 1.25 * lowest
    is_long = median >= _VERY_LONG or (is_even and (is_narrow or highest >= _SIX_DIGITS_FULL))
    if is_long and has_few_rows_for_a_value(column):
        return True
    if not repeats and spearmanr(numbers, np.arange(len(numbers))).statistic > 0.95:
        return True
    # Measurements that lie so close together would often be equal by chance.
    return (np.diff(distinct) <= 2).sum() >= 2 * _FEW_CODES + 20 * repeats
