"""The source `dataset=events`: the user's measurements over time, beside a table of episodes."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from lacuna.core.cohort import Cohort
from lacuna.core.conventions import NUMERIC, Codes, ColumnKind, Conventions
from lacuna.core.errors import LacunaError
from lacuna.core.limits import VARIABLES
from lacuna.core.parameters import Name, check_parameters
from lacuna.core.privacy import rarely_held
from lacuna.core.window import Window
from lacuna.sources.base import given_paths
from lacuna.sources.tables.columns import kind_of, read_ids, read_known, read_times, read_values
from lacuna.sources.tables.data_frames import PathOrFrame, is_frame
from lacuna.sources.tables.gap_codes import (
    codes_for,
    merged,
    without_codes,
    zero_stands_apart,
    zeros_notice,
)
from lacuna.sources.tables.header import NoRowsError
from lacuna.sources.tables.sheet import Sheet, plain_name
from lacuna.sources.tables.silence import check_silence
from lacuna.sources.tables.table import Table
from lacuna.sources.variables import unused_variables

_HOURS = {"minutes": 1 / 60, "hours": 1, "days": 24}
_UNIT_COLUMNS = ["unit", "units", "uom", "valueuom"]


@dataclass(kw_only=True, repr=False, eq=False)
class Events(Table):
    """Your own measurements over time, in a long table beside a table of episodes.

    It takes the settings of `Table`, which describe the table of episodes, and those below.
    `drop`, `keep`, `categories` and `missing` may also name variables. docs/tables.md is the guide.

    Args:
        path: The file or data frame with a row for each episode.
        events_path: The file or data frame with a row for each measurement.
        id: The column of episode ids, which joins the two tables.
        events_sheet: As `sheet`, for the measurements.
        events_columns: As `columns`, for the measurements.
        event_id: The measurements' column of episode ids. By default it has the name in `id`, or
            else the name "id".
        event_time: The column with the time of each measurement, as a number or a date. Numbers
            count from the episode's start, and dates from the column that `time` names.
        event_variable: The column that names what was measured.
        event_value: The column with the measured value.
        time_unit: The unit of times that are numbers.
        end: The episodes' column that says when each one ended. Training needs it, or else
            "none" to state that everyone was followed up to the prediction time.
        skip_other_ids: Skip the measurements of unknown episodes, instead of refusing them.

    Example:
        >>> stays = pd.DataFrame({"id": [1, 2], "age": [71, 58], "died": [1, 0]})
        >>> labs = pd.DataFrame(
        ...     {"id": [1, 2], "time": [0.5, 6], "variable": "lactate", "value": [4.2, 1.1]}
        ... )
        >>> cohort = Events(stays, labs, label="died", end="none").load()
        >>> cohort.events[["episode_id", "hour", "variable", "value"]]
           episode_id  hour variable  value
        0           1   0.5  lactate    4.2
        1           2   6.0  lactate    1.1
    """

    episode_noun: ClassVar = "episodes"
    has_series: ClassVar = True
    reading: ClassVar = (
        "id", "time", "end", "event_id", "event_time", "event_variable", "event_value", "time_unit",
    )  # fmt: skip

    id: Name | None = "id"
    events_path: PathOrFrame = field(kw_only=False)
    events_sheet: Name | None = None
    events_columns: list[Name] | None = None
    event_id: Name | None = None
    event_time: Name = "time"
    event_variable: Name = "variable"
    event_value: Name = "value"
    time_unit: Literal["minutes", "hours", "days"] = "hours"
    end: Name | None = None
    skip_other_ids: bool = False

    def check_settings(self) -> None:
        super().check_settings()
        if self.id is None:
            raise LacunaError("id must name the column that joins the two tables")

    def check_for_training(self, group: str, hour_is_stated: bool) -> None:
        needs = []
        if not hour_is_stated:
            needs.append(
                "task.hour, the hours from an episode's start to its prediction, since a later "
                "event may tell the outcome"
            )
        if self.end is None:
            needs.append(
                f"{group}.end, the column that says when each episode ended, since the silence of "
                "those who died or left earlier gives their outcome away; only if everyone was "
                f"followed to the prediction time, set {group}.end=none"
            )
        if needs:
            raise LacunaError(f"training on events needs {'; and '.join(needs)}")

    @property
    def _end_column(self) -> str | None:
        return None if self.end is None or str(self.end).lower() == "none" else str(self.end)

    def files(self) -> list[Path]:
        return given_paths(self.path, self.events_path)

    def load(self, window: Window = Window()) -> Cohort:
        check_parameters(self)
        table = self._table(self._roles())
        sheet = self._event_sheet()
        variables = self._names(sheet).cat.categories
        for name in self._named():
            if str(name).lower() not in variables:
                table.column(name)
        cohort = self._cohort(table)
        if self._end_column is not None:
            cohort = self._with_ends(cohort, table)
        return self._with_events(cohort, sheet, window)

    def _new_cohort(self, sheet: Sheet, window: Window, known: Conventions) -> Cohort:
        cohort = super()._new_cohort(sheet, window, known)
        if self.time is not None and sheet.has(self.time):
            cohort.episodes["time"] = read_times(sheet, str(self.time)).set_axis(cohort.ids)
        if self._end_column is not None and sheet.has(self._end_column):
            cohort = self._with_ends(cohort, sheet)
        try:
            events = self._event_sheet()
        except NoRowsError:  # nothing has been measured yet
            return cohort
        events.units.update(known.variable_units)
        return self._with_events(cohort, events, window, known)

    def _with_ends(self, cohort: Cohort, table: Sheet) -> Cohort:
        ends = read_times(table, str(self.end))
        if ends.dtype.kind == "f":
            ends = without_codes(ends, table.text(str(self.end)), str(self.end), [], True)[0]
        hours = self._hours(table, str(self.end), ends, cohort, np.arange(len(cohort)))
        # An episode without an end is still going on.
        episodes = cohort.episodes.assign(observed_hours=hours.fillna(np.inf).to_numpy())
        return replace(cohort, episodes=episodes)

    def _event_sheet(self) -> Sheet:
        expected = [self.event_time, self.event_variable, self.event_value]
        title = "the data frame of events"
        return self._read(self.events_path, self.events_sheet, expected, self.events_columns, title)

    def _with_events(
        self, cohort: Cohort, sheet: Sheet, window: Window, known: Conventions | None = None
    ) -> Cohort:
        """Add the events to the cohort. For new episodes, `known` says how training read them."""
        sheet, owners = self._owners(sheet, cohort)
        moments = read_times(sheet, str(self.event_time))
        hours = self._hours(sheet, str(self.event_time), moments, cohort, owners)
        sheet.require(
            hours.notna(), str(self.event_time), "is not a time; fill it or delete the row"
        )
        by_day, span = [], 0.0
        if moments.dtype.kind == "M":
            by_day = known.by_day if known else self._by_day(sheet, moments)
            bare = self._bare_dates(sheet, moments, by_day)
            span = 24.0 * bare
            if known and (untimed := (bare & ~self._names(sheet).isin(by_day)).sum()):
                sheet.notices.append(
                    f"{untimed:,} events have a date without a time, so they count from the end of "
                    "that day. If they happened at midnight, write 00:00 in a CSV file."
                )
        patients = cohort.patients.iloc[owners].set_axis(sheet.cells.index)
        rare = set() if known else rarely_held(self._names(sheet), patients)
        values, kinds, codes = self._values(sheet, known, rare)
        times = pd.DataFrame({"episode_id": cohort.ids[owners], "hour": hours})
        events = times.assign(known_hour=hours + span).join(values, how="inner")
        if late := (events["known_hour"] > window.hours).sum():
            sheet.notices.append(f"{late:,} events after hour {window.hours:g} are not used.")
        missing = cohort.conventions.missing
        if known is None:
            if late == len(events):
                raise LacunaError(
                    f"{sheet.name} has no value by hour {window.hours:g}; "
                    "check dataset.time_unit and task.hour, and that no dates are saved as numbers"
                )
            sheet.notices.extend(check_silence(cohort.episodes, events, window.hours))
            # Once the codes are listed by name, the user's own must be listed for each variable.
            names = [*cohort.descriptors, *kinds]
            missing = merged(missing, codes, names)
            if isinstance(missing, dict):
                missing = merged(missing, self._missing(), names)
        return replace(
            cohort,
            events=events.reset_index(drop=True),
            notices=[*cohort.notices, *sheet.notices],
            conventions=replace(
                cohort.conventions,
                variables=kinds,
                missing=missing,
                variable_units=sheet.units,
                by_day=by_day,
            ),
        )

    def _roles(self) -> list[str | int]:
        return super()._roles() + ([] if self._end_column is None else [self._end_column])

    def _owners(self, sheet: Sheet, cohort: Cohort) -> tuple[Sheet, np.ndarray]:
        """Return the rows that belong to an episode, and the position of each one's episode."""
        column = self.event_id
        if column is None:
            column = self.id if sheet.has(str(self.id)) else "id"
        codes, ids = pd.factorize(read_ids(sheet, str(column)))
        owners = cohort.ids.astype("str").get_indexer(ids.astype("str"))[codes]
        known = pd.Series(owners >= 0, sheet.cells.index)
        if not (self.skip_other_ids and known.any()):
            table = "the data frame of episodes" if is_frame(self.path) else self.path
            complaint = f"is not an id in {table}; correct it, or set dataset.skip_other_ids=true"
            sheet.require(known, str(column), complaint)
        if known.all():
            return sheet, owners
        sheet.notices.append(f"{(~known).sum():,} events of unknown episodes were skipped.")
        return sheet.rows(known.index[known]), owners[known]

    def _hours(
        self, sheet: Sheet, column: str, times: pd.Series, cohort: Cohort, owners: np.ndarray
    ) -> pd.Series:
        """Return the times as hours since the start of their episodes."""
        starts = cohort.episodes.get("time")
        if plain_name(column) in map(plain_name, sheet.grid.durations):
            return times
        if times.dtype.kind != "M":
            return times * _HOURS[self.time_unit]
        if starts is None or starts.dtype.kind != "M":
            raise LacunaError(
                f"{sheet.name}: {column!r} holds dates, so dataset.time must name the column "
                "with the date on which each episode starts"
            )
        if (times.dt.tz is None) != (starts.dt.tz is None):
            raise LacunaError(
                f"only one of {column!r} and {self.time!r} gives time zones; give them in both "
                "or in neither"
            )
        starts = starts.iloc[owners].set_axis(times.index)
        sheet.require(
            starts.notna() | times.isna(),
            column,
            f"belongs to an episode whose {self.time} is empty",
        )
        return (times - starts) / pd.Timedelta(hours=1)

    def _by_day(self, sheet: Sheet, times: pd.Series) -> list[str]:
        """Return the variables whose times are all midnight, so that only the day is known."""
        found = (times == times.dt.normalize()).groupby(self._names(sheet)).all()
        return sorted(found.index[found])

    def _bare_dates(self, sheet: Sheet, times: pd.Series, by_day: list[str]) -> pd.Series:
        midnight = (times == times.dt.normalize()) & self._names(sheet).isin(by_day)
        return midnight | ~sheet.text(str(self.event_time)).str.contains(":")

    def _names(self, sheet: Sheet) -> pd.Series:
        return sheet.lowered(str(self.event_variable))  # NA is sodium here, not a gap

    def _values(
        self, sheet: Sheet, known: Conventions | None, rare: set[str]
    ) -> tuple[pd.DataFrame, dict[str, ColumnKind], dict[str, Codes]]:
        """Return the values, each variable's kind, and the gap codes found in each variable.

        Each variable is read as if it were a column of its own. No notice names a `rare` variable,
        since that could identify a patient.
        """
        name_column, column = str(self.event_variable), sheet.column(self.event_value)
        names = self._names(sheet)
        sheet.require(names != "", name_column, "names no variable; fill it or delete the row")
        declared, parts = {str(name).lower() for name in self.categories}, []
        names = names[~names.isin([str(name).lower() for name in self.drop])]
        if known:
            used = names.isin(known.variables)
            sheet.notices.extend(unused_variables(names[~used].unique()))
            names = names[used]
        _require_one_unit(sheet, names)
        VARIABLES.check(names.nunique(), sheet.name, "keep only those that the study needs")
        kinds: dict[str, ColumnKind] = known.variables if known else {}
        unnamed: list[str] = []
        missing, codes, zeros = self._missing(), {}, []
        for name, cells in sheet.cells.loc[names.index, [column]].groupby(names):
            notices = unnamed if name in rare else sheet.notices
            own = replace(sheet, cells=cells, notices=notices, missing=codes_for(missing, name))
            rows = cells.index
            if not known:
                kinds[name] = "categories" if name in declared else kind_of(own, column)
            if (kind := kinds[name]) in ("dates", "free text"):
                notices.append(f"{name} is not used as a predictor, because it holds {kind}.")
            elif kind == "empty":  # a record that something happened
                said_yes = read_known(own, column, "yes or no", name) > 0
                happened = rows[(own.text(column) == "") | said_yes]
                parts.append(pd.DataFrame({"variable": name, "value": 1.0}, happened))
            elif kind == "categories":
                levels = read_values(own, column, kind).dropna()
                parts.append(pd.DataFrame({"variable": f"{name}=" + levels, "value": 1.0}))
            else:
                values = read_known(own, column, kind, name)
                if not known and kind in NUMERIC and not self._is_as_written(name):
                    values, found = without_codes(values, own.text(column), name, notices)
                    if found:
                        codes[plain_name(name)] = found
                    if name not in rare and zero_stands_apart(values):
                        zeros.append(name)
                parts.append(pd.DataFrame({"variable": name, "value": values.dropna()}))
        if zeros:
            sheet.notices.append(zeros_notice(zeros))
        if unnamed:
            sheet.notices.append(
                f"{len(unnamed):,} notices about free text, dates, gap codes or limits such as <5 "
                "are left out, because they would name variables that few patients have."
            )
        if known and not parts:
            parts.append(pd.DataFrame({"variable": names.astype("str"), "value": 1.0}))  # no rows
        if not parts:
            raise LacunaError(f"{sheet.name} has no numbers or categories under {column!r}")
        return pd.concat(parts).astype({"variable": "category"}), kinds, codes


def _require_one_unit(sheet: Sheet, names: pd.Series) -> None:
    for column in filter(sheet.has, _UNIT_COLUMNS):
        units = read_values(sheet, column, "categories").loc[names.index].dropna()
        first = units.groupby(names).transform("first")
        complaint = (
            "differs from this variable's first unit; convert it, or give the variable another name"
        )
        sheet.require(units == first, column, complaint)
        for name, unit in units.groupby(names).first().items():
            sheet.note_unit(str(name), unit)
