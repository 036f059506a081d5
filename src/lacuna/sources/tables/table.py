"""`dataset=table`: the user's own table, with a row an episode."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Literal

import pandas as pd

from lacuna.core.cohort import Cohort
from lacuna.core.conventions import Conventions, Kind
from lacuna.core.errors import LacunaError
from lacuna.core.parameters import Cell, Name, Text, check_parameters
from lacuna.core.window import Window
from lacuna.sources.base import Source, given_paths
from lacuna.sources.tables.columns import kind_of, read_as, read_ids, read_times, read_values
from lacuna.sources.tables.header import read_sheet
from lacuna.sources.tables.identifiers import holds_codes, is_named_like_an_id, names_patients
from lacuna.sources.tables.numbers import standard_text, without_gap_words
from lacuna.sources.tables.sheet import Sheet
from lacuna.sources.tables.stray_rows import refuse_captions, refuse_sums

_MARKS = {"point": ".", "comma": ",", None: None}


@dataclass(kw_only=True)
class Table(Source):
    """docs/tables.md describes each setting."""

    outcomes: ClassVar = ("label",)
    has_series: ClassVar[bool] = False
    reading: ClassVar[tuple[str, ...]] = ("id",)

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
        return self._cohort(self._episodes())

    def new_episodes(self, window: Window, known: Conventions) -> Iterator[Cohort]:
        check_parameters(self)
        used = {name.lower() for name in [*known.descriptors, *known.variables]}
        if needed := [name for name in self.drop if str(name).lower() in used]:
            raise LacunaError(f"drop lists {needed[0]}, which the model needs; it may be empty")
        table = replace(self, label=None, patient=None, missing=[*self.missing, *known.missing])
        yield table._new_cohort(table._episodes(known.descriptors), window, known)

    def _new_cohort(self, sheet: Sheet, window: Window, known: Conventions) -> Cohort:
        sheet.units.update(known.units)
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
        sheet = self._read(self.path, self.sheet, [*self._roles(), *predictors])
        rows = pd.RangeIndex(sheet.cells.index[0], sheet.cells.index[-1] + 1)
        rows = rows.difference(sheet.skipped)
        empty = len(rows) - len(sheet.cells)
        if not (absent := empty + len(sheet.skipped)):
            return sheet
        # Where no column is always filled, an empty row may be an episode with nothing recorded.
        if not self._roles() and (sheet.cells == "").any().all() and 0 < empty < len(rows) / 4:
            sheet.notices.append(f"Empty rows, kept as episodes: {empty:,}.")
            return replace(sheet, cells=sheet.cells.reindex(rows, fill_value=""))
        sheet.notices.append(f"Empty rows, ruled lines and repeated headers, skipped: {absent:,}.")
        return sheet

    def cells(self, ids: pd.Index) -> pd.DataFrame:
        """These episodes' rows as the user wrote them, but with numbers in one standard form."""
        sheet = self._episodes()
        cohort = self._cohort(sheet)
        numeric = list(cohort.descriptors.select_dtypes("number"))
        if self.label is not None and cohort.outcomes["label"].dtype.kind == "f":
            numeric.append(sheet.column(self.label))
        standard = {
            name: standard_text(sheet, name)
            for name in numeric
            if kind_of(sheet, name) == "numbers"
        }
        return sheet.cells.assign(**standard).set_axis(cohort.ids).loc[ids]

    def _roles(self) -> list[str | int]:
        """The columns that have a job other than predicting."""
        return [name for name in (self.label, self.id, self.patient, self.time) if name is not None]

    def _read(self, path: str, sheet: str | int | None, expected: Iterable[str | int]) -> Sheet:
        found = read_sheet(path, None if sheet is None else str(sheet), expected)
        decimal = _MARKS[self.decimal]
        return replace(found, decimal=decimal, day_first=self.day_first, missing=self.missing)

    def _cohort(self, sheet: Sheet) -> Cohort:
        refuse_captions(sheet)
        dropped = self._columns(sheet, self.drop)
        taken = {*map(sheet.column, self._roles()), *dropped}
        others = [name for name in sheet.cells if name not in taken]
        ids = self._ids(sheet)
        patients = self._patients(sheet, others)
        episodes = pd.DataFrame({"patient_id": ids if patients is None else patients})
        if self.time is not None:
            episodes["time"] = read_times(sheet, str(self.time))
        outcomes = episodes[[]]
        if self.label is not None:
            outcomes = outcomes.assign(label=self._labels(sheet, sheet.column(self.label)))
        descriptors, kinds = self._predictors(sheet, others)
        refuse_sums(sheet, descriptors.join(outcomes.rename(columns=lambda _: self.label)))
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
            conventions=Conventions(kinds, missing=list(self.missing), units=sheet.units),
            named_patients=patients is not None or self.id is not None,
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

    def _patients(self, sheet: Sheet, others: list[str]) -> pd.Series | None:
        """A patient's rows must stay together, also when the user forgot to say whose they are."""
        if self.patient is not None:
            patients = read_ids(sheet, str(self.patient))
            return patients if patients.dtype.kind == "i" else patients.str.lower()
        declared = self._columns(sheet, self.categories)
        for name in [*others, *self._columns(sheet, self.drop)]:
            if name not in declared and names_patients(sheet, name):
                sheet.notices.append(f"{name} is taken as dataset.patient.")
                patients = read_values(sheet, name, "categories")
                return patients.fillna("row " + patients.index.to_series().astype("str"))
        for name in others:
            if (
                name not in declared
                and is_named_like_an_id(sheet, name)
                and not holds_codes(sheet, name)
            ):
                ids = read_values(sheet, name, "categories").dropna()
                complaint = (
                    "is a repeated id; give the column as dataset.patient, "
                    "or list it in dataset.drop or dataset.categories"
                )
                sheet.require(~ids.duplicated(), name, complaint)
        sheet.notices.append("There is no dataset.patient, so each row counts as another patient.")
        return None

    def _columns(self, sheet: Sheet, names: list[str | int]) -> list[str]:
        return [sheet.column(name) for name in names]

    def _labels(self, sheet: Sheet, column: str) -> pd.Series:
        if column in self._columns(sheet, self.categories):
            return read_values(sheet, column, "categories")
        kind = kind_of(sheet, column)
        if kind in ("dates", "free text", "empty"):
            raise LacunaError(
                f"{sheet.name}: the label {column!r} is {kind}, not classes or numbers"
            )
        if len(sheet.distinct(column).str.lower().unique()) == 1:
            raise LacunaError(
                f"{sheet.name}: the label {column!r} has only one value; an empty cell is an "
                "unknown outcome, so write 0 or no where the event did not happen"
            )
        if kind != "categories":
            return read_values(sheet, column, kind)
        texts = sheet.distinct(column)
        # "None" can be a class, but an unknown outcome is none.
        kept = texts.index.isin(without_gap_words(texts).index) | (texts.str.lower() == "none")
        texts = texts[kept].sort_values()
        return sheet.spread(column, texts.groupby(texts.str.lower()).transform("first"))

    def _predictors(self, sheet: Sheet, names: list[str]) -> tuple[pd.DataFrame, dict[str, Kind]]:
        declared = self._columns(sheet, self.categories)
        kinds: dict[str, Kind] = {}
        unused = defaultdict(list)
        for name in names:
            if name in declared:
                kinds[name] = "categories"
            elif is_named_like_an_id(sheet, name):
                if holds_codes(sheet, name) and not names_patients(sheet, name):
                    kinds[name] = "categories"
                else:
                    unused["ids"].append(name)
            elif (kind := kind_of(sheet, name)) in ("dates", "free text", "empty"):
                unused[kind].append(name)
            else:
                kinds[name] = kind
        predictors = {name: read_values(sheet, name, kind) for name, kind in kinds.items()}
        for name, values in predictors.items():
            # As gaps, the empty cells beside nothing but yes would be filled with yes.
            empty = sheet.text(name) == ""
            if kinds[name] != "categories" and empty.any() and values.dropna().eq(1).all():
                sheet.notices.append(f"{name} holds only yes, so its empty cells count as no.")
                predictors[name], kinds[name] = values.mask(empty, 0), "ticks"
        for reason, columns in unused.items():
            sheet.notices.append(f"Not used as predictors ({reason}): {', '.join(columns)}.")
        return pd.DataFrame(predictors, sheet.cells.index), kinds
