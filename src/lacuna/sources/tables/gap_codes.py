"""Handles the codes that stand for a gap: those that the user lists, and those such as -999."""

import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd

from lacuna.core.conventions import Codes, Missing
from lacuna.sources.tables.sheet import Sheet, codes_for, plain_name

_CODE = re.compile(r"-1|-?(?:9+|9+[78]|77+|88+)(?:\.9+)?")
_LIMIT = "^[<>\u2264\u2265]|[+]$"
_LONG = 777  # a code from here on is seldom a measurement by chance
_REPEATED = 3
_MANY_VALUES = 10


class GapCodes:
    """The gap codes of one table: those in the setting `missing`, and those found in its numbers.

    Attributes:
        for_all, by_name: The listed codes, as one list or else by `plain_name`.
        words: The codes in `for_all` that are not numbers.
        listed: Whichever of those two the user gave.
        found: The codes that `without_found` has found, by `plain_name`.
    """

    def __init__(self, missing: Any) -> None:
        named = missing if isinstance(missing, Mapping) else {}
        # A name with brackets or accents passes through Hydra percent-encoded.
        self.by_name = {plain_name(unquote(str(name))): list(named[name]) for name in named}
        self.for_all: Codes = [] if named or missing is None else list(missing)
        self.words: Codes = [code for code in self.for_all if as_number(code) is None]
        self.listed: Missing = self.by_name or self.for_all
        self.found: dict[str, Codes] = {}
        self._zeros: list[str] = []

    def is_as_written(self, name: str) -> bool:
        """Return whether the user listed no codes for a column, so that even 999 is a value."""
        return self.by_name.get(plain_name(name)) == []

    def without_found(
        self, values: pd.Series, sheet: Sheet, column: str, may_be_named: bool = True
    ) -> pd.Series:
        """Return a predictor's numbers without the codes that lie far from all other values."""
        if self.is_as_written(name := sheet.variable or column):
            return values
        values, codes = without_codes(values, sheet, column)
        if codes:
            self.found[plain_name(name)] = codes
        if may_be_named and _zero_stands_apart(values):
            self._zeros.append(name)
        return values

    def notice_zeros(self, sheet: Sheet) -> None:
        """Add a notice that names the predictors in which zero may mean "not measured"."""
        if names := self._zeros:
            sheet.notices.append(
                f"Zero stands apart from the other values of {', '.join(names)}, and is read as a "
                "number. Where it means not measured, say so as in "
                f"dataset.missing={{{names[0]}:[0]}}."
            )


def merged(first: Missing, second: Missing, names: Iterable[str]) -> Missing:
    """Return the codes of both. If either is by name, the result is too, for these `names`."""
    if not (first and second):
        return first or second or []
    if isinstance(first, list) and isinstance(second, list):
        return list(dict.fromkeys([*first, *second]))
    return {
        plain_name(name): list(dict.fromkeys([*codes_for(first, name), *codes_for(second, name)]))
        for name in names
    }


def as_number(code: str | float) -> float | None:
    """Return a gap code as a number, or None if it is a word."""
    try:
        return float(code)
    except ValueError:
        return None


def is_long_code(value: float) -> bool:
    """Return whether a value is a code such as -99 or 999, which is seldom a measurement."""
    return (value <= -99 or value >= _LONG) and _looks_like_a_code(value)


def without_codes(
    values: pd.Series, sheet: Sheet, column: str, only_long: bool = False
) -> tuple[pd.Series, Codes]:
    """Make gaps of the codes that lie far from all other values. Return the values and codes.

    Args:
        values: A column's numbers.
        sheet: The table, which gets a notice about any codes found.
        column: The column. A limit in it, such as >999, is never a code.
        only_long: Look only for the codes that pass `is_long_code`.
    """
    texts, title = sheet.text(column), sheet.variable or column
    distinct, counts = np.unique(values.dropna(), return_counts=True)
    # Codes are the extremes, so the values between need not be looked at.
    ends = np.unique(np.r_[distinct[:5], distinct[-5:]])
    suspects = [float(value) for value in ends if _looks_like_a_code(value)]
    suspects = [code for code in suspects if not texts[values == code].str.contains(_LIMIT).any()]
    others = distinct[~np.isin(distinct, suspects)]
    codes: Codes = [
        code
        for code in suspects
        if len(others)
        and (is_long_code(code) or not only_long)
        and _is_far(code, counts[distinct == code].item(), others)
    ]
    if codes:
        sheet.notices.append(
            f"{title}: {' and '.join(f'{code:.12g}' for code in codes)}, far from all other "
            f"values, is read as a gap ({values.isin(codes).sum():,} cells). "
            f"If it was measured, say so with dataset.missing={{{title}:[]}}."
        )
    return values.mask(values.isin(codes)), codes


def _zero_stands_apart(values: pd.Series) -> bool:
    """Return whether zeros lie well below all other values, as when 0 means not measured."""
    distinct = np.unique(values.dropna())
    if len(distinct) < _MANY_VALUES or distinct[0] != 0:
        return False
    usual_step = np.median(np.diff(distinct[1 : _MANY_VALUES + 1]))
    return distinct[1] > (4 if (values == 0).sum() >= _REPEATED else 20) * usual_step


def label_codes(labels: pd.Series, listed: Codes) -> Codes:
    """Return those of the `listed` numbers that cannot be among the label's own values."""
    numbers = [number for number in map(as_number, listed) if number]  # 0 is never a gap
    others = np.unique(labels[~labels.isin(numbers)].dropna())
    if len(others) < 2:
        return [number for number in numbers if is_long_code(number)]
    step = np.diff(others).max()
    return [
        number
        for number in numbers
        if number > others[-1] + step or number < others[0] - step or number < 0 <= others[0]
    ]


def _looks_like_a_code(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{value:.12g}"))


def _is_far(code: float, count: int, others: np.ndarray) -> bool:
    lowest, highest = others[0], others[-1]
    distance, span = max(lowest - code, code - highest), highest - lowest
    is_repeated = count >= _REPEATED
    if code == -1:  # also the first value of many a scale
        return lowest > 0 and len(others) >= _MANY_VALUES and (is_repeated or distance > span / 4)
    if code < 0 <= lowest:
        return is_repeated or is_long_code(code) or distance > span
    if distance < abs(code) / 4:
        return False
    if is_long_code(code):
        return is_repeated or distance > span
    # A score or a count may well reach 9 or 99.
    return is_repeated and span > 0 and distance > (3 if abs(code) < 10 else 1) * span
