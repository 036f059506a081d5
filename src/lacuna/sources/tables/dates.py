"""Reads dates as people write them, and never guesses whether the day or the month is first."""

import pandas as pd

from lacuna.sources.tables.numbers import without_gap_words
from lacuna.sources.tables.sheet import Sheet

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
_YEAR_FIRST = r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}"
_YEAR_LAST = r"^(?P<a>[0-9]{1,2})(?P<mark>[-/.])(?P<b>[0-9]{1,2})[-/.](?P<year>[0-9]{4}|[0-9]{2})\b"
_NAMED = rf"(?:[0-9]{{1,2}}[-. ]*{_MONTH}[-, ]*|{_MONTH} [0-9]{{1,2}},? )[0-9]{{2,4}}"
_ZONE = r":[0-9.]+ ?(?:z|utc|[-+][0-9]{2}:?(?:[0-9]{2})?)$"
_DATE = rf"(?:{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED})(?:[ t,:]+[0-9]{{1,2}}:[0-9].*)?"


def are_dates(texts: pd.Series) -> pd.Series:
    """Return which texts look like a date, with or without a time of day."""
    return texts.str.fullmatch(_DATE, case=False)


def are_written_as_midnight(sheet: Sheet, column: str) -> pd.Series:
    """Return which rows give the time 00:00 in their own time zone."""
    return sheet.text(column).str.contains(r"[ t]0?0:00(?::00(?:\.0+)?)? ?[-+zu]", case=False)


def read_dates(sheet: Sheet, column: str) -> pd.Series:
    """Return each row's date and time, in UTC if the column gives time zones."""
    texts = without_gap_words(sheet.distinct(column))
    complaint = "is not a date; write it as 2024-12-31 or 2024-12-31 23:59"
    sheet.refuse_any(~are_dates(texts), column, complaint)
    zoned = texts.str.contains(_ZONE, case=False)
    sheet.refuse_any(~zoned & zoned.any(), column, "has no time zone, but other rows have one")
    if (year_last := texts.str.match(_YEAR_LAST)).any():
        texts = texts.mask(year_last, _month_first(sheet, column, texts[year_last]))
    moments = pd.to_datetime(texts, format="mixed", errors="coerce", utc=True)
    sheet.refuse_any(moments.isna(), column, complaint)
    return sheet.spread(column, moments if zoned.any() else moments.dt.tz_localize(None))


def _month_first(sheet: Sheet, column: str, texts: pd.Series) -> pd.Series:
    parts = texts.str.extract(_YEAR_LAST)
    a, b = parts["a"].astype(int), parts["b"].astype(int)
    day_first = sheet.day_first
    if day_first is None:
        # 01.02.2024 is day first wherever dates are written with dots.
        day_first = (a > 12).any() or ((parts["mark"] == ".").all() and (b <= 12).all())
        short = (parts["mark"] == "-") & (parts["year"].str.len() == 2)
        complaint = "may start with the year; write all four digits, or set dataset.day_first"
        sheet.refuse_any(short, column, complaint)
        if not day_first and (b <= 12).all():
            complaint = "may have the day or the month first; set dataset.day_first=true or false"
            sheet.refuse_any(a != b, column, complaint)
    order = "day" if day_first else "month"
    complaint = (
        f"cannot have the {order} first, as the other dates do; write them all as 2024-12-31"
    )
    sheet.refuse_any((b if day_first else a) > 12, column, complaint)
    return texts.str.replace(_YEAR_LAST, r"\3/\1/\4" if day_first else r"\1/\3/\4", regex=True)
