"""`dataset=table`: the user's own table, with a row an episode."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import pandas as pd

from lacuna.core.cohort import Cohort
from lacuna.core.errors import LacunaError
from lacuna.core.parameters import Cell, Name, Text, check_parameters
from lacuna.core.window import Window
from lacuna.sources.base import given_paths
from lacuna.sources.tables.columns import kind_of, read_ids, read_times, read_values
from lacuna.sources.tables.numbers import without_gap_words
from lacuna.sources.tables.sheet import Sheet, read_sheet

_MARKS = {"point": ".", "comma": ",", None: None}
_NUMBERED = "[-_. ]?(?:id|nr|nbr|no|num|number|#)"
_PATIENT = re.compile(rf"(?:patient|pat|pt|subject|person|participant){_NUMBERED}|patient|mrn|pid")
_IDENTIFIER = re.compile(rf"id|.*[-_. ]id|(?:record|stay|encounter|admission|case|row){_NUMBERED}")
_SUMMARY = ["total", "totals", "grand total", "sum", "mean", "average"]


@dataclass(kw_only=True)
class Table:
    """docs/tables.md describes each setting."""

    path: Text
    label: Name | None = None
    id: Name | None = None
    patient: Name | None = None
    time: Name | None = None
    drop: list[Name] = field(default_factory=list)
    categories: list[Name] = field(default_factory=list)
    missing: list[Cell] = field(default_factory=list)
    decimal: Literal["point", "comma"] | None = None
    day_first: bool | None = None
    sheet: Name | None = None

    def files(self) -> list[Path]:
        return given_paths(self.path)

    def load(self, window: Window = Window()) -> Cohort:
        check_parameters(self)
        return self._cohort(self._read(self.path, self.sheet, self._roles()))

    def _roles(self) -> list[str | int]:
        """The columns that have a job other than predicting."""
        return [name for name in (self.label, self.id, self.patient, self.time) if name is not None]

    def _read(self, path: str, sheet: str | int | None, expected: Iterable[str | int]) -> Sheet:
        found = read_sheet(path, None if sheet is None else str(sheet), expected)
        decimal = _MARKS[self.decimal]
        return replace(found, decimal=decimal, day_first=self.day_first, missing=self.missing)

    def _cohort(self, sheet: Sheet) -> Cohort:
        _refuse_summary_row(sheet)
        dropped = [sheet.column(name) for name in self.drop]
        taken = {*map(sheet.column, self._roles()), *dropped}
        others = [name for name in sheet.cells if name not in taken]
        ids = self._ids(sheet)
        patient = self._patient_column(sheet, others)
        episodes = pd.DataFrame({"patient_id": read_ids(sheet, patient) if patient else ids})
        if self.time is not None:
            episodes["time"] = read_times(sheet, str(self.time))
        outcomes = episodes[[]]
        if self.label is not None:
            outcomes = outcomes.assign(label=self._labels(sheet, sheet.column(self.label)))
        descriptors = self._predictors(sheet, [name for name in others if name != patient])
        groups = pd.DataFrame(
            {name: read_values(sheet, name, "categories") for name in dropped}, episodes.index
        )
        index = pd.Index(ids, name="episode_id")
        return Cohort(
            episodes.set_axis(index),
            descriptors.set_axis(index),
            outcomes.set_axis(index),
            groups=groups.set_axis(index),
            attrition={"in the table": len(index)},
            notices=sheet.notices,
            named_patients=patient is not None or self.id is not None,
        )

    def _ids(self, sheet: Sheet) -> pd.Series:
        if self.id is None:
            return pd.Series(range(1, len(sheet.cells) + 1), sheet.cells.index)
        ids = read_ids(sheet, str(self.id))
        if (repeated := ids.duplicated()).any():
            first = (ids == ids[repeated].iloc[0]).idxmax()
            complaint = (
                f"is also the id of row {first}; remove the copy, or if these are one patient's "
                "episodes, give the column as dataset.patient instead of dataset.id"
            )
            sheet.require(~repeated, str(self.id), complaint)
        return ids

    def _patient_column(self, sheet: Sheet, others: list[str]) -> str | None:
        """A patient's rows must stay together, also when the user forgot to say whose they are."""
        if self.patient is not None:
            return sheet.column(self.patient)
        declared = set(map(sheet.column, self.categories))
        for name in sheet.cells:
            unused = name in others or name in map(sheet.column, self.drop)
            names_patients = _PATIENT.fullmatch(name.lower()) and sheet.cells[name].nunique() > 2
            if unused and name not in declared and names_patients:
                sheet.notices.append(f"{name} is taken as dataset.patient.")
                return name
        for name in others:
            if name.lower() == "id" and name not in declared:
                complaint = "is repeated; give the column as dataset.patient or in dataset.drop"
                sheet.require(~sheet.cells[name].duplicated(), name, complaint)
        return None

    def _labels(self, sheet: Sheet, column: str) -> pd.Series:
        if column in map(sheet.column, self.categories):
            return read_values(sheet, column, "categories")
        kind = kind_of(sheet, column)
        if kind in ("dates", "free text", "empty"):
            raise LacunaError(
                f"{sheet.name}: the label {column!r} is {kind}, not classes or numbers"
            )
        if kind != "categories":
            return read_values(sheet, column, kind)
        texts = sheet.distinct(column)
        # "None" can be a class, but an unknown outcome is none.
        kept = texts.index.isin(without_gap_words(texts).index) | (texts.str.lower() == "none")
        texts = texts[kept].sort_values()
        return sheet.spread(column, texts.groupby(texts.str.lower()).transform("first"))

    def _predictors(self, sheet: Sheet, names: list[str]) -> pd.DataFrame:
        declared = set(map(sheet.column, self.categories))
        predictors, unused = {}, defaultdict(list)
        for name in names:
            if name in declared:
                predictors[name] = read_values(sheet, name, "categories")
            elif _IDENTIFIER.fullmatch(name.lower()) and sheet.cells[name].is_unique:
                unused["ids"].append(name)
            elif (kind := kind_of(sheet, name)) in ("dates", "free text", "empty"):
                unused[kind].append(name)
            else:
                predictors[name] = read_values(sheet, name, kind)
        for reason, columns in unused.items():
            sheet.notices.append(f"Not used as predictors ({reason}): {', '.join(columns)}.")
        return pd.DataFrame(predictors, sheet.cells.index)


def _refuse_summary_row(sheet: Sheet) -> None:
    """A last row of totals would pass for a patient."""
    for name, column in sheet.cells.iloc[:, :2].items():
        is_summary = column.tail(3).str.lower().str.rstrip(":").isin(_SUMMARY)
        if not column.iloc[:-3].isin(column.tail(3)[is_summary]).any():
            sheet.require(
                ~is_summary, str(name), "looks like a summary of the table; delete the row"
            )
