"""What every source returns: episodes and their records, in canonical names and units."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias

import numpy as np
import pandas as pd

from lacuna.core import limits
from lacuna.core.conventions import Conventions
from lacuna.core.errors import LacunaError
from lacuna.core.privacy import rarely_held

Hours: TypeAlias = float | pd.Series  # one for all, or one for each episode
SCORE = "score:"  # how the name of a severity score's column in `outcomes` begins
DROPPED = "dropped:"  # likewise, in new `episodes`, for a count of a variable's implausible values


def _no_records(**columns: str) -> pd.DataFrame:
    columns = {"episode_id": "int64", "hour": "float64", **columns}
    return pd.DataFrame(columns=list(columns)).astype(columns)


@dataclass(frozen=True, eq=False)
class Cohort:
    """Episodes of care. Hours count from the episode's start, such as ICU admission.

    Outcomes have a table of their own, which `window` empties, so features cannot reach them.

    Attributes:
        episodes: A row an episode, indexed by `episode_id`, never used as predictors:
            `patient_id` and, where the source has them, `observed_hours` (how long the patient
            is known to have stayed), `held_out`, `admission_text` and `time` (for ordering).
        descriptors: Predictors without a time, numeric or categorical; the same index.
        outcomes: Any of `died_in_hospital`, `days_to_discharge`, `discharge_destination`,
            `died_in_icu`, `readmitted`, `readmitted_or_died` and the user's `label`, missing
            where unknown; the same index. The source's own severity scores are here too, to be
            compared with and never used.
        events: `episode_id`, `hour`, `variable`, `value` and, where a record can be entered
            later than it was observed, `known_hour`. The categories of `variable` are all
            that the source can record.
        notes: `episode_id`, `hour`, `type`, `text`.
        groups: Other columns that a protocol may split by, such as `hospital`; the same index.
        attrition: Each selection rule, in order, with the episodes left after it.
        implausible: How many values of each variable were dropped as unreadable or out of range.
        notices: What the reader decided that the user should know. They name columns and
            variables, but hold no value or id.
        conventions: How the files were read.
        named_patients: False where `patient_id` is only a row's number.
    """

    episodes: pd.DataFrame
    descriptors: pd.DataFrame
    outcomes: pd.DataFrame
    events: pd.DataFrame = field(
        default_factory=lambda: _no_records(variable="category", value="float64")
    )
    notes: pd.DataFrame = field(default_factory=lambda: _no_records(type="category", text="str"))
    groups: pd.DataFrame | None = None
    attrition: dict[str, int] = field(default_factory=dict)
    implausible: dict[str, int] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    conventions: Conventions = field(default_factory=Conventions)
    named_patients: bool = True
    simulated: bool = False

    def __post_init__(self) -> None:
        limits.EPISODES.check(len(self), "the data set", "take a sample of the patients")
        refuse_repeats(self.ids)
        tables = (self.descriptors, self.outcomes, self.groups)
        if not all(table is None or table.index.equals(self.ids) for table in tables):
            raise LacunaError("episodes, descriptors, outcomes and groups must share one index")

    def __len__(self) -> int:
        return len(self.episodes)

    @property
    def ids(self) -> pd.Index:
        """The episodes' ids, which index all of the cohort's tables of episodes."""
        return self.episodes.index

    @property
    def patients(self) -> pd.Series:
        """The id of each episode's patient."""
        return self.episodes["patient_id"]

    @property
    def variables(self) -> pd.Index:
        """All that the source can record, whether or not these episodes have them."""
        return self.events["variable"].astype("category").cat.categories

    def rare_variables(self) -> set[str]:
        """Those that a result must not name."""
        return rarely_held(self.events["variable"], self.events["episode_id"].map(self.patients))

    def take(self, ids: pd.Index) -> Self:
        """These episodes, in this order."""
        events, notes = (r[r["episode_id"].isin(ids)] for r in (self.events, self.notes))
        return self._part(ids, events, notes)

    def batches(self, size: int) -> Iterator[Self]:
        """Consecutive parts, found in one pass over the records."""
        if len(self) <= size:
            yield self
            return
        tables, none = (self.events, self.notes), np.empty(0, int)
        owners = (self.ids.get_indexer(table["episode_id"].array) // size for table in tables)
        rows = [table.groupby(own).indices for table, own in zip(tables, owners, strict=True)]
        for number, start in enumerate(range(0, len(self), size)):
            parts = (t.take(own.get(number, none)) for t, own in zip(tables, rows, strict=True))
            yield self._part(self.ids[start : start + size], *parts)

    def _part(self, ids: pd.Index, events: pd.DataFrame, notes: pd.DataFrame) -> Self:
        return replace(
            self,
            episodes=self.episodes.loc[ids],
            descriptors=self.descriptors.loc[ids],
            outcomes=self.outcomes.loc[ids],
            groups=None if self.groups is None else self.groups.loc[ids],
            events=events,
            notes=notes,
        )

    def keep(self, rule: str, passes: pd.Series) -> Self:
        """The episodes that pass a rule, which joins the attrition table."""
        passes = passes.loc[self.ids]
        if passes.all():
            return replace(
                self, attrition={**self.attrition, rule: self.attrition.get(rule, len(self))}
            )
        if not passes.any():
            raise LacunaError(f"none of the {len(self):,} episodes passes the rule '{rule}'")
        kept = self.take(self.ids[passes])
        return replace(kept, attrition={**self.attrition, rule: len(kept)})

    def window(self, start: Hours, end: Hours) -> Self:
        """Only what a predictor may see: descriptors, and records from `start` known by `end`."""
        return type(self)(
            episodes=self.episodes.filter(["patient_id", "admission_text"]),
            descriptors=self.descriptors,
            outcomes=self.outcomes[[]],
            events=_between(self.events, start, end),
            notes=_between(self.notes, start, end),
        )


def refuse_repeats(ids: pd.Index) -> None:
    """Refuse episode ids of which one appears twice."""
    if ids.has_duplicates:
        raise LacunaError(f"episode {ids[ids.duplicated()][0]} appears twice")


def _between(records: pd.DataFrame, start: Hours, end: Hours) -> pd.DataFrame:
    if records.empty:
        return records.drop(columns="known_hour") if "known_hour" in records else records
    start, end = (
        records["episode_id"].map(bound) if isinstance(bound, pd.Series) else bound
        for bound in (start, end)
    )
    inside = records["hour"].between(start, end)
    if "known_hour" in records:
        inside &= records["known_hour"] <= end
    return records.drop(columns="known_hour", errors="ignore")[inside].reset_index(drop=True)
