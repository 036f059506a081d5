"""Reads the values in a table of events, each variable as if it were a column of its own."""

from dataclasses import replace

import pandas as pd

from lacuna.core.conventions import NUMERIC, ColumnKind, Conventions
from lacuna.core.errors import LacunaError
from lacuna.core.limits import VARIABLES
from lacuna.sources.tables.columns import kind_of, read_known, read_values
from lacuna.sources.tables.gap_codes import GapCodes
from lacuna.sources.tables.sheet import Sheet, codes_for
from lacuna.sources.variables import unused_variables

_UNIT_COLUMNS = ["unit", "units", "uom", "valueuom"]


def read_variables(
    sheet: Sheet,
    column: str,
    names: pd.Series,
    gaps: GapCodes,
    known: Conventions | None,
    declared: set[str],
    rare: set[str],
) -> tuple[pd.DataFrame, dict[str, ColumnKind]]:
    """Return the `variable` and `value` of each row that has one, and each variable's kind.

    Args:
        sheet: The table of events.
        column: Its column of values.
        names: The variable of each row that is to be read.
        gaps: The gap codes. In training, those found in the variables are added.
        known: For new episodes, how training read the variables.
        declared: The variables that the user listed in `categories`.
        rare: The variables that no notice may name, since that could identify a patient.
    """
    if known:
        used = names.isin(known.variables)
        sheet.notices.extend(unused_variables(names[~used].unique()))
        names = names[used]
    _require_one_unit(sheet, names)
    VARIABLES.check(names.nunique(), sheet.name, "keep only those that the study needs")
    kinds: dict[str, ColumnKind] = known.variables if known else {}
    unnamed: list[str] = []
    parts = []
    for name, cells in sheet.cells.loc[names.index, [column]].groupby(names):
        notices, missing = unnamed if name in rare else sheet.notices, codes_for(gaps.listed, name)
        own = replace(sheet, cells=cells, notices=notices, missing=missing, variable=name)
        if not known:
            kinds[name] = "categories" if name in declared else kind_of(own, column)
        if (kind := kinds[name]) in ("dates", "free text"):
            notices.append(f"{name} is not used as a predictor, because it holds {kind}.")
        elif kind == "empty":  # a record that something happened
            happened = (own.text(column) == "") | (read_known(own, column, "yes or no") > 0)
            parts.append(pd.DataFrame({"variable": name, "value": 1.0}, cells.index[happened]))
        elif kind == "categories":
            levels = read_values(own, column, kind).dropna()
            parts.append(pd.DataFrame({"variable": f"{name}=" + levels, "value": 1.0}))
        else:
            values = read_known(own, column, kind)
            if not known and kind in NUMERIC:
                values = gaps.without_found(values, own, column, may_be_named=name not in rare)
            parts.append(pd.DataFrame({"variable": name, "value": values.dropna()}))
    gaps.notice_zeros(sheet)
    if unnamed:
        sheet.notices.append(
            f"{len(unnamed):,} notices about free text, dates, gap codes or limits such as <5 "
            "are left out, because they would name variables that few patients have."
        )
    if not (parts or known):
        raise LacunaError(f"{sheet.name} has no numbers or categories under {column!r}")
    parts = parts or [pd.DataFrame({"variable": names.astype("str"), "value": 1.0})]  # no rows
    return pd.concat(parts).astype({"variable": "category"}), kinds


def _require_one_unit(sheet: Sheet, names: pd.Series) -> None:
    complaint = (
        "differs from this variable's first unit; convert it, or give the variable another name"
    )
    for column in filter(sheet.has, _UNIT_COLUMNS):
        units = read_values(sheet, column, "categories").loc[names.index].dropna()
        sheet.require(units == units.groupby(names).transform("first"), column, complaint)
        for name, unit in units.groupby(names).first().items():
            sheet.note_unit(str(name), unit)
