"""Columns as multiple imputation sees them: a list of possible values, and a code for each row.

A column's "terms" are the predictors that it contributes to a regression. A "normal score" is the
standard normal quantile of a value's rank.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from lacuna.core.limits import SMALLEST
from lacuna.imputers.support import Support

_FEW_NUMBERS = 5  # A column with no more distinct numbers may hold the codes of a category.
_CLASSES = 10  # A category has at most this many classes; its rarer levels share the last.
_TAIL_START, _TAIL_SCORES = 2, np.arange(1, 51) * 0.05  # Both are in normal scores.
_LEAST_FOR_A_TAIL = 30  # The tails of a column with fewer values are not extended.
# The highest value is a ceiling if more rows than _TIES share it, or if its distance from the
# 93rd percentile is under _LONG_TAIL times that percentile's distance from the median.
_TIES, _LONG_TAIL = 2, 0.3
_SKEWS = 1.01, 5  # These bound the ratio of the upper half's width to the lower half's.
_DECIMALS = 8
_SYMMETRIC = 0.98  # A column is skewed unless it correlates more with its normal scores.


@dataclass(frozen=True)
class Category:
    """A column of words, or of so few numbers that they may be codes.

    Attributes:
        values: The levels, commonest first.
        codes: Each row's position in `values`, or -1 for a gap.
        classes: Each level's class in a regression. The rarest levels share the last class.
        terms: `[levels, classes - 1]` centred indicators, one for each class but the first.
    """

    values: np.ndarray
    codes: np.ndarray
    classes: np.ndarray
    terms: np.ndarray

    @classmethod
    def of(cls, column: pd.Series, most_classes: int = _CLASSES) -> Self:
        """Encode a column that has at least one value, in up to `most_classes` classes."""
        codes, values = pd.factorize(column)
        order = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
        codes = np.where(codes < 0, -1, np.argsort(order)[codes])
        classes = np.arange(len(values)).clip(max=most_classes - 1)
        flags = classes[:, None] == np.arange(1, classes.max() + 1)
        # Doubling gives an evenly split indicator an SD of 1, as a number's terms have.
        terms = 2 * (flags - flags[codes[codes >= 0]].mean(axis=0))
        return cls(np.asarray(values)[order], codes, classes, terms)


@dataclass(frozen=True)
class Number:
    """A numeric column, modelled as a rising step function of a standard normal score.

    Attributes:
        values: The possible values in ascending order: the observed ones without wild outliers,
            and any that were added in the tails.
        codes: Each row's position in `values`, or -1 for a gap.
        cuts: The `[values + 1]` scores at which one value gives way to the next, from minus to
            plus infinity.
        scores: The median score of each value.
        terms: `[values, 1 or 2]`: the standardised value and, in a skewed column, its score.
    """

    values: np.ndarray
    codes: np.ndarray
    cuts: np.ndarray
    scores: np.ndarray
    terms: np.ndarray

    @classmethod
    def of(cls, column: np.ndarray, with_tails: bool) -> Self:
        """Encode a column with NaN for gaps. `with_tails` adds values past the observed range."""
        support, observed = Support.of(column), ~np.isnan(column)
        column = column.clip(support.low, support.high)
        known = column[observed]
        values, ladder = np.unique(known), np.sort(known)
        heights = ndtri((np.arange(len(known)) + 0.5) / len(known))
        if with_tails and support.levels is None and len(known) >= _LEAST_FOR_A_TAIL:
            below, above = -_upper_tail(-known)[::-1], _upper_tail(known)
            lower, higher = heights[0] - _TAIL_SCORES[::-1], heights[-1] + _TAIL_SCORES
            ladder = np.r_[below, ladder, above]
            heights = np.r_[lower[: len(below)], heights, higher[: len(above)]]
            # Observed values lie far apart in a long tail, so others are put between them too.
            far = np.arange(_TAIL_START, higher[-1], _TAIL_SCORES[0] / 2)
            far = np.r_[-far if len(below) else [], far if len(above) else []]
            more = np.asarray(np.interp(far, heights, ladder))
            values = np.union1d(values, _rounded_like(known, more))
        cuts = np.r_[-np.inf, np.interp((values[1:] + values[:-1]) / 2, ladder, heights), np.inf]
        scores = ndtri(((ndtr(cuts[1:]) + ndtr(cuts[:-1])) / 2).clip(max=1 - 1e-15))
        codes = np.where(observed, np.searchsorted(values, column), -1)
        terms = standardised(np.c_[values, scores], codes)
        is_symmetric = terms[codes[observed]].prod(axis=1).mean() > _SYMMETRIC
        return cls(values, codes, cuts, scores, terms[:, :1] if is_symmetric else terms)


def coded(column: pd.Series, with_tails: bool = False) -> Category | Number:
    """Encode a column as a `Number` if it has over five distinct numbers, or else as a `Category`.

    Args:
        column: It must have at least one value.
        with_tails: Whether a number's long tails may go on past the observed range.
    """
    if pd.api.types.is_numeric_dtype(column):
        numbers = column.to_numpy(float, na_value=np.nan)
        support = Support.of(numbers)
        if support.varies and (support.levels is None or len(support.levels) > _FEW_NUMBERS):
            return Number.of(numbers, with_tails)
    return Category.of(column)


def standardised(terms: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return `[values, terms]`, scaled to a mean of 0 and an SD of 1 over the rows with a code."""
    observed = terms[codes[codes >= 0]]
    return (terms - observed.mean(axis=0)) / observed.std(axis=0)


def _upper_tail(known: np.ndarray) -> np.ndarray:
    """Return the values that lie `_TAIL_SCORES` past the highest, or none if that is a ceiling.

    Where the sickest patients have the gaps, the highest values are among the missing ones. The
    tail goes on as that of a shifted log-normal distribution, which includes the normal one.
    """
    low, middle, high = np.quantile(known, ndtr([-1.5, 0, 1.5]))
    top = known.max()
    if (known == top).sum() > _TIES or not 0 < _LONG_TAIL * (high - middle) < top - high:
        return np.empty(0)
    skew = np.clip((high - middle) / max(middle - low, SMALLEST), *_SKEWS)
    origin = middle - (high - middle) / (skew - 1)
    return origin + (top - origin) * skew ** (_TAIL_SCORES / 1.5)


def _rounded_like(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Round `values` to the decimals of the known ones, and drop any with a sign that none has."""
    exact = (places for places in range(_DECIMALS) if (known.round(places) == known).all())
    if (places := next(exact, None)) is not None:
        values = values.round(places)
    return values[np.isin(np.sign(values), np.sign(known))]
