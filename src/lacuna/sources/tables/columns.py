"""Decides what a column holds, and reads it as ids, numbers, yes and no, dates or categories."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from lacuna.core.conventions import NO, NUMERIC, YES, ColumnKind
from lacuna.core.errors import LacunaError
from lacuna.sources.tables.dates import are_dates, read_dates
from lacuna.sources.tables.digit_texts import FEW_LEVELS, are_bands, are_codes, are_words
from lacuna.sources.tables.numbers import (
    PYTHONS_GAP,
    ZERO_WORDS,
    are_plain_decimals,
    kind_of_numbers,
    number_parts,
    read_numbers,
    without_gap_words,
)
from lacuna.sources.tables.sheet import Sheet
from lacuna.sources.tables.value_labels import GAP

_YES_OR_NO = dict.fromkeys([*YES, "y", "t"], 1.0) | dict.fromkeys([*NO, "n", "f"], 0.0)
_SAMPLE = 1000  # distinct texts


def kind_of(sheet: Sheet, column: str) -> ColumnKind:
    """Return what a column holds, judged from all its cells.

    A column with numbers counts as numeric even if it has an odd cell. That cell is then refused,
    where it would otherwise turn the whole column into categories.
    """
    if are_plain_decimals(sheet, column):
        return "numbers"
    texts = sheet.distinct(column)
    findings = without_gap_words(texts)
    if findings.empty:
        return "empty" if len(texts) < 2 else "categories"
    zeros = texts.str.lower().isin(ZERO_WORDS) & (texts != PYTHONS_GAP)
    zeros_among_digits = zeros.any() and findings.str.fullmatch("[0-9.]+").any()
    may_be_answers = len(findings) < FEW_LEVELS and not zeros_among_digits
    if may_be_answers and _is_yes_or_no(findings.str.lower(), texts.str.lower()):
        return "yes or no"
    if findings.isin(sheet.grid.value_labels.get(column, {}).values()).any():
        return "categories"
    if are_dates(findings[:_SAMPLE]).mean() > 0.5:
        return "dates"
    parts = number_parts(findings)
    if not are_codes(findings, sheet.text(column)) and _are_numbers(sheet, column, findings, parts):
        return kind_of_numbers(texts, parts["number"].dropna())
    filled = sheet.spread(column, findings).count()
    return "free text" if len(findings) > max(FEW_LEVELS, 0.9 * filled) else "categories"


def _are_numbers(sheet: Sheet, column: str, findings: pd.Series, parts: pd.DataFrame) -> bool:
    """Return whether the texts are meant as numbers, even if some, like 120/80, are refused."""
    numeric = parts["number"].notna()
    bare = numeric & (parts["bound"] + parts["unit"] == "")
    if bare.all() or findings.str.fullmatch("[-+]?inf(?:inity)?", case=False).all():
        return True
    sample = findings[:_SAMPLE].str.lower()
    if are_bands(sample) or are_words(sample):
        return False
    many = len(findings) > FEW_LEVELS
    if bare.any():  # unless it is the odd number among remarks
        return not many or sheet.spread(column, numeric).astype(float).mean() > 0.1
    with_units = (numeric & (parts["unit"] != "")).mean() > 0.5
    pairs = findings.str.fullmatch("[0-9]+(?: ?[/:] ?[0-9]+)+").mean() > 0.5
    return with_units or pairs or (many and findings.str.match("[-<> ]*[0-9]").mean() > 0.9)


def _is_yes_or_no(findings: pd.Series, texts: pd.Series) -> bool:
    # A lone F or N may be a sex or a grade, and "None" beside "Yes" is an answer.
    first = findings.iloc[0]
    lone_letter = findings.nunique() == 1 and len(first) == 1 and first.isalpha()
    mixes_letters = findings.isin(["t", "f"]).any() and findings.isin(["y", "n"]).any()
    has_answer = texts.isin(["none", "-"]).any() and not findings.map(_YES_OR_NO).eq(0).any()
    return findings.isin(_YES_OR_NO).all() and not (lone_letter or mixes_letters or has_answer)


def read_values(sheet: Sheet, column: str, kind: ColumnKind) -> pd.Series:
    """Read a column of this kind as numbers, or else as text in lower case."""
    sheet = _codes_or_labels(sheet, column, kind)
    if kind in (*NUMERIC, "empty"):
        return read_numbers(sheet, column, kind)
    texts = sheet.distinct(column).str.lower().str.replace(r"^(-?[0-9]+)[.,]0$", r"\1", regex=True)
    texts = texts[~texts.isin(sheet.gaps_in(column))]
    return sheet.spread(column, texts.map(_YES_OR_NO) if kind == "yes or no" else texts)


def _codes_or_labels(sheet: Sheet, column: str, kind: ColumnKind) -> Sheet:
    """Return a column with value labels as its codes or its labels, whichever `kind` needs."""
    if not (labels := sheet.grid.value_labels.get(column)):
        return sheet
    changes = {}
    for code, label in labels.items():
        is_answer = kind in ("yes or no", "ticks") and label.lower() in _YES_OR_NO
        wanted = label if kind == "categories" or is_answer else code
        is_gap = {code.lower(), label.lower()} & sheet.gaps_in(column)
        changes[code] = changes[label] = GAP if is_gap else wanted
    return replace(sheet, cells=sheet.cells[[column]].replace(changes))


def read_as(sheet: Sheet, kinds: Mapping[str, ColumnKind]) -> dict[str, pd.Series]:
    """Read these columns as the kinds they had in training, which a few rows could not show."""
    if absent := [name for name in kinds if not sheet.has(name)]:
        raise LacunaError(
            f"{sheet.name} lacks columns that the model needs: {', '.join(absent)}. "
            "A column that was not measured may be empty"
        )
    return {name: read_known(sheet, sheet.column(name), kind) for name, kind in kinds.items()}


def read_known(sheet: Sheet, column: str, kind: ColumnKind) -> pd.Series:
    """Read a column whose kind is already known, and refuse the cells that do not fit it."""
    if kind in ("yes or no", "ticks"):
        sheet = _codes_or_labels(sheet, column, kind)
        # A count may have been only 0 or 1 in training.
        texts = without_gap_words(sheet.distinct(column)).str.lower()
        in_words = texts.isin(_YES_OR_NO) & ~texts.str.isdigit()
        odd = ~texts.isin(_YES_OR_NO) & (in_words.any() | texts.str.match("[a-z]"))
        sheet.refuse_any(odd, column, "is neither yes nor no")
        values = read_values(sheet, column, "yes or no" if in_words.any() else "numbers")
        return values.mask((sheet.text(column) == "") & (kind == "ticks"), 0)
    return read_values(sheet, column, kind)


def read_ids(sheet: Sheet, column: str) -> pd.Series:
    """Read a column of ids, as whole numbers if all of them are, and otherwise as text."""
    # A data frame that once held a gap writes the id 12 as 12.0.
    ids = sheet.distinct(column).str.replace(r"^([0-9]+)[.,]0$", r"\1", regex=True)
    shortened = ids.str.fullmatch(r"[0-9][.,][0-9]+[eE]\+[0-9]+")
    sheet.refuse_any(shortened, column, "is an id that has lost digits; save the column as text")
    complaint = "is not an id; fill it or delete the row"
    sheet.require(sheet.spread(column, ids).notna(), column, complaint)
    if ids.str.fullmatch("[0-9]{1,3}(?:[, ][0-9]{3})*").all():  # a spreadsheet's thousands
        ids = ids.str.replace("[, ]", "", regex=True)
    if ids.str.fullmatch("0|[1-9][0-9]{0,17}").all():
        ids = ids.astype("int64[pyarrow]").astype("int64")
    return sheet.spread(column, ids)


def read_times(sheet: Sheet, column: str) -> pd.Series:
    """Read a column of times, which are dates or else numbers such as years or hours."""
    if are_dates(sheet.distinct(column)[:_SAMPLE]).any():
        return read_dates(sheet, column)
    parts = number_parts(without_gap_words(sheet.distinct(column)))
    complaint = "is neither a plain number nor a date such as 2024-12-31 23:59"
    is_plain = parts["number"].notna() & (parts["bound"] + parts["unit"] == "")
    sheet.refuse_any(~is_plain, column, complaint)
    return read_numbers(sheet, column)
