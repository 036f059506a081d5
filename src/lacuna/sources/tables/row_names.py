"""Handles a header that is one name short, because of R's row names or a lost last name."""

import re

import numpy as np
import pandas as pd

from lacuna.core.errors import LacunaError
from lacuna.sources.tables.dates import are_dates

# Any hint will do, since it only makes the reader look for more evidence.
_MAY_NAME_ROWS = re.compile(
    r"id$|^(?:pat|subj|name)|(?<![a-z])(?:id|no|nr|nbr|num|number|code|key|name|mrn|seqn?|index|row"
    r"|obs|case|chart|record|stay|encounter|episode|sample|participant|person)(?![a-z])|#"
)
_CHANCE = 0.001
_FEW_ROWS = 5


def has_row_names(place: str, header: list[str], cells: pd.DataFrame, quoted: bool) -> bool:
    """Return whether the unnamed column is the first one, or refuse if that cannot be told.

    Args:
        place: The header's file and row, for messages.
        header: The names, padded at the end to the width of the rows.
        cells: The rows under the header.
        quoted: Whether the file quotes its row numbers, as R does.
    """
    first, second = cells.iloc[:, 0], cells.iloc[:, 1]
    if quoted and first.is_unique:
        return True
    filled = cells.iloc[:, -1] != ""
    names_id = [bool(_MAY_NAME_ROWS.search(name.lower())) for name in header[:2]]
    counts_rows = first.tolist() == [str(row + 1) for row in range(len(first))]
    if not filled.any() and not names_id[0] and counts_rows and len(first) >= _FEW_ROWS:
        raise LacunaError(
            f"{place}: each row ends with an empty cell that has no name. If the first column, "
            f"which counts the rows, is {header[0]!r}, end the header with an empty cell. If it "
            "holds R's row names, start the header with one"
        )
    if filled.sum() <= 1 < len(cells) or not filled.any() or not _may_be_row_names(first):
        return False  # a trailing delimiter, perhaps with a stray cell, or a lost last name
    # If the first name is an id's, it must fit the second column, and no other name may.
    name_fits_second = not names_id[0] or (_are_ids(second) and not names_id[1])
    if _are_ids(first) and name_fits_second and filled.mean() > 0.1:
        return True
    raise _unclear(place, header, cells)


def refuse_shifted_names(place: str, header: list[str], cells: pd.DataFrame) -> None:
    """Refuse what may be a file from R whose header a spreadsheet has padded at the wrong end."""
    if (
        header[-2]
        and (cells.iloc[:, -1] != "").mean() > 0.5
        and _may_be_row_names(cells.iloc[:, 0])
    ):
        raise _unclear(place, header, cells)


def _unclear(place: str, header: list[str], cells: pd.DataFrame) -> LacunaError:
    return LacunaError(
        f"{place}: column {len(header)} has values but no name. If the first column, which starts "
        f"with {cells.iat[0, 0][:60]!r}, is {header[0]!r}, name the last column. If it holds row "
        "names, as R writes them, start the header with an empty cell, so that each name moves "
        "one column to the right"
    )


def _may_be_row_names(texts: pd.Series) -> bool:
    copies = texts.str.replace(r"\.[1-9][0-9]?$", "", regex=True).isin(texts)  # R's 7 and 7.1
    measured = texts.str.fullmatch("-?[0-9]*[.,][0-9]+|-[0-9]+") | are_dates(texts)
    measured &= ~copies.all() | texts.str.contains("[-,/]")
    return texts.is_unique and not (measured | (texts == "")).any()


def _are_ids(texts: pd.Series) -> bool:
    """Whether the values differ because each names a row, and not by chance."""
    if not _may_be_row_names(texts):
        return False
    is_number = texts.str.fullmatch("[0-9]{1,18}")
    if not is_number.all():
        return not is_number.any() and len(texts) >= _FEW_ROWS
    numbers, count = texts.astype("int64"), len(texts)
    span = numbers.max() - numbers.min() + 1
    counts_rows = span == count and (numbers.min() <= 1 or count > 2)
    in_order = numbers.is_monotonic_increasing and count >= _FEW_ROWS
    all_differ_by_chance = np.exp(-count * (count - 1) / (2 * span))  # the birthday problem
    return counts_rows or in_order or all_differ_by_chance < _CHANCE
