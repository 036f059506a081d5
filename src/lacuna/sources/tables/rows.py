"""Decides which rows of the user's table are episodes, and names their episodes and patients."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lacuna.core.errors import LacunaError
from lacuna.sources.tables.columns import read_ids, read_values
from lacuna.sources.tables.patients import LABEL, find_patients
from lacuna.sources.tables.predictors import Column
from lacuna.sources.tables.sheet import Sheet


def with_empty_rows(sheet: Sheet, may_keep: bool) -> Sheet:
    """Put back a few empty rows as episodes if `may_keep`, or else say that they are skipped."""
    rows = pd.RangeIndex(sheet.cells.index[0], sheet.cells.index[-1] + 1).difference(sheet.skipped)
    empty = len(rows) - len(sheet.cells)
    # Where no column is always filled, an empty row may be an episode with nothing recorded.
    if may_keep and 0 < empty < len(rows) / 4 and (sheet.cells == "").any().all():
        sheet.notices.append(f"{empty:,} empty rows are kept as episodes with nothing recorded.")
        return replace(sheet, cells=sheet.cells.reindex(rows, fill_value=""))
    if absent := empty + len(sheet.skipped):
        sheet.notices.append(f"{absent:,} empty rows, ruled lines or repeated headers are skipped.")
    return sheet


def episode_ids(sheet: Sheet, column: str | int | None) -> pd.Index:
    """Return the ids in this column, which must not repeat, or else number the rows from 1."""
    if column is None:
        return pd.Index(np.arange(len(sheet.cells)) + 1, name="episode_id")
    ids = read_ids(sheet, str(column))
    if (repeated := ids.duplicated()).any():
        first = sheet.grid.row_name((ids == ids[repeated].iloc[0]).idxmax())
        complaint = (
            f"is also the id of {first}; remove the copy, or if these are one patient's "
            "episodes, give the column as dataset.patient instead of dataset.id"
        )
        sheet.refuse(repeated.idxmax(), str(column), complaint)
    return pd.Index(ids, name="episode_id")


def read_patients(
    sheet: Sheet,
    patient: str | int | None,
    columns: dict[str, Column],
    outcomes: pd.DataFrame,
    no_ids: list[str],
) -> tuple[pd.Series | None, list[str], bool]:
    """Find each row's patient, even if the user forgot to say whose the rows are.

    Args:
        sheet: The table.
        patient: The column of patient ids, if the user named one.
        columns: The columns that no setting gives a role.
        outcomes: The column `label`, if there is one.
        no_ids: The columns that the user listed in `categories` or `keep`.

    Returns:
        Each row's patient, or None if no column tells; the columns of patient ids; and whether the
        patients are named by the user's own ids, and not by a row's number.
    """
    if patient is not None:
        patients = read_ids(sheet, str(patient))
        patients = patients if patients.dtype.kind == "i" else patients.str.lower()
        return patients, [sheet.column(patient)], True
    table = pd.DataFrame({name: own.values for name, own in columns.items()}, sheet.cells.index)
    table = table.join(outcomes.rename(columns={"label": LABEL}))
    dates = [name for name, column in columns.items() if column.kind == "dates"]
    found = find_patients(table, [name for name in columns if name not in no_ids], dates)
    if not found.ids:
        _check_unnamed_index(sheet)
    sheet.notices.extend(found.notices())
    if not (found.ids or found.measurements):
        return None, [], False
    names = "row " + sheet.cells.index.to_series().astype("str")
    if named := bool(found.ids) and found.is_whole_id:
        names = read_values(sheet, found.ids[-1], "categories").fillna(names)
    return names.groupby(found.of_rows).transform("first"), found.ids, named


def _check_unnamed_index(sheet: Sheet) -> None:
    """Speak up if a data frame's index, which is not read without a name, may hold patient ids.

    Repeated numbers get only a notice, because `pandas.concat` leaves them behind too.
    """
    index = sheet.grid.frame_index
    if index is None or index.names != [None] or index.is_unique:
        return
    advice = (
        "index repeats values and has no name. If it holds patient ids, name it with "
        "rename_axis('patient_id'); if not, remove it with reset_index(drop=True)"
    )
    if pd.api.types.is_string_dtype(index):
        raise LacunaError(f"the data frame's {advice}")
    sheet.notices.append(f"The data frame's {advice}.")
