"""A column as multiple imputation sees it: the values that it can hold, and a code for each row."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from lacuna.core.limits import SMALLEST
from lacuna.imputers.support import Support

_FEW_NUMBERS = 5  # so few may be the codes of a category
_CLASSES = 10  # the rarer levels share one
_TAIL_START, _TAIL_SCORES = 2, np.arange(1, 51) * 0.05  # in normal scores
_LEAST_FOR_A_TAIL = 30  # values
# A ceiling has more ties than this, or lies nearer to the values below it than a tail's end does.
_TIES, _LONG_TAIL = 2, 0.3
_SKEWS = 1.01, 5  # the least and the most by which the upper half is wider than the lower
_DECIMALS = 8
_SYMMETRIC = 0.98  # the correlation of a column with its normal scores


@dataclass(frozen=True)
class Category:
    """Words, or a few numbers.

    Attributes:
        values: The levels, commonest first.
        codes: Each row's place in `values`, or -1 for a gap.
        classes: Each level's class, which is its own unless it is rare.
        terms: What each level puts into a regression: a flag for each class but the first.
    """

    values: np.ndarray
    codes: np.ndarray
    classes: np.ndarray
    terms: np.ndarray

    @classmethod
    def of(cls, column: pd.Series, most_classes: int = _CLASSES) -> Self:
        codes, values = pd.factorize(column)
        order = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
        codes = np.where(codes < 0, -1, np.argsort(order)[codes])
        classes = np.arange(len(values)).clip(max=most_classes - 1)
        flags = classes[:, None] == np.arange(1, classes.max() + 1)
        # Doubled, an even split has an SD of 1, as a number's terms have.
        terms = 2 * (flags - flags[codes[codes >= 0]].mean(axis=0))
        return cls(np.asarray(values)[order], codes, classes, terms)


@dataclass(frozen=True)
class Number:
    """A column that rises with a normal score, in steps from one of its values to the next.

    Attributes:
        values: The observed ones, short of wild ones, and any added in its tails; ascending.
        codes: Each row's place in `values`, or -1 for a gap.
        cuts: The scores between which each value is taken, from minus to plus infinity.
        scores: Each value's middle score.
        terms: What each value puts into a regression: itself and, in a skewed column, its score.
    """

    values: np.ndarray
    codes: np.ndarray
    cuts: np.ndarray
    scores: np.ndarray
    terms: np.ndarray

    @classmethod
    def of(cls, column: np.ndarray, with_tails: bool) -> Self:
        support, observed = Support.of(column), ~np.isnan(column)
        column = column.clip(support.low, support.high)
        known = column[observed]
        values, ladder = np.unique(known), np.sort(known)
        heights = ndtri((np.arange(len(known)) + 0.5) / len(known))
        if with_tails and support.levels is None and len(known) >= _LEAST_FOR_A_TAIL:
            below, above = -_tail(-known)[::-1], _tail(known)
            lower, higher = heights[0] - _TAIL_SCORES[::-1], heights[-1] + _TAIL_SCORES
            ladder = np.r_[below, ladder, above]
            heights = np.r_[lower[: len(below)], heights, higher[: len(above)]]
            # Observed values lie far apart in a long tail, so others are put between them too.
            far = np.arange(_TAIL_START, higher[-1], _TAIL_SCORES[0] / 2)
            far = np.r_[-far if len(below) else [], far if len(above) else []]
            more = np.asarray(np.interp(far, heights, ladder))
            values = np.union1d(values, _in_the_form_of(known, more))
        cuts = np.r_[-np.inf, np.interp((values[1:] + values[:-1]) / 2, ladder, heights), np.inf]
        scores = ndtri(((ndtr(cuts[1:]) + ndtr(cuts[:-1])) / 2).clip(max=1 - 1e-15))
        codes = np.where(observed, np.searchsorted(values, column), -1)
        terms = standardised(np.c_[values, scores], codes)
        is_symmetric = terms[codes[observed]].prod(axis=1).mean() > _SYMMETRIC
        return cls(values, codes, cuts, scores, terms[:, :1] if is_symmetric else terms)


def coded(column: pd.Series, with_tails: bool = False) -> Category | Number:
    """`column` must have a value. `with_tails` lets long tails go past the observed range."""
    if pd.api.types.is_numeric_dtype(column):
        numbers = column.to_numpy(float, na_value=np.nan)
        support = Support.of(numbers)
        if support.varies and (support.levels is None or len(support.levels) > _FEW_NUMBERS):
            return Number.of(numbers, with_tails)
    return Category.of(column)


def standardised(terms: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each value's terms, scaled to a mean of 0 and an SD of 1 over the observed rows."""
    observed = terms[codes[codes >= 0]]
    return (terms - observed.mean(axis=0)) / observed.std(axis=0)


def _tail(known: np.ndarray) -> np.ndarray:
    """The values at `_TAIL_SCORES` past the highest; none if that seems to be a ceiling.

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


def _in_the_form_of(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`values`, with no more decimals than the known ones, and none across zero from them all."""
    exact = (places for places in range(_DECIMALS) if (known.round(places) == known).all())
    if (places := next(exact, None)) is not None:
        values = values.round(places)
    return values[np.isin(np.sign(values), np.sign(known))]
