"""Reads the tables that come with Lacuna, together with the rows that a user adds to them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from lacuna.sources.tables.header import read_sheet
from lacuna.sources.tables.numbers import read_numbers
from lacuna.sources.variables import packaged_table


def extended_table(
    name: str, path: str | None, key: Sequence[str], optional: dict[str, Any]
) -> pd.DataFrame:
    """Return the user's rows followed by the packaged rows that they do not replace.

    Args:
        name: The packaged CSV file.
        path: The user's file with the same columns, if there is one.
        key: The columns that identify a row.
        optional: The default of each column that the user's file may lack.
    """
    table = packaged_table(name).reset_index().astype(dict.fromkeys(key, "str"))
    if path is None:
        return table
    sheet = read_sheet(path, expected=key)
    added = pd.DataFrame(index=sheet.cells.index)
    for column in table:
        if column in optional and not sheet.has(column):
            added[column] = optional[column]
        elif pd.api.types.is_numeric_dtype(table[column]):
            numbers = read_numbers(sheet, column)
            added[column] = numbers.fillna(optional[column]) if column in optional else numbers
            sheet.require(added[column].notna(), column, "is not a number")
        else:
            added[column] = sheet.text(column)
    return pd.concat([added, table], ignore_index=True).drop_duplicates(list(key))


def ranges(path: str | None) -> pd.DataFrame:
    """Return each variable's unit and plausible range, with the user's rows from `path`."""
    table = extended_table("variables.csv", path, ["variable"], {"unit": "", "kind_of": ""})
    return table.set_index("variable")
