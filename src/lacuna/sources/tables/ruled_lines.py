"""Recognises the lines of dashes and the count of rows that SQL clients and Markdown add."""

import re

import pandas as pd

_STROKES = "-=_\u2013\u2014\u2500\u2550"
# Two strokes at least: + and - alone are findings, and stars hide a value.
_LINE = f"[+|: ]*[{_STROKES}]{{2}}[{_STROKES}+|: ]*|:-:?|-:"
_ROW_COUNT = r"\([0-9]+ row(?:s|\(s\))?(?: affected)?\)|[0-9]+ rows? (?:selected|in set).*"
_GAPS = ["", "-", "--", "---", "\u2013", "\u2014", "___"]
_RULED = "|".join([_LINE, _ROW_COUNT, *_GAPS])


def is_ruled(row: list[str]) -> bool:
    """Return whether a row that does not have the table's width is such a line or count."""
    marks = set(map(str.strip, row)).difference(_GAPS)
    return bool(marks) and all(re.fullmatch(_RULED, mark) for mark in marks)


def ruled_rows(cells: pd.DataFrame) -> tuple[pd.Index, pd.Index]:
    """Return the rows that are surely lines, and those that may be an episode with - for gaps."""
    rows = cells.index
    for _, column in cells.items():
        texts = column if len(rows) == len(cells) else column.loc[rows]
        if (rows := rows[texts.str.fullmatch(f"(?:{_RULED})")]).empty:
            return rows, rows
    gaps = cells.loc[rows].isin(_GAPS).all(axis=1)
    return rows[~gaps], rows[gaps]
