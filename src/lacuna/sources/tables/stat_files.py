"""Reads an SPSS, Stata or SAS file as a grid."""

import mmap
import re
from collections.abc import Callable
from datetime import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lacuna.core import limits
from lacuna.core.errors import LacunaError
from lacuna.sources.sizes import check_shape, check_unpacked, most_unpacked
from lacuna.sources.tables.grids import Grid, integers_if_whole, typed_grid
from lacuna.sources.tables.value_labels import GAP, with_value_labels

READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
# pyreadstat knows only the commonest display formats, and would leave other dates as numbers.
_DATES = re.compile(
    r"%-?t?d.*|(?:MOYR|QYR|WKYR|MONYY|WORDDAT|WEEKDAT|YYMON|YYQ|MMYY|YYMM|NLDATE).*"
)
_MOMENTS = re.compile(r"%-?t[cC](?!HH|Hh|hh|hH).*|(?:DATEAMPM|NLDATM|DTDATE).*")
_STATA_PERIODS = re.compile(r"%-?t([hqmw]).*")
_PERIODS_A_YEAR = {"h": 2, "q": 4, "m": 12, "w": 52}
_SECONDS = re.compile(r"(?:[DM]?TIME|TIMEAMPM|HHMM|MMSS|HOUR|TOD|E8601TM|IS8601TM)[0-9.]*")
_XPORT_TABLE = b"HEADER RECORD*******MEMB"
_XPORT_RECORD_BYTES = 80


def read_stat_file(file: Path) -> Grid:
    """Return the file's cells, with its value labels applied and its missing values as gaps."""
    import pyreadstat  # few files need it

    suffix = file.suffix.lower()
    read = partial(getattr(pyreadstat, READERS[suffix]), file)
    if suffix == ".xpt":
        _check_transport_file(file)
    own_errors = pyreadstat.ReadstatError, pyreadstat.PyreadstatError
    try:
        table, facts = _within_limits(file, read)
        labels = facts.variable_value_labels
        catalogs = [file.with_suffix(".sas7bcat"), file.with_name("formats.sas7bcat")]
        if suffix == ".sas7bdat" and (catalog := next(filter(Path.is_file, catalogs), None)):
            labels = _labels_in_catalog(facts, pyreadstat.read_sas7bcat(catalog)[1].value_labels)
        # An empty cell beside nothing but 1 is an unticked box, and a missing value is not.
        lone = [name for name in table if table[name].nunique() == 1 and table[name].hasnans]
        marked = table[[]]
        if lone and suffix not in (".por", ".xpt"):
            marked, _ = read(usecols=lone, user_missing=True, disable_datetime_conversion=True)
    except (*own_errors, ValueError, OverflowError) as error:
        raise LacunaError(
            f"{file} cannot be read: {error}; save it again as CSV, or with its text in UTF-8"
        ) from None
    cells = pd.DataFrame({name: _as_text(table[name], facts) for name in table})
    for name in marked:
        cells.loc[marked[name].notna() & table[name].isna(), name] = GAP
    is_text = [facts.readstat_variable_types[name] == "string" for name in table]
    return with_value_labels(typed_grid(cells, is_text, list(table)), labels)


def _within_limits(file: Path, read: Callable[..., Any]) -> tuple[pd.DataFrame, Any]:
    """The table, with dates as dates and durations in hours, and pyreadstat's metadata."""
    size, (_, facts) = file.stat().st_size, read(metadataonly=True)
    row_bytes = max(1, sum(facts.variable_storage_width.values()))

    def check(rows: int) -> None:
        check_shape(file, size, rows, facts.number_columns)
        check_unpacked(file, size, rows * row_bytes)

    check(facts.number_rows or 0)
    formats = {name: shown or "" for name, shown in facts.original_variable_types.items()}
    # Some files do not state their number of rows. One row too many shows that they pass a limit.
    most = min(most_unpacked(size) // row_bytes, limits.ROWS.most) + 1
    table, facts = read(
        row_limit=most,
        extra_date_formats=list(filter(_DATES.fullmatch, formats.values())),
        extra_datetime_formats=list(filter(_MOMENTS.fullmatch, formats.values())),
    )
    check(len(table))
    # As a time of day, which pyreadstat makes of it, a duration would lose its whole days.
    if timed := [name for name in table if _SECONDS.fullmatch(formats[name])]:
        table[timed] = read(usecols=timed, disable_datetime_conversion=True)[0][timed] / 3600
    for name in table:
        if period := _STATA_PERIODS.fullmatch(formats[name]):
            table[name] = _period_starts(table[name].astype(float), _PERIODS_A_YEAR[period[1]])
    return table, facts


def _period_starts(periods: pd.Series, in_a_year: int) -> pd.Series:
    """Return the first day of each period, which Stata counts from the start of 1960."""
    years, within = np.divmod(periods.dropna().astype(int), in_a_year)
    months, days = (0, 7 * within) if in_a_year == 52 else (within * 12 // in_a_year, 0)
    firsts = pd.to_datetime(pd.DataFrame({"year": 1960 + years, "month": 1 + months, "day": 1}))
    return (firsts + pd.to_timedelta(days, "D")).dt.date.reindex(periods.index)


def _as_text(column: pd.Series, facts: Any) -> pd.Series:
    known = column.dropna().infer_objects()
    if len(known) and isinstance(known.iloc[0], time):
        known = pd.to_timedelta(known.astype("str")).dt.total_seconds() / 3600
    known = integers_if_whole(known)
    if known.dtype.kind == "f" and facts.readstat_variable_types[column.name] == "float":
        known = known.astype("float32")  # or 1.1 would be 1.100000023841858
    if known.dtype.kind in "fi":
        known = pa.array(known).cast(pa.string()).to_pandas().set_axis(known.index)
    return known.astype("str").reindex(column.index, fill_value="")


def _labels_in_catalog(facts: Any, formats: dict[str, dict]) -> dict[str, dict]:
    """Match columns to formats. A column adds a width to its format's name, as in SEX8."""
    used = {name: shown.rstrip("0123456789.") for name, shown in facts.variable_to_label.items()}
    return {name: formats[shown] for name, shown in used.items() if shown in formats}


def _check_transport_file(file: Path) -> None:
    """Refuse a file that is cut short or holds two tables, which pyreadstat would not notice."""
    if not (size := file.stat().st_size) or size % _XPORT_RECORD_BYTES:
        raise LacunaError(f"{file} cannot be read: it is cut short or damaged; copy it again")
    with (
        file.open("rb") as opened,
        mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        if content.find(_XPORT_TABLE) != content.rfind(_XPORT_TABLE):
            raise LacunaError(f"{file} holds several tables; save the one you need by itself")
