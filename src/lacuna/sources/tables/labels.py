"""Reads the column of the user's table that holds the outcome."""

from dataclasses import replace

import pandas as pd

from lacuna.core.conventions import Codes
from lacuna.core.errors import LacunaError
from lacuna.sources.tables.columns import kind_of, read_values
from lacuna.sources.tables.gap_codes import GapCodes, as_number, label_codes, without_codes
from lacuna.sources.tables.numbers import without_gap_words
from lacuna.sources.tables.sheet import Sheet


def read_labels(sheet: Sheet, column: str, as_categories: bool, gaps: GapCodes) -> pd.Series:
    """Return each row's label, as a number or a class, with a gap where it is unknown.

    Args:
        sheet: The table.
        column: The label's column.
        as_categories: Read the labels as classes even if they are numbers.
        gaps: The user's gap codes. Some of those for all columns may be real outcomes here.
    """
    sheet = _with_listed_gaps(sheet, column, gaps.for_all)
    if as_categories:
        return read_values(sheet, column, "categories")
    kind = kind_of(sheet, column)
    if kind in ("dates", "free text", "empty"):
        raise LacunaError(f"{sheet.name}: the label {column!r} is {kind}, not classes or numbers")
    if len(sheet.distinct(column).str.lower().unique()) == 1:
        raise LacunaError(
            f"{sheet.name}: the label {column!r} has only one value; an empty cell is an "
            "unknown outcome, so write 0 or no where the event did not happen"
        )
    if kind != "categories":
        labels = read_values(sheet, column, kind)
        if gaps.is_as_written(column):
            return labels
        return without_codes(labels, sheet, column, only_long=True)[0]
    texts = sheet.distinct(column)
    # "None" can be a class, but an unknown outcome is none.
    kept = texts.index.isin(without_gap_words(texts).index) | (texts.str.lower() == "none")
    texts = texts[kept].sort_values()
    return sheet.spread(column, texts.groupby(texts.str.lower()).transform("first"))


def _with_listed_gaps(sheet: Sheet, column: str, listed: Codes) -> Sheet:
    """Return the sheet with only those `listed` codes as gaps that are clearly no outcome."""
    if not listed:
        return sheet
    sheet = replace(sheet, missing=[])
    texts = sheet.spread(column, sheet.distinct(column).str.lower())
    numbers = pd.to_numeric(texts.str.replace(",", "."), errors="coerce")
    words = [str(code).lower() for code in listed if as_number(code) is None]
    if texts[~texts.isin(words)].nunique() < 2:
        words = []
    codes = [code for code in listed if as_number(code) in label_codes(numbers, listed)]
    is_gap = texts.isin(words) | numbers.isin(list(map(as_number, codes)))
    if is_gap.any():
        sheet.notices.append(
            f"{column}: {is_gap.sum():,} labels count as unknown, as dataset.missing lists them."
        )
    if (numbers.isin(list(map(as_number, listed))) & numbers.notna() & ~is_gap).any():
        sheet.notices.append(
            f"{column} holds a number from dataset.missing, which stays an outcome. "
            f"To make it a gap in the label, list it as in dataset.missing={{{column}:[...]}}."
        )
    return replace(sheet, missing=[*words, *codes])
