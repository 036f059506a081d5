"""What a column of the user's holds: ids, numbers, yes and no, dates or categories."""

from collections.abc import Mapping

import pandas as pd

from lacuna.core.conventions import NO, YES, Kind
from lacuna.core.errors import LacunaError
from lacuna.sources.tables.dates import are_dates, read_dates
from lacuna.sources.tables.numbers import number_parts, read_numbers, without_gap_words
from lacuna.sources.tables.sheet import Sheet

_YES_OR_NO = dict.fromkeys([*YES, "y", "t"], 1.0) | dict.fromkeys([*NO, "n", "f"], 0.0)
_FEW_LEVELS = 20


def kind_of(sheet: Sheet, column: str) -> Kind:
    """Any number makes a column numeric, so that one odd cell cannot turn it into categories."""
    texts = sheet.distinct(column)
    findings = without_gap_words(texts)
    if findings.empty:
        return "empty" if len(texts) < 2 else "categories"
    if len(findings) < _FEW_LEVELS and _is_yes_or_no(findings.str.lower(), texts.str.lower()):
        return "yes or no"
    if are_dates(findings[:1000]).mean() > 0.5:
        return "dates"
    if findings.str.fullmatch("[-+]?inf(?:inity)?", case=False).all():
        return "numbers"  # which reading will refuse
    parts = number_parts(findings)
    numeric = parts["number"].notna()
    with_units = (numeric & (parts["unit"] != "")).mean() > 0.5
    if with_units or (numeric & (parts["bound"] + parts["unit"] == "")).any():
        return "numbers"
    many = len(findings) > _FEW_LEVELS and findings.str.match("[-<> ]*[0-9]").mean() > 0.9
    if many or findings.str.fullmatch("[0-9]+(?: ?[/:] ?[0-9]+)+").mean() > 0.5:
        return "numbers"  # such as 120/80 or 1:30, which reading will refuse
    filled = sheet.spread(column, findings).count()
    return "free text" if len(findings) > max(_FEW_LEVELS, 0.9 * filled) else "categories"


def _is_yes_or_no(findings: pd.Series, texts: pd.Series) -> bool:
    # A lone F or N may be a sex or a grade, and "None" beside "Yes" is an answer.
    lone_letter = (
        findings.nunique() == 1 and len(findings.iloc[0]) == 1 and findings.iloc[0].isalpha()
    )
    mixes_letters = findings.isin(["t", "f"]).any() and findings.isin(["y", "n"]).any()
    has_answer = texts.isin(["none", "-"]).any() and not findings.map(_YES_OR_NO).eq(0).any()
    return findings.isin(_YES_OR_NO).all() and not (lone_letter or mixes_letters or has_answer)


def read_values(sheet: Sheet, column: str, kind: Kind, title: str | None = None) -> pd.Series:
    """Numbers, or else text in lower case, since Male and male are one category."""
    if kind in ("numbers", "empty"):
        return read_numbers(sheet, column, title)
    texts = sheet.distinct(column).str.lower().str.replace(r"^(-?[0-9]+)[.,]0$", r"\1", regex=True)
    texts = texts[~texts.isin(sheet.gaps_in(column))]
    return sheet.spread(column, texts.map(_YES_OR_NO) if kind == "yes or no" else texts)


def read_as(sheet: Sheet, kinds: Mapping[str, Kind]) -> dict[str, pd.Series]:
    """These columns as what they held in training, which a few new rows could not tell."""
    if absent := [name for name in kinds if not sheet.has(name)]:
        raise LacunaError(
            f"{sheet.name} lacks columns that the model needs: {', '.join(absent)}. "
            "A column that was not measured may be empty"
        )
    return {name: read_known(sheet, sheet.column(name), kind) for name, kind in kinds.items()}


def read_known(sheet: Sheet, column: str, kind: Kind, title: str | None = None) -> pd.Series:
    if kind in ("yes or no", "ticks"):
        # A count may have been only 0 or 1 in training.
        texts = without_gap_words(sheet.distinct(column)).str.lower()
        in_words = texts.isin(_YES_OR_NO) & ~texts.str.isdigit()
        odd = ~texts.isin(_YES_OR_NO) & (in_words.any() | texts.str.match("[a-z]"))
        sheet.refuse_any(odd, column, "is neither yes nor no")
        values = read_values(sheet, column, "yes or no" if in_words.any() else "numbers", title)
        return values.mask((sheet.text(column) == "") & (kind == "ticks"), 0)
    return read_values(sheet, column, kind, title)


def read_ids(sheet: Sheet, column: str) -> pd.Series:
    """Whole numbers if all of them are, and else text."""
    # A data frame that once held a gap writes the id 12 as 12.0.
    ids = sheet.distinct(column).str.replace(r"^([0-9]+)[.,]0$", r"\1", regex=True)
    shortened = ids.str.fullmatch(r"[0-9][.,][0-9]+[eE]\+[0-9]+")
    sheet.refuse_any(shortened, column, "is an id that has lost digits; save the column as text")
    sheet.require(sheet.spread(column, ids).notna(), column, "is no id; fill it or delete the row")
    if ids.str.fullmatch("[0-9]{1,3}(?:[, ][0-9]{3})*").all():  # a spreadsheet's thousands
        ids = ids.str.replace("[, ]", "", regex=True)
    if ids.str.fullmatch("0|[1-9][0-9]{0,17}").all():
        ids = ids.astype("int64[pyarrow]").astype("int64")
    return sheet.spread(column, ids)


def read_times(sheet: Sheet, column: str) -> pd.Series:
    """Dates, or numbers such as years or hours."""
    if are_dates(sheet.distinct(column)[:1000]).any():
        return read_dates(sheet, column)
    texts = without_gap_words(sheet.distinct(column))
    parts = number_parts(texts)
    complaint = "is neither a plain number nor a date such as 2024-12-31 23:59"
    sheet.refuse_any(
        parts["number"].isna() | (parts["bound"] + parts["unit"] != ""), column, complaint
    )
    return read_numbers(sheet, column)
