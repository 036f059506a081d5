"""Rows at the foot of a table that would pass for patients: totals and footnotes."""

import numpy as np
import pandas as pd

from lacuna.sources.tables.sheet import Sheet

_FOOT = 5  # rows
_CAPTIONS = [
    "total", "totals", "grand total", "sum", "mean", "average", "median", "sd",
    "gesamt", "summe", "mittelwert", "moyenne",
]  # fmt: skip
_COMPLAINT = "looks like a summary or a footnote, not an episode; delete the row"


def refuse_captions(sheet: Sheet) -> None:
    for name, column in sheet.cells.iloc[:, :2].items():
        foot = column.tail(_FOOT)
        captions = foot.str.lower().str.rstrip(":").isin(_CAPTIONS)
        if not column.iloc[:-_FOOT].isin(foot[captions]).any():  # else it is a category
            sheet.require(~captions, str(name), _COMPLAINT)
    first, *others = sheet.cells.iloc[-1]
    if len(others) > 1 and not any(others) and first.count(" ") > 1:
        sheet.require(pd.Series(False, sheet.cells.index[-1:]), sheet.cells.columns[0], _COMPLAINT)


def refuse_sums(sheet: Sheet, columns: pd.DataFrame) -> None:
    """A spreadsheet's AutoSum writes no caption."""
    numbers = columns.select_dtypes("number")
    for row in numbers.index[-_FOOT:]:
        values, above = numbers.loc[row].dropna(), numbers.loc[: row - 1]
        above = above[values.index]
        sums = np.isclose(values, above.sum(), 1e-6, atol=0) & (values.abs() > above.abs().max())
        if len(above) >= _FOOT and sums.any() and sums.mean() >= 0.5:
            sheet.require(pd.Series(False, [row]), sums.idxmax(), _COMPLAINT)
