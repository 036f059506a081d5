"""What SQL clients and Markdown draw around a table: lines of dashes, and the count of rows."""

import re

import pandas as pd

_MARKS = "-=_~*+|: \u2013\u2014\u2500\u2550"
_ROW_COUNT = r"\([0-9]+ row(?:s|\(s\))?(?: affected)?\)|[0-9]+ rows? (?:selected|in set).*"
_RULED = f"[{_MARKS}]*|{_ROW_COUNT}"
_GAPS = ["", "-", "--", "\u2013", "\u2014", "___"]


def is_ruled(line: str) -> bool:
    """Of a line that does not split into the table's columns."""
    return bool(re.fullmatch(_RULED, line.strip()))


def ruled_rows(cells: pd.DataFrame) -> tuple[pd.Index, pd.Index]:
    """Those that are surely lines, and those that may be an episode with - for each gap."""
    rows = cells.index
    for _, column in cells.items():
        texts = column if len(rows) == len(cells) else column.loc[rows]
        if (rows := rows[texts.str.fullmatch(_RULED)]).empty:
            return rows, rows
    gaps = cells.loc[rows].isin(_GAPS).all(axis=1)
    return rows[~gaps], rows[gaps]
