"""A paper's first table: each predictor among all episodes, and for each outcome."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lacuna.inspection.differences import between_counts, between_numbers, mean_over_pairs
from lacuna.inspection.predictors import Predictor

ALL, DIFFERENCE = "all", "standardised difference"
MEDIAN, COUNT = "median (quartiles)", "count (share)"
_LEVELS_SHOWN = 10
_Row = dict[str, Any]
_Masks = Mapping[str, np.ndarray]  # for each column of the table, which episodes it describes


def table_one(
    predictors: Sequence[Predictor], patients: pd.Series, groups: Mapping[str, pd.Index], noun: str
) -> pd.DataFrame:
    """Return a row for each number and for each level, and a column for each of the `groups`.

    What concerns a whole category, such as its standardised difference, is in its first row.

    Args:
        patients: The patient of each episode, in the order of the predictors' values.
        groups: The episodes of each outcome, by the heading of its column.
        noun: What the episodes are called, such as "ICU stays".
    """
    masks = {
        name: patients.index.isin(ids) for name, ids in {ALL: patients.index, **groups}.items()
    }
    sizes = {noun: {name: own.sum() for name, own in masks.items()}}
    if not patients.is_unique:
        sizes["different patients"] = {name: patients[own].nunique() for name, own in masks.items()}
    rows: list[_Row] = [
        {"predictor": title, "statistic": "count"} | {name: f"{n:,}" for name, n in own.items()}
        for title, own in sizes.items()
    ]
    for each in predictors:
        if (gaps := each.values.isna()).all():
            continue
        first, *others = _levels(each, masks) if each.is_counted else [_number(each, masks)]
        whole = {"unit": each.unit, "lowest": each.lowest, "highest": each.highest}
        rows += [first | whole | {"missing": _count(gaps.sum(), len(gaps))}, *others]
    compared = [DIFFERENCE] if len(groups) > 1 else []
    columns = ["predictor", "unit", "statistic", *masks, *compared, "missing", "lowest", "highest"]
    return pd.DataFrame(rows, columns=columns).set_index("predictor")


def rounded(value: float) -> str:
    """Return a number to three significant digits, but with all the digits of its whole part.

    >>> rounded(7.3841), rounded(1995.2), rounded(0.00012345)
    ('7.38', '1995', '0.000123')
    """
    if abs(value) >= 100:
        return f"{value:.0f}"
    return np.format_float_positional(value + 0.0, 3, fractional=False, trim="-")


def _number(predictor: Predictor, masks: _Masks) -> _Row:
    values = predictor.values.to_numpy(float)
    known = {name: values[own & ~np.isnan(values)] for name, own in masks.items()}
    row: _Row = {"predictor": predictor.title, "statistic": MEDIAN}
    for name, own in known.items():
        if len(own):
            row[name] = "{} ({} to {})".format(*map(rounded, np.quantile(own, [0.5, 0.25, 0.75])))
    return row | {DIFFERENCE: mean_over_pairs(between_numbers, list(known.values())[1:])}


def _levels(predictor: Predictor, masks: _Masks) -> Iterator[_Row]:
    names, codes = _coded(predictor)
    counts = {
        name: np.bincount(codes[own & (codes >= 0)], minlength=len(names))
        for name, own in masks.items()
    }
    whole = {DIFFERENCE: mean_over_pairs(between_counts, list(counts.values())[1:])}
    for code, level in enumerate(names[:1] if predictor.yes else names):
        row = {"predictor": f"{predictor.title}: {level}", "statistic": COUNT}
        row |= {name: _count(own[code], own.sum()) for name, own in counts.items() if own.any()}
        yield row | (whole if code == 0 else {})


def _coded(predictor: Predictor) -> tuple[list[str], np.ndarray]:
    """Return the names of the levels to show, and each value's place among them; -1 for a gap."""
    values = predictor.values
    if predictor.yes:
        return [predictor.yes, "no"], pd.Index([1.0, 0.0]).get_indexer(values)
    if values.dtype.kind == "f":
        codes, levels = pd.factorize(values, sort=True)
        return [f"{level:.15g}" for level in levels], codes
    levels = values.astype(object).value_counts().index
    names, codes = list(map(str, levels)), levels.get_indexer(values.astype(object))
    if (rest := len(levels) - _LEVELS_SHOWN) > 1:
        return [*names[:_LEVELS_SHOWN], f"{rest:,} more"], np.minimum(codes, _LEVELS_SHOWN)
    return names, codes


def _count(count: int, among: int) -> str:
    return f"{count:,} ({count / among:.1%})"
