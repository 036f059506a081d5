"""Reads the columns that no setting gives a role, and chooses which of them are predictors."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

import pandas as pd

from lacuna.core.conventions import NUMERIC, Codes, ColumnKind
from lacuna.core.errors import LacunaError
from lacuna.sources.tables import identifiers
from lacuna.sources.tables.columns import kind_of, read_values
from lacuna.sources.tables.gap_codes import without_codes, zero_stands_apart, zeros_notice
from lacuna.sources.tables.sheet import Sheet, plain_name


@dataclass
class Column:
    """A column as it was read on trial, before it is known whether it is an id or a predictor.

    Attributes:
        kind: What the column holds.
        values: Its values, as numbers or else as text.
        notices, units, error: What reading it gave, which counts only if the column is used.
    """

    kind: ColumnKind
    values: pd.Series
    notices: list[str]
    units: dict[str, str]
    error: LacunaError | None = None


@dataclass
class Predictors:
    """The columns that were chosen as predictors.

    Attributes:
        values: Each column's values, by name.
        kinds: What each column holds, by name.
        codes: The gap codes that were found in each column, by its `plain_name`.
    """

    values: dict[str, pd.Series] = field(default_factory=dict)
    kinds: dict[str, ColumnKind] = field(default_factory=dict)
    codes: dict[str, Codes] = field(default_factory=dict)


def read_on_trial(sheet: Sheet, name: str, as_categories: bool) -> Column:
    """Read a column, and hold back its notices and errors until it is known to be used."""
    own = replace(sheet, cells=sheet.cells[[name]], notices=[], units={})
    kind: ColumnKind = "categories" if as_categories else kind_of(own, name)
    try:
        values, error = read_values(own, name, kind), None
    except LacunaError as refusal:
        values, error = read_values(own, name, "categories"), refusal
    return Column(kind, values.rename(name), own.notices, own.units, error)


def choose_predictors(
    sheet: Sheet, columns: dict[str, Column], ids: Collection[str], declared: Collection[str],
    kept: Collection[str], is_as_written: Callable[[str], bool],
) -> Predictors:  # fmt: skip
    """Choose the predictors, and add notices about the other columns to the sheet.

    Args:
        sheet: The table.
        columns: The columns to choose from.
        ids: The columns that are already known to hold patient ids.
        declared: The columns that the user listed in `categories`.
        kept: The columns that the user listed in `keep`.
        is_as_written: Says whether the user has stated that a column has no gap codes.
    """
    chosen, unused, zeros = Predictors(), defaultdict(list), []
    for name, column in columns.items():
        if name not in declared and name not in kept:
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
        sheet.notices.extend(column.notices)
        sheet.units.update(column.units)
        values, kind = column.values, column.kind
        if kind in NUMERIC and not is_as_written(name):
            values, codes = without_codes(values, sheet.text(name), name, sheet.notices)
            if codes:
                chosen.codes[plain_name(name)] = codes
            if zero_stands_apart(values):
                zeros.append(name)
        # As gaps, the empty cells beside nothing but yes would be filled with yes.
        empty = sheet.text(name) == ""
        if kind != "categories" and empty.any() and values.dropna().eq(1).all():
            sheet.notices.append(f"{name} holds only yes, so its empty cells count as no.")
            values, kind = values.mask(empty, 0), "ticks"
        chosen.values[name], chosen.kinds[name] = values, kind
    if zeros:
        sheet.notices.append(zeros_notice(zeros))
    for reason, names in unused.items():
        sheet.notices.append(f"Not used as predictors ({reason}): {', '.join(names)}.")
    return chosen
