"""Reads the user's own graph of similar episodes, for the model EP-md."""

import pandas as pd

from lacuna.sources.tables.columns import read_ids
from lacuna.sources.tables.header import read_sheet

COLUMNS = ["source", "target"]


def read_edges(path: str) -> pd.DataFrame:
    """Return the file's columns `source` and `target`, which hold episode ids, as text."""
    sheet = read_sheet(path, expected=COLUMNS)
    ends = {column: read_ids(sheet, column).astype("str") for column in COLUMNS}
    return pd.DataFrame(ends).reset_index(drop=True)
