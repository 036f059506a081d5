"""The source `dataset=table`: the user's own table, with a row for each episode."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, ClassVar, Literal

import pandas as pd

from lacuna.core.cohort import Cohort
from lacuna.core.conventions import NUMERIC, Codes, Conventions, Missing
from lacuna.core.errors import LacunaError
from lacuna.core.parameters import Cell, Name, check_parameters
from lacuna.core.window import Window
from lacuna.sources.base import Source, given_paths
from lacuna.sources.tables.columns import kind_of, read_as, read_ids, read_times, read_values
from lacuna.sources.tables.data_frames import PathOrFrame, as_pandas, is_frame
from lacuna.sources.tables.gap_codes import as_missing, as_number, merged
from lacuna.sources.tables.header import read_sheet
from lacuna.sources.tables.labels import read_labels
from lacuna.sources.tables.numbers import standard_text
from lacuna.sources.tables.patients import LABEL, find_patients
from lacuna.sources.tables.predictors import Column, choose_predictors, read_on_trial
from lacuna.sources.tables.sheet import Sheet, plain_name
from lacuna.sources.tables.stray_rows import refuse_captions, refuse_sums

_ROW = "row "  # a patient without an id is named by this and the row's number
_MARKS = {"point": ".", "comma": ",", None: None}


@dataclass(kw_only=True, repr=False, eq=False)
class Table(Source):
    """Your own table, with a row for each episode, from a file or a data frame.

    Every column that no setting names is a predictor, unless it holds ids, dates or free text.
    The cohort's `notices` say what was decided. docs/tables.md is the guide.

    Args:
        path: A CSV, Excel, Parquet, SPSS, Stata or SAS file, or a data frame. A data frame's
            index counts as a column if it has a name. The data frame is never changed.
        label: The column to predict.
        id: The column of episode ids. By default the rows are numbered from 1.
        patient: The column of patient ids, which keeps a patient's episodes on one side of every
            split. By default Lacuna looks for such a column.
        time: The column that says when each episode starts, as a date or a number.
        drop: Columns that must not be predictors, such as those known only after the prediction.
        categories: Columns of codes that would otherwise be read as numbers.
        keep: Columns to use as predictors although they look like ids or give the label away.
        missing: Further texts or numbers that mean a gap, as one list or as a list by column.
        columns: The columns' names, for a file without a header.
        decimal: The decimal mark, where the numbers do not show it.
        day_first: Whether 01/02/2024 is the first of February, where the dates do not show it.
        sheet: The sheet to read, in a workbook with several.

    Example:
        >>> frame = pd.DataFrame(
        ...     {"mrn": [7, 7, 9], "age": [71, 72, None], "died": ["no", "yes", "no"]}
        ... )
        >>> cohort = Table(frame, label="died", patient="mrn").load()
        >>> cohort.descriptors["age"].tolist(), cohort.outcomes["label"].tolist()
        ([71.0, 72.0, nan], [0.0, 1.0, 0.0])
    """

    episode_noun: ClassVar[str] = "rows"
    has_series: ClassVar[bool] = False
    reading: ClassVar[tuple[str, ...]] = ("id",)
    how_to_drop: ClassVar = "list it in dataset.drop=[{}] (a patient's id goes in dataset.patient)"

    path: PathOrFrame = field(kw_only=False)
    label: Name | None = None
    id: Name | None = None
    patient: Name | None = None
    time: Name | None = None
    drop: list[Name] = field(default_factory=list)
    categories: list[Name] = field(default_factory=list)
    keep: list[Name] = field(default_factory=list)
    missing: list[Cell] | dict[Name, list[Cell]] | None = None
    columns: list[Name] | None = None
    decimal: Literal["point", "comma"] | None = None
    day_first: bool | None = None
    sheet: Name | None = None

    def __post_init__(self) -> None:
        # The usual check of the settings quotes a wrong value, which here would print the data.
        for name, value in self._settings().items():
            is_path = name.endswith("path")
            if is_path and isinstance(value, Path):
                setattr(self, name, str(value))
            elif is_path and not (is_frame(value) or pd.api.types.is_scalar(value)):
                raise LacunaError(
                    f"{name} must be a file's path or a data frame, not {type(value).__name__}; "
                    "pandas.DataFrame(...) makes one, and its columns need names"
                )
            elif not is_path and _holds_data(name, value):
                raise LacunaError(
                    f"{name} takes no {type(value).__name__}; put the values in a column of the "
                    "table, and give that column's name"
                )

    def __repr__(self) -> str:
        shown = [f"{name}={_without_rows(value)}" for name, value in self._settings().items()]
        return f"{type(self).__name__}({', '.join(shown)})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Table) or type(other) is not type(self):
            return NotImplemented
        return all(map(_are_equal, self._settings().values(), other._settings().values()))

    def _settings(self) -> dict[str, Any]:
        return {setting.name: getattr(self, setting.name) for setting in fields(self)}

    def check_settings(self) -> None:
        """Refuse settings that contradict each other."""
        if both := {*map(plain_name, self.keep)} & {*map(plain_name, self.drop)}:
            raise LacunaError(f"{min(both)} is listed in both keep and drop")

    def files(self) -> list[Path]:
        return given_paths(self.path)

    def load(self, window: Window = Window()) -> Cohort:
        check_parameters(self)
        sheet = self._episodes()
        for name in self._named():
            sheet.column(name)
        return self._cohort(sheet)

    def new_episodes(self, window: Window, known: Conventions) -> Iterator[Cohort]:
        check_parameters(self)
        used = {name.lower() for name in [*known.descriptors, *known.variables]}
        if needed := [name for name in self.drop if str(name).lower() in used]:
            raise LacunaError(f"drop lists {needed[0]}, which the model needs; it may be empty")
        listed = as_missing(self.missing)
        if isinstance(listed, dict) and (unknown := listed.keys() - {*map(plain_name, used)}):
            raise LacunaError(f"missing lists {min(unknown)}, which the model does not use")
        missing = merged(known.missing, listed, used)
        table = replace(self, label=None, patient=None, missing=missing)  # type: ignore[arg-type]
        yield table._new_cohort(table._episodes(known.descriptors), window, known)

    def _new_cohort(self, sheet: Sheet, window: Window, known: Conventions) -> Cohort:
        sheet.units.update(known.units)
        # The model knows a category's levels, so it can tell whether Total is one of them.
        categories = [name for name, kind in known.descriptors.items() if kind == "categories"]
        refuse_captions(sheet, self._present(sheet, [self.id]), self._present(sheet, categories))
        descriptors = pd.DataFrame(read_as(sheet, known.descriptors), sheet.cells.index)
        index = pd.Index(self._ids(sheet), name="episode_id")
        episodes = pd.DataFrame({"patient_id": index}, index)
        return Cohort(
            episodes,
            descriptors.set_axis(index),
            episodes[[]],
            notices=sheet.notices,
            named_patients=self.id is not None,
        )

    def _episodes(self, predictors: Iterable[str] = ()) -> Sheet:
        sheet = self._table([*self._roles(), *predictors])
        rows = pd.RangeIndex(sheet.cells.index[0], sheet.cells.index[-1] + 1)
        # The caller will set the predictions beside the frame's rows, so none may go missing.
        if is_frame(self.path) and self.id is None and self.label is None:
            every_row = sheet.grid.cells.index
            return replace(sheet, cells=sheet.cells.reindex(every_row, fill_value=""))
        rows = rows.difference(sheet.skipped)
        empty = len(rows) - len(sheet.cells)
        if not (absent := empty + len(sheet.skipped)):
            return sheet
        # Where no column is always filled, an empty row may be an episode with nothing recorded.
        if not self._roles() and (sheet.cells == "").any().all() and 0 < empty < len(rows) / 4:
            sheet.notices.append(
                f"{empty:,} empty rows are kept as episodes with nothing recorded."
            )
            return replace(sheet, cells=sheet.cells.reindex(rows, fill_value=""))
        sheet.notices.append(f"{absent:,} empty rows, ruled lines or repeated headers are skipped.")
        return sheet

    def cells(self, ids: pd.Index) -> pd.DataFrame:
        """Return these episodes' rows as the user wrote them, with numbers in a standard form."""
        sheet = self._episodes()
        cohort = self._cohort(sheet)
        numeric = list(cohort.descriptors.select_dtypes("number"))
        if self.label is not None and cohort.outcomes["label"].dtype.kind == "f":
            numeric.append(sheet.column(self.label))
        standard = {
            name: standard_text(sheet, name) for name in numeric if kind_of(sheet, name) in NUMERIC
        }
        return sheet.cells.assign(**standard).set_axis(cohort.ids).loc[ids]

    def _roles(self) -> list[str | int]:
        """Return the columns that have a role other than predictor."""
        return [name for name in (self.label, self.id, self.patient, self.time) if name is not None]

    def _named(self) -> list[str | int]:
        """Return the names that the settings list, each of which must be in the tables."""
        by_name = missing if isinstance(missing := self._missing(), dict) else {}
        return [*self.drop, *self.categories, *self.keep, *by_name]

    def _read(
        self,
        path: PathOrFrame,
        sheet: str | int | None,
        expected: Iterable[str | int],
        columns: list[str | int] | None,
        frame_title: str = "the data frame",
    ) -> Sheet:
        """Read a table with the user's gap words. A listed number may be an id, so it waits."""
        names = None if columns is None else list(map(str, columns))
        sheet = None if sheet is None else str(sheet)
        found = read_sheet(path, sheet, expected, names, frame_title=frame_title)
        words = [code for code in self._listed_for_all() if as_number(code) is None]
        return replace(found, decimal=_MARKS[self.decimal], day_first=self.day_first, missing=words)

    def _table(self, expected: Iterable[str | int]) -> Sheet:
        """Read the table of episodes, with each of the user's gap codes where it applies."""
        sheet, missing = self._read(self.path, self.sheet, expected, self.columns), self._missing()
        if isinstance(missing, dict):
            return replace(sheet, missing_by_column=missing)
        by_column = dict.fromkeys(map(plain_name, sheet.cells), missing)
        for name in self._roles():  # a time of 0 is ordinary
            by_column[plain_name(name)] = [code for code in missing if as_number(code) != 0]
        for name in self._present(sheet, [self.id, self.patient, self.label]):
            by_column[plain_name(name)] = []
        return replace(sheet, missing_by_column=by_column)

    def _missing(self) -> Missing:
        return as_missing(self.missing)

    def _is_as_written(self, name: str) -> bool:
        """Return whether the user listed no codes for a column, so that even 999 is a value."""
        return isinstance(missing := self._missing(), dict) and missing.get(plain_name(name)) == []

    def _listed_for_all(self) -> Codes:
        return missing if isinstance(missing := self._missing(), list) else []

    def _cohort(self, sheet: Sheet) -> Cohort:
        refuse_captions(sheet, self._present(sheet, [self.id, self.patient]))
        dropped, declared, kept = (
            self._present(sheet, names) for names in (self.drop, self.categories, self.keep)
        )
        roles = set(map(sheet.column, self._roles()))
        ids = self._ids(sheet)
        outcomes = sheet.cells[[]]
        if self.label is not None:
            name, listed = sheet.column(self.label), self._listed_for_all()
            labels = read_labels(sheet, name, name in declared, self._is_as_written(name), listed)
            outcomes = outcomes.assign(label=labels)
        columns = {
            name: read_on_trial(sheet, name, name in declared)
            for name in sheet.cells
            if name not in roles
        }
        patients, patient_ids = self._patients(sheet, columns, outcomes)
        episodes = pd.DataFrame({"patient_id": ids if patients is None else patients})
        if self.time is not None:
            episodes["time"] = read_times(sheet, str(self.time))
        offered = {name: column for name, column in columns.items() if name not in dropped}
        predictors = choose_predictors(
            sheet, offered, patient_ids, declared, kept, self._is_as_written
        )
        descriptors = pd.DataFrame(predictors.values, sheet.cells.index)
        refuse_sums(sheet, descriptors.join(outcomes.rename(columns=lambda _: self.label)))
        groups = pd.DataFrame(
            {name: read_values(sheet, name, "categories") for name in dropped}, episodes.index
        )
        missing = merged(self._missing(), predictors.codes, descriptors)
        index = pd.Index(ids, name="episode_id")
        return Cohort(
            episodes.set_axis(index),
            descriptors.set_axis(index),
            outcomes.set_axis(index),
            groups=groups.set_axis(index),
            attrition={"in the table": len(index)},
            notices=sheet.notices,
            conventions=Conventions(predictors.kinds, missing=missing, units=sheet.units),
            named_patients=(bool(patient_ids) and not _are_row_numbers(patients))
            or (patients is None and self.id is not None),
        )

    def _ids(self, sheet: Sheet) -> pd.Series:
        if self.id is None:
            return pd.Series(range(1, len(sheet.cells) + 1), sheet.cells.index)
        ids = read_ids(sheet, str(self.id))
        if (repeated := ids.duplicated()).any():
            first = sheet.grid.row_name((ids == ids[repeated].iloc[0]).idxmax())
            complaint = (
                f"is also the id of {first}; remove the copy, or if these are one patient's "
                "episodes, give the column as dataset.patient instead of dataset.id"
            )
            sheet.require(~repeated, str(self.id), complaint)
        return ids

    def _patients(
        self, sheet: Sheet, columns: dict[str, Column], outcomes: pd.DataFrame
    ) -> tuple[pd.Series | None, list[str]]:
        """Return each row's patient, if any column tells, and the columns of patient ids.

        A patient's rows must stay together, even if the user forgot to say whose they are.
        """
        if self.patient is not None:
            patients = read_ids(sheet, str(self.patient))
            patients = patients if patients.dtype.kind == "i" else patients.str.lower()
            return patients, [sheet.column(self.patient)]
        values = {name: column.values for name, column in columns.items()}
        table = pd.DataFrame(values, sheet.cells.index).join(
            outcomes.rename(columns={"label": LABEL})
        )
        declared = self._present(sheet, [*self.categories, *self.keep])
        dates = [name for name, column in columns.items() if column.kind == "dates"]
        found = find_patients(table, [name for name in columns if name not in declared], dates)
        if not found.ids:
            _check_unnamed_index(sheet)
        if not (found.ids or found.measurements):
            sheet.notices.append(
                "Each row counts as a different patient, because dataset.patient is not set and "
                "no column looks like a patient's id."
            )
            return None, []
        sheet.notices.extend(found.notices())
        names = _ROW + sheet.cells.index.to_series().astype("str")
        if found.ids and found.is_whole_id:
            names = read_values(sheet, found.ids[-1], "categories").fillna(names)
        return names.groupby(found.of_rows).transform("first"), found.ids

    def _present(self, sheet: Sheet, names: Iterable[str | int | None]) -> list[str]:
        """Return the header's spelling of the names that are columns. Others may be variables."""
        return [sheet.column(name) for name in names if name is not None and sheet.has(name)]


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


def _holds_data(setting: str, value: object) -> bool:
    """Return whether a setting that names columns was given their values, as in `label=y`."""
    takes_a_list = setting in ("drop", "categories", "keep", "missing") or "columns" in setting
    return is_frame(value) or (getattr(value, "ndim", 0) > 0 and not takes_a_list)


def _without_rows(value: Any) -> str:
    if not is_frame(value):
        return repr(value)
    return f"<data frame of {len(value):,} rows and {len(value.columns):,} columns>"


def _are_equal(first: Any, second: Any) -> bool:
    if is_frame(first) and is_frame(second):
        first, second = as_pandas(first), as_pandas(second)
        return first.equals(second) and first.index.names == second.index.names
    return is_frame(first) == is_frame(second) and first == second


def _are_row_numbers(patients: pd.Series) -> bool:
    return patients.dtype.kind != "i" and patients.str.startswith(_ROW).all()
