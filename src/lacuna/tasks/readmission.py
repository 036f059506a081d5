"""Readmission, after Hu and Du (2020)."""

from dataclasses import dataclass, replace

import pandas as pd

from lacuna.core.cohort import Cohort
from lacuna.core.parameters import Positive
from lacuna.core.samples import Samples
from lacuna.core.window import Window
from lacuna.tasks.base import Task, known_outcomes, reaching


@dataclass
class Readmission(Task):
    """Predicts a return, at the end of the stay, from its last `hours` and its length.

    Args:
        count_deaths: Count a death after the stay as positive too, as Lin et al. (2019) do.
        discharge_location: Add this predictor of Hu and Du, which is known only later.
    """

    outcome = "classes"

    hours: Positive = 48
    count_deaths: bool = False
    discharge_location: bool = False

    @property
    def notices(self) -> list[str]:
        later = (
            "task.discharge_location is on: in an ICU database, that is known only at hospital "
            "discharge, after the prediction time, and can give the label away."
        )
        return [later] if self.discharge_location else []

    @property
    def column(self) -> str:
        return "readmitted_or_died" if self.count_deaths else "readmitted"

    @property
    def window(self) -> Window:
        return Window(self.hours, "last")

    def outcome_in_words(self, cohort: Cohort) -> dict[str, str]:
        return {"outcome": "readmission or death" if self.count_deaths else "readmission"}

    def eligible(self, cohort: Cohort) -> Cohort:
        cohort = reaching(cohort, self.window)
        if "died_in_icu" in cohort.outcomes:
            return cohort.keep("left the ICU alive", ~cohort.outcomes["died_in_icu"])
        return cohort

    def labels(self, cohort: Cohort) -> pd.Series:
        return known_outcomes(cohort, self.column).astype(int)

    def samples(self, cohort: Cohort) -> Samples:
        if (hours := _hours_in_icu(cohort)) is None:
            return Samples.one_each(cohort, 0)  # a table of what was known at discharge
        start, end = self.window.bounds(hours)
        return Samples.one_each(cohort, end, start)

    def observed(self, cohort: Cohort) -> Cohort:
        known = super().observed(cohort)
        if (hours := _hours_in_icu(cohort)) is None:
            return known
        added = {"hours_in_icu": hours}
        if self.discharge_location and "discharge_destination" in cohort.outcomes:
            added["discharge_location"] = cohort.outcomes["discharge_destination"]
        return replace(known, descriptors=known.descriptors.assign(**added))


def _hours_in_icu(cohort: Cohort) -> pd.Series | None:
    """A request to a saved model gives the length of the stay as a descriptor."""
    return cohort.episodes.get("observed_hours", cohort.descriptors.get("hours_in_icu"))
