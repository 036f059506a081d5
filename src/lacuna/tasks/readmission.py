"""Readmission, after Hu and Du (2020)."""

from dataclasses import dataclass, replace
from typing import ClassVar

import pandas as pd

from lacuna.core.cohort import Cohort
from lacuna.core.parameters import Positive
from lacuna.core.splits import Outcome
from lacuna.core.window import Window
from lacuna.tasks.base import known_outcomes, reaching


@dataclass
class Readmission:
    """Predicts a return, at the end of the stay, from its last `hours` and its length.

    Args:
        count_deaths: Count a death after the stay as positive too, as Lin et al. (2019) do.
        discharge_location: Add this predictor of Hu and Du, which is known only later.
    """

    outcome: ClassVar[Outcome] = "classes"

    hours: Positive = 48
    count_deaths: bool = False
    discharge_location: bool = False

    @property
    def notices(self) -> list[str]:
        later = (
            "task.discharge_location is on: in an ICU database, that is known only at hospital "
            "discharge, after the prediction time, and can give the label away."
        )
        return [later] * self.discharge_location

    @property
    def column(self) -> str:
        return "readmitted_or_died" if self.count_deaths else "readmitted"

    @property
    def window(self) -> Window:
        return Window(self.hours, "last")

    def eligible(self, cohort: Cohort) -> Cohort:
        cohort = reaching(cohort, self.window)
        if "died_in_icu" in cohort.outcomes:
            return cohort.keep("left the ICU alive", ~cohort.outcomes["died_in_icu"])
        return cohort

    def labels(self, cohort: Cohort) -> pd.Series:
        return known_outcomes(cohort, self.column).astype(int)

    def observed(self, cohort: Cohort) -> Cohort:
        # A request to a saved model gives both of the added predictors as descriptors.
        given = cohort.descriptors
        if (hours := cohort.episodes.get("observed_hours", given.get("hours_in_icu"))) is None:
            return cohort.window(0, 0)  # a table of what was known at discharge
        known = cohort.window(*self.window.bounds(hours))
        added = {"hours_in_icu": hours}
        if self.discharge_location and "discharge_destination" in cohort.outcomes:
            added["discharge_location"] = cohort.outcomes["discharge_destination"]
        return replace(known, descriptors=known.descriptors.assign(**added))
