"""Reads numbers as people write them, such as 1,5 or 1 234.5 or <0.1 or 12 mg."""

import pandas as pd

from lacuna.core.conventions import ColumnKind
from lacuna.core.limits import LARGEST
from lacuna.sources.tables.grids import Grid
from lacuna.sources.tables.sheet import Sheet, codes_for

# Among numbers these are gaps too. Among categories, "None" or "-" may be a finding.
GAP_WORDS = {
    "-", "--", "\u2013", "\u2014", "none", "missing", "unknown", "unk", "nd", "n.d.", "n/d",
    "not done", "not measured", "not recorded", "not available", "___",
    "#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?",
}  # fmt: skip
ZERO_WORDS = {"none", "nil"}  # among counts
PYTHONS_GAP = "None"
_MOST_IN_A_COUNT = 60

_SPACE = " '\u2019\xa0\u202f\u2009"
_EXPONENT = "(?:[eE][-+]?[0-9]+)?"
_FORMS = {
    mark: rf"[-+]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other}{_SPACE}][0-9]{{3}})+)"
    rf"(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}"
    for mark, other in (".,", ",.")
}
_PLAIN = rf"[-+]?[0-9]+(?:\.[0-9]+)?{_EXPONENT}"
_PLAIN_DECIMAL = r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?"
_FRACTION = r"\.(?:[0-9]?[1-9]|[0-9]{4,})$"  # neither a whole number nor a thousands mark
_BOUND = "(?:[<>]=?|[\u2264\u2265]) ?"
_CURRENCY = "[$\u20ac\xa3]"
_UNIT = (
    rf"[ \xa0\u202f]?(?:/?[%\xb0\xb5\u03bcA-Za-z]|{_CURRENCY})[^ ]{{0,15}}(?: [A-Za-z][^ ]{{0,7}})?"
)
_DRESSED = (
    rf"^(?P<bound>{_BOUND})?(?P<prefix>{_CURRENCY} ?)?"
    rf"(?P<number>{_FORMS['.']}|{_FORMS[',']})(?P<unit>{_UNIT})?$"
)
_AS_CATEGORIES = "correct it, list it in dataset.missing, or list the column in dataset.categories"
_ZERO_OR_GAP = (
    "may mean 0 or a gap; write 0 where it means none, "
    "or list it in dataset.missing where it means not known"
)


def number_parts(texts: pd.Series) -> pd.DataFrame:
    """Split each text into its `number` (missing if it has none), its `bound` and its `unit`."""
    texts = texts.str.replace("\u2212", "-")
    bare = texts.str.fullmatch(f"{_FORMS['.']}|{_FORMS[',']}")
    parts = pd.DataFrame({"number": texts.where(bare), "bound": "", "unit": ""})
    if not bare.all():
        top_coded = texts[~bare].str.replace(r"^([0-9]+) ?\+$", r">=\1", regex=True)  # 90+
        found = top_coded.str.extract(_DRESSED)
        found["unit"] = (found["prefix"].fillna("") + found["unit"].fillna("")).str.strip()
        parts.loc[~bare] = found[list(parts)].fillna({"bound": ""})
    return parts


def without_gap_words(texts: pd.Series) -> pd.Series:
    """Return the texts other than words such as "unknown", which are gaps among numbers."""
    return texts[~texts.str.lower().isin(GAP_WORDS)]


def are_plain_decimals(sheet: Sheet, column: str) -> bool:
    """Return whether a column holds only numbers like 12 and 0.25, which need no other check."""
    if sheet.decimal or sheet.grid.typed or column in sheet.grid.value_labels:
        return False
    texts = sheet.distinct(column)
    return texts.str.fullmatch(_PLAIN_DECIMAL).all() and texts.str.contains(_FRACTION).any()


def _are_counts(numbers: pd.Series) -> bool:
    """Return whether numerals are small whole numbers from about 0, apart from gap codes."""
    if not numbers.str.fullmatch("[-+]?[0-9]{1,9}(?:[.,]0)?").all():
        return False
    values = numbers.str.replace(",", ".").astype(float)
    values = values[~numbers.str.match("-[19]$|-?[789]{2,}")]
    return 0 <= values.min() <= 2 and values.max() <= _MOST_IN_A_COUNT


