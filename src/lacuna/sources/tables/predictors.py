"""Reads the columns that no setting gives a role, and chooses which of them are predictors."""

from collections import defaultdict
from dataclasses import dataclass, replace

import pandas as pd

from lacuna.core.conventions import NUMERIC, ColumnKind
from lacuna.core.errors import LacunaError
from lacuna.sources.tables import identifiers
from lacuna.sources.tables.columns import kind_of, read_values
from lacuna.sources.tables.gap_codes import GapCodes
from lacuna.sources.tables.sheet import Sheet


@dataclass
class Column:
    """A column as it was read on trial, before it is known whether it is an id or a predictor.

    Attributes:
        kind: What the column holds.
        values: Its values, as numbers or else as text.
        sheet: The column alone. Its notices and units count only if the column is used.
        error: Why the column must be refused if it is used.
    """

    kind: ColumnKind
    values: pd.Series
    sheet: Sheet
    error: LacunaError | None


def read_on_trial(sheet: Sheet, name: str, as_categories: bool) -> Column:
    """Read a column, and hold back its notices and errors until it is known to be used."""
    own = replace(sheet, cells=sheet.cells[[name]], notices=[], units={})
    kind: ColumnKind = "categories" if as_categories else kind_of(own, name)
    try:
        values, error = read_values(own, name, kind), None
    except LacunaError as refusal:
        values, error = read_values(own, name, "categories"), refusal
    return Column(kind, values.rename(name), own, error)


def choose_predictors(
    sheet: Sheet, columns: dict[str, Column], ids: list[str], no_ids: list[str], gaps: GapCodes
) -> tuple[pd.DataFrame, dict[str, ColumnKind]]:
    """Return the predictors' values and kinds, and add notices about the other columns.

    Args:
        sheet: The table.
        columns: The columns to choose from.
        ids: The columns that are already known to hold patient ids.
        no_ids: The columns that the user listed in `categories` or `keep`.
        gaps: The gap codes, to which those found in the predictors are added.
    """
    chosen, unused = {}, defaultdict(list)
    kinds: dict[str, ColumnKind] = {}
    for name, column in columns.items():
        if name not in no_ids:
            if name in ids or identifiers.is_id(column.values):
                unused["ids"].append(name)
                continue
            if identifiers.is_named_like_an_id(column.values):  # the few codes of a ward
                column = read_on_trial(sheet, name, as_categories=True)
        if column.kind in ("dates", "free text", "empty"):
            unused[column.kind].append(name)
            continue
        if column.error:
            raise column.error
        sheet.notices.extend(column.sheet.notices)
        sheet.units.update(column.sheet.units)
        values, kind = column.values, column.kind
        if kind in NUMERIC:
            values = gaps.without_found(values, sheet, name)
        # As gaps, the empty cells beside nothing but yes would be filled with yes.
        empty = sheet.text(name) == ""
        if kind != "categories" and empty.any() and values.dropna().eq(1).all():
            sheet.notices.append(f"{name} holds only yes, so its empty cells count as no.")
            values, kind = values.mask(empty, 0), "ticks"
        chosen[name], kinds[name] = values, kind
    gaps.notice_zeros(sheet)
    for reason, names in unused.items():
        sheet.notices.append(f"Not used as predictors ({reason}): {', '.join(names)}.")
    return pd.DataFrame(chosen, sheet.cells.index), kinds
