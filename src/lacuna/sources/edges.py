"""The user's own affinity graph: a table of episode ids with the columns `source` and `target`."""

import pandas as pd

from lacuna.sources.tables.columns import read_ids
from lacuna.sources.tables.header import read_sheet

COLUMNS = ["source", "target"]


def read_edges(path: str) -> pd.DataFrame:
    sheet = read_sheet(path, expected=COLUMNS)
    ends = {column: read_ids(sheet, column).astype("str") for column in COLUMNS}
    return pd.DataFrame(ends).reset_index(drop=True)
