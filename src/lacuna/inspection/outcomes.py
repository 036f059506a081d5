"""The columns of Table 1, in the outcome's own words."""

import pandas as pd

from lacuna.core.cohort import Cohort
from lacuna.sources.base import Source
from lacuna.tasks.base import Task
from lacuna.tasks.label import Label


def outcome_groups(
    source: Source, task: Task, cohort: Cohort, labels: pd.Series
) -> dict[str, pd.Index]:
    """Return the samples of each outcome, by a heading such as "status: dead"."""
    name, cells = (task.column or "outcome").replace("_", " "), None
    if type(task) is Label:  # a subclass may make other labels of the column
        name = str(getattr(source, "label", None) or name)
        given = cohort.outcomes["label"].loc[labels.index]
        cells = given.map("{:.15g}".format) if given.dtype.kind == "f" else given.astype("str")
        # A source gives yes and no as 1 and 0, so only the user's table has those words.
        if set(cells) == {"0", "1"} and name in (table := _table(source, labels.index)):
            cells = table[name].astype("str").groupby(given).transform("first")
    return task.target(labels).groups(labels, name, cells)


def _table(source: Source, ids: pd.Index) -> pd.DataFrame:
    return pd.DataFrame() if (cells := source.cells(ids)) is None else cells
