"""Refuses the rows of totals, means and footnotes that would otherwise pass for patients."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from lacuna.sources.tables.sheet import Sheet

_FOOT = 5  # rows
_SUMMARY = (
    "(?:(?:grand |sub-? ?|overall )?(?:totals?|mean|average|median)|overall)(?: (?:of |for )?{0})?"
    "|all {0}|minimum|maximum|standard deviation|gesamt|summe|mittelwert|moyenne"
).format("(?:all )?(?:patients|cases|subjects|stays|episodes|rows|cohort|values?|n)")
_SHORT = r"sum|avg|sd|std\.?(?: ?dev)?"  # these may be a name, initials or a state too
_TRIMMINGS = r"(?: ?\(.*\)| ?\u00b1 ?sd)?:?"
SUMMARY_COMPLAINT = "looks like a summary or a footnote, not an episode; delete the row"


def are_captions(texts: pd.Series | pd.Index, short: bool = True) -> np.ndarray:
    """Return which texts are captions such as "Total". With `short`, "SD" and the like count."""
    words = f"{_SUMMARY}|{_SHORT}" if short else _SUMMARY
    found = texts.astype("str").str.fullmatch(f"(?:{words}){_TRIMMINGS}", case=False)
    return np.asarray(found, bool)


def holds_names(texts: pd.Series) -> bool:
    """Return whether nearly every row has a text of its own, captions and empty cells aside."""
    others = texts[~are_captions(texts) & (texts != "")]
    return others.nunique() >= 0.9 * len(others)


def refuse_captions(sheet: Sheet, ids: Collection[str], categories: Collection[str] = ()) -> None:
    """Refuse a row that has a caption such as "Total", or is a footnote.

    The search covers the columns in `ids`, the first two columns and the last few rows. It skips
    the columns in `categories`, where such a word may be a level.
    """
    foot = sheet.cells.tail(_FOOT)
    captions = are_captions(pd.Series(foot.to_numpy().ravel()), short=False).reshape(foot.shape)
    with_names = [
        name for name in foot.columns[captions.any(axis=0)] if holds_names(sheet.text(name))
    ]
    for name in dict.fromkeys([*ids, *sheet.cells.columns[:2], *with_names]):
        column = sheet.text(name)
        if name in categories or not (captions := are_captions(column)).any():
            continue
        in_foot = np.arange(len(column)) >= len(column) - _FOOT
        if holds_names(column):  # so a subtotal stands out anywhere
            captions = (captions & in_foot) | are_captions(column, short=False)
        else:
            captions = captions & in_foot & ~column.isin(column[~in_foot])  # else it is a category
        if len(column) > 1 or name in ids:
            sheet.require(pd.Series(~captions, column.index), name, SUMMARY_COMPLAINT)
    first, *others = sheet.cells.iloc[-1]
    is_sentence = first.count(" ") > 1 and sheet.cells.columns[0] not in categories
    if len(others) > 1 and not any(others) and is_sentence:
        sheet.refuse(sheet.cells.index[-1], sheet.cells.columns[0], SUMMARY_COMPLAINT)


def refuse_sums(sheet: Sheet, columns: pd.DataFrame) -> None:
    """Refuse one of the last rows if it sums those above it, as AutoSum does with no caption."""
    numbers = columns.select_dtypes("number")
    for row in numbers.index[-_FOOT:]:
        values, above = numbers.loc[row].dropna(), numbers.loc[: row - 1]
        above = above[values.index]
        sums = np.isclose(values, above.sum(), 1e-6, atol=0) & (values.abs() > above.abs().max())
        if len(above) >= _FOOT and sums.any() and sums.mean() >= 0.5:
            sheet.refuse(row, sums.idxmax(), SUMMARY_COMPLAINT)