def kind_of_numbers(texts: pd.Series, numbers: pd.Series) -> ColumnKind:
    """Return the kind of a numeric column, which decides what the word `none` means in it.

    Args:
        texts: The column's distinct texts.
        numbers: The numerals in them.
    """
    is_flag = set(numbers.str.removesuffix(".0")) == {"0", "1"}  # whose `none` may be a gap
    if _are_counts(numbers) and not is_flag:
        return "counts"
    if (nones := texts[texts.str.lower() == "none"]).empty:
        return "numbers"
    values = pd.to_numeric(numbers.str.replace(",", "."), errors="coerce").dropna()
    was_typed = (nones != PYTHONS_GAP).any() or (values % 5 == 0).all()
    return "amounts" if was_typed and values.abs().min() <= values.max() / 4 else "numbers"


def read_numbers(sheet: Sheet, column: str, kind: ColumnKind = "numbers") -> pd.Series:
    """Return each row's number, and refuse any other text. `kind` says what `none` means."""
    texts = sheet.distinct(column)
    if kind == "counts":
        sheet.refuse_any(texts == PYTHONS_GAP, column, _ZERO_OR_GAP)
        zeros = texts.str.lower().isin(ZERO_WORDS)
        values = _read(sheet, column, texts[~zeros])
        return sheet.spread(column, pd.concat([values, pd.Series(0.0, texts.index[zeros])]))
    if kind == "amounts":
        sheet.refuse_any(texts.str.lower() == "none", column, _ZERO_OR_GAP)
    if not codes_for(sheet.missing, column) and are_plain_decimals(sheet, column):
        return sheet.spread(column, texts.astype("float64[pyarrow]").astype(float))
    return sheet.spread(column, _read(sheet, column, texts))


def _read(sheet: Sheet, column: str, texts: pd.Series) -> pd.Series:
    """Return the number of each of these distinct texts that is not a gap."""
    parts = number_parts(without_gap_words(texts))
    words = texts[parts.index[parts["number"].isna()]].str.lower()
    sheet.refuse_any(words.isin(["nil", "never", "no", "nothing"]), column, _ZERO_OR_GAP)
    sheet.refuse_any(parts["number"].isna(), column, f"is not a number; {_AS_CATEGORIES}")
    units = parts["unit"].str.lower()
    if units.nunique() > 1:
        usual = sheet.spread(column, units).mode().iloc[0]
        complaint = f"may be in another unit than the rest; {_AS_CATEGORIES}"
        sheet.refuse_any(units != usual, column, complaint)
    name = sheet.variable or column
    sheet.note_unit(name, units.iloc[0] if len(units) else "")
    values = _values(sheet, column, parts["number"])
    sheet.refuse_any(values.abs() > LARGEST, column, f"is too large; {_AS_CATEGORIES}")
    if codes := codes_for(sheet.missing, column):  # -999 may be written -999.0 or -999,0
        values = values[~values.isin(pd.to_numeric(codes, errors="coerce"))]
    if len(bounds := parts["bound"][parts["bound"] != ""]):
        count = sheet.spread(column, bounds).count()
        sheet.notices.append(
            f"{name}: {count:,} values with < or > count as the limit, so <5 is 5."
        )
    return values


def standard_text(sheet: Sheet, column: str) -> pd.Series:
    """Return the cells with a decimal point and no unit. Gaps and plain numbers stay as typed."""
    texts = sheet.distinct(column)
    zeros = texts.str.lower().isin(ZERO_WORDS)
    parts = number_parts(without_gap_words(texts[~zeros]))
    values, typed = _values(sheet, column, parts["number"]), texts[parts.index]
    differs = (pd.to_numeric(typed, errors="coerce") - values).abs() > 1e-9 * values.abs()
    odd = ~typed.str.fullmatch(_PLAIN) | differs
    numerals = values[odd].astype("str").str.removesuffix(".0")
    standard = parts["bound"][odd].str.strip() + numerals
    if _are_counts(parts["number"]):
        standard = pd.concat([standard, pd.Series("0", texts.index[zeros], dtype="str")])
    return sheet.spread(column, standard).fillna(sheet.text(column))


