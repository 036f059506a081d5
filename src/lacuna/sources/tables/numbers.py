"""Numbers as people write them: 1,5 and 1 234.5, <0.1, 12 mg."""

import pandas as pd

from lacuna.core.limits import LARGEST
from lacuna.sources.tables.sheet import Sheet

# Among numbers these are gaps too. Among categories, "None" or "-" may be a finding.
GAP_WORDS = {
    "-", "--", "\u2013", "\u2014", "none", "missing", "unknown", "unk", "nd", "n.d.", "n/d",
    "not done", "not measured", "not recorded", "not available", "___",
    "#div/0!", "#value!", "#num!", "#ref!",
}  # fmt: skip

_SPACE = " '\u2019\xa0\u202f\u2009"
_EXPONENT = "(?:[eE][-+]?[0-9]+)?"
_FORMS = {
    mark: rf"[-+]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other}{_SPACE}][0-9]{{3}})+)"
    rf"(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}"
    for mark, other in (".,", ",.")
}
_PLAIN = rf"-?[0-9]+(?:\.[0-9]+)?{_EXPONENT}"
_BOUND = "(?:[<>]=?|[\u2264\u2265]) ?"
_CURRENCY = "[$\u20ac\xa3]"
_UNIT = (
    rf"[ \xa0\u202f]?(?:/?[%\xb0\xb5\u03bcA-Za-z]|{_CURRENCY})[^ ]{{0,15}}(?: [A-Za-z][^ ]{{0,7}})?"
)
_DRESSED = (
    rf"^(?P<bound>{_BOUND})?(?P<prefix>{_CURRENCY} ?)?"
    rf"(?P<number>{_FORMS['.']}|{_FORMS[',']})(?P<unit>{_UNIT})?$"
)
_AS_CATEGORIES = "correct it, list it in dataset.missing, or the column in dataset.categories"


def number_parts(texts: pd.Series) -> pd.DataFrame:
    """`number`, `bound` and `unit` of each text; the number is missing where there is none."""
    texts = texts.str.replace("\u2212", "-")
    bare = texts.str.fullmatch(f"{_FORMS['.']}|{_FORMS[',']}")
    parts = pd.DataFrame({"number": texts.where(bare), "bound": "", "unit": ""})
    if not bare.all():
        found = texts[~bare].str.extract(_DRESSED)
        found["unit"] = (found["prefix"].fillna("") + found["unit"].fillna("")).str.strip()
        parts.loc[~bare] = found[list(parts)].fillna({"bound": ""})
    return parts


def without_gap_words(texts: pd.Series) -> pd.Series:
    return texts[~texts.str.lower().isin(GAP_WORDS)]


def read_numbers(sheet: Sheet, column: str, title: str | None = None) -> pd.Series:
    """A value for each row, or a refusal. `title` names the values in notices."""
    parts = number_parts(without_gap_words(sheet.distinct(column)))
    sheet.refuse_any(parts["number"].isna(), column, f"is not a number; {_AS_CATEGORIES}")
    units = parts["unit"].str.lower()
    if units.nunique() > 1:
        usual = sheet.spread(column, units).mode().iloc[0]
        complaint = f"may be in another unit than the rest; {_AS_CATEGORIES}"
        sheet.refuse_any(units != usual, column, complaint)
    sheet.note_unit(title or column, units.iloc[0] if len(units) else "")
    values = _values(sheet, column, parts["number"])
    sheet.refuse_any(values.abs() > LARGEST, column, f"is too large; {_AS_CATEGORIES}")
    codes = pd.to_numeric(pd.Series(sheet.missing_in(column), dtype=object), errors="coerce")
    values = values[~values.isin(codes)]  # -999 may be written -999.0 or -999,0
    if (parts["bound"] != "").any():
        count = (sheet.spread(column, parts["bound"]).fillna("") != "").sum()
        sheet.notices.append(f"{title or column}: {count:,} values with < or > count as the limit.")
    return sheet.spread(column, values)


def standard_text(sheet: Sheet, column: str) -> pd.Series:
    """The cells with a decimal point and without a unit; gaps and plain numbers stay as typed."""
    parts = number_parts(without_gap_words(sheet.distinct(column)))
    values, typed = _values(sheet, column, parts["number"]), sheet.distinct(column)[parts.index]
    odd = ~typed.str.fullmatch(_PLAIN) | (pd.to_numeric(typed, errors="coerce") - values).abs().gt(
        1e-9 * values.abs()
    )
    numerals = values[odd].astype("str").str.removesuffix(".0")
    return sheet.spread(column, parts["bound"][odd].str.strip() + numerals).fillna(
        sheet.text(column)
    )


def _values(sheet: Sheet, column: str, numbers: pd.Series) -> pd.Series:
    if not sheet.decimal and numbers.str.fullmatch(_PLAIN).all() and _evidence(numbers.head(99)):
        return numbers.astype("float64[pyarrow]").astype(float)
    fits = {mark: numbers.str.fullmatch(form) for mark, form in _FORMS.items()}
    if sheet.grid.decimal and sheet.decimal == ",":  # the format's own numbers are not in doubt
        typed = numbers.str.fullmatch(_PLAIN)
        fits = {".": fits["."], ",": fits[","] & ~typed}
    elif sheet.decimal:
        complaint = f"does not fit dataset.decimal={sheet.decimal!r}"
        sheet.refuse_any(~fits[sheet.decimal], column, complaint)
    comma = ~fits["."]
    unclear = fits["."] & fits[","] & numbers.str.contains("[.,]")
    if unclear.any():
        marks = {sheet.decimal} if sheet.decimal else _decimal_marks(sheet, numbers, unclear)
        complaint = "may have decimals or thousands; set dataset.decimal to point or comma"
        sheet.refuse_any(unclear & (len(marks) != 1), column, complaint)
        comma |= unclear & (marks == {","})
    if comma.any():
        numbers = numbers.mask(comma, numbers.str.replace(".", "").str.replace(",", "_"))
    plain = numbers.str.replace(f"[,{_SPACE}]", "", regex=True).str.replace("_", ".")
    return plain.astype("float64[pyarrow]").astype(float)


def _decimal_marks(sheet: Sheet, numbers: pd.Series, unclear: pd.Series) -> set[str]:
    """What 1.234 means: by the column's other numbers, else the file's, else its format."""
    own = {sheet.grid.decimal} if sheet.grid.decimal else set()
    if found := own | _evidence(numbers):
        return found
    only_points = not numbers[unclear].str.contains(",").any()
    if not sheet.marks:
        shown = _evidence_in(sheet.grid.cells)
        sheet.marks.update({mark: mark in shown for mark in _FORMS})
    found = set(filter(sheet.marks.get, _FORMS))
    return found or ({"."} if only_points and sheet.grid.delimiter == "," else set())


def _evidence_in(cells: pd.DataFrame) -> set[str]:
    return set().union(*(_evidence(texts.str.strip()) for _, texts in cells.head(10_000).items()))


def _evidence(texts: pd.Series) -> set[str]:
    point, comma = (texts.str.fullmatch(form) for form in _FORMS.values())
    return {mark for mark, only in [(".", point & ~comma), (",", comma & ~point)] if only.any()}
