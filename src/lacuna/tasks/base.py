"""What a task must offer, and the shape that most tasks share."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import pandas as pd

from lacuna.core.cohort import Cohort
from lacuna.core.errors import LacunaError
from lacuna.core.parameters import Positive
from lacuna.core.splits import Outcome
from lacuna.core.window import Window


class Task(Protocol):
    @property
    def outcome(self) -> Outcome | None:
        """None where only the labels can tell."""

    @property
    def column(self) -> str:
        """The column of `Cohort.outcomes` that it predicts."""

    @property
    def window(self) -> Window: ...

    def eligible(self, cohort: Cohort) -> Cohort:
        """The episodes that a study of this task includes. Never applied to new patients."""

    def labels(self, cohort: Cohort) -> pd.Series:
        """Of the episodes that have one: integers 0 and 1, text for more classes, or floats."""

    def observed(self, cohort: Cohort) -> Cohort:
        """What is known of each episode when its prediction is made."""


def outcome_of(task: Task, labels: pd.Series) -> Outcome:
    return task.outcome or ("number" if labels.dtype.kind == "f" else "classes")


def known_outcomes(cohort: Cohort, column: str) -> pd.Series:
    if column not in cohort.outcomes or cohort.outcomes[column].isna().all():
        hint = "; use task=label" if "label" in cohort.outcomes else ""
        raise LacunaError(f"this data set has no {column} outcome{hint}")
    return cohort.outcomes[column].dropna()


def reaching(cohort: Cohort, window: Window, place: str = "in the ICU") -> Cohort:
    """The episodes that last until the prediction time, where the source knows their length."""
    if (hours := cohort.episodes.get("observed_hours")) is None:
        return cohort
    if window.side == "first" and not (hours >= window.hours).any():
        raise LacunaError(
            f"task.hour is {window.hours:g}, but no episode is observed past hour {hours.max():g}"
        )
    return cohort.keep(*window.rule(hours, place))


@dataclass
class AtFixedHour:
    """Predicts an outcome, `hour` hours after ICU admission, for those who are still there."""

    column: ClassVar[str]
    outcome: ClassVar[Outcome]
    label_type: ClassVar[type]

    hour: Positive = 48

    @property
    def window(self) -> Window:
        return Window(self.hour)

    def eligible(self, cohort: Cohort) -> Cohort:
        return reaching(cohort, self.window)

    def labels(self, cohort: Cohort) -> pd.Series:
        return known_outcomes(cohort, self.column).astype(self.label_type)

    def observed(self, cohort: Cohort) -> Cohort:
        return cohort.window(0, self.hour)