def _values(sheet: Sheet, column: str, numbers: pd.Series) -> pd.Series:
    plain = numbers.str.fullmatch(_PLAIN)
    if not sheet.decimal and plain.all() and _evidence(numbers.head(99)) and not sheet.grid.typed:
        return numbers.astype("float64[pyarrow]").astype(float)
    # The format's own numbers are not in doubt.
    stored = plain & bool(sheet.grid.decimal)
    if sheet.grid.typed:
        stored &= ~sheet.distinct(column)[numbers.index].isin(sheet.grid.typed)
    fits = {mark: numbers.str.fullmatch(form) for mark, form in _FORMS.items()}
    fits[","] &= ~stored
    if sheet.decimal and not (sheet.grid.decimal and sheet.decimal == ","):
        complaint = f"does not fit dataset.decimal={sheet.decimal!r}"
        sheet.refuse_any(~fits[sheet.decimal], column, complaint)
    comma = ~fits["."]
    unclear = fits["."] & fits[","] & numbers.str.contains("[.,]")
    if unclear.any():
        marks = _decimal_marks(sheet, numbers, stored, unclear)
        complaint = "may have decimals or thousands; set dataset.decimal to point or comma"
        sheet.refuse_any(unclear & (len(marks) != 1), column, complaint)
        comma |= unclear & (marks == {","})
    if comma.any():
        numbers = numbers.mask(comma, numbers.str.replace(".", "").str.replace(",", "_"))
    bare = numbers.str.replace(f"[,{_SPACE}]", "", regex=True).str.replace("_", ".")
    values = bare.astype("float64[pyarrow]").astype(float)
    clear = values[~unclear].abs()
    if unclear.any() and not sheet.decimal and len(clear) >= (1 if sheet.grid.typed else 3):
        complaint = (
            "would be in the thousands, far above the other values; write its decimal mark as "
            "theirs, or if it is that large, set dataset.decimal to point or comma"
        )
        is_large = values.abs() >= max(1000, 100 * clear.max())
        sheet.refuse_any(unclear & is_large, column, complaint)
    return values


def _decimal_marks(
    sheet: Sheet, numbers: pd.Series, stored: pd.Series, unclear: pd.Series
) -> set[str]:
    """Return the user's decimal mark, or else those of the column, the file or its format."""
    if sheet.decimal:
        return {sheet.decimal}
    grid, found = sheet.grid, _evidence(numbers[~stored])
    if grid.decimal and grid.typed is None:  # a data frame, whose text is taken as Python's
        return {grid.decimal} | found
    if not (found or sheet.marks):
        sheet.marks.append(_evidence_in(grid))
    found = found or sheet.marks[0]
    only_points = not numbers[unclear].str.contains(",").any()
    has_fractions = numbers[stored].str.contains(".", regex=False).any()
    usually_points = bool(grid.decimal) or grid.delimiter in (",", " ")
    # Beside stored fractions, 2.667 may be one more, however the other texts are written.
    if only_points and has_fractions:
        return found | {"."}
    has_hundreds = numbers.str.fullmatch("[1-9][0-9]{2}").any()  # so 3,585 is in the thousands
    return found or ({"."} if usually_points and (only_points or has_hundreds) else set())


def _evidence_in(grid: Grid) -> set[str]:
    if grid.typed is not None:
        return _evidence(pd.Series(list(grid.typed), dtype="str"))
    columns = grid.cells.head(10_000).items()
    return set().union(*(_evidence(texts.str.strip()) for _, texts in columns))


def _evidence(texts: pd.Series) -> set[str]:
    point, comma = (texts.str.fullmatch(form) for form in _FORMS.values())
    return {mark for mark, only in [(".", point & ~comma), (",", comma & ~point)] if only.any()}
