"""Splits by time, by hospital or by the user's column, which a patient may straddle."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lacuna.core.cohort import Cohort
from lacuna.core.conventions import NO, YES
from lacuna.core.errors import LacunaError

TIME = "time"


def with_split_key(cohort: Cohort, by: str) -> tuple[Cohort, pd.Series]:
    """The episodes that have a value to split by, without it as a predictor; and that value."""
    if by == TIME:
        if (key := cohort.episodes.get(TIME)) is None:
            raise LacunaError("this data set has no time; for a table, set dataset.time=COLUMN")
    else:
        columns = pd.concat([cohort.groups, cohort.descriptors], axis="columns")
        names = {name.lower(): name for name in columns} | {name: name for name in columns}
        if (name := names.get(by, names.get(by.lower()))) is None:
            known = ", ".join([TIME] * (TIME in cohort.episodes) + list(columns)[:20])
            raise LacunaError(
                f"protocol.by is {by!r}, but this data set has only: {known}. "
                "To split by a date, set dataset.time to its column and protocol.by=time"
            )
        key = columns[name].map(as_level, na_action="ignore")
        cohort = replace(cohort, descriptors=cohort.descriptors.drop(columns=name, errors="ignore"))
    return cohort.keep(f"with a known {by}", key.notna()), key.dropna()


def as_level(value: str | float) -> str:
    """A value as it is matched: 2 and 2.0 are one level, as are Test and test, or yes and 1."""
    level = str(value).lower().removesuffix(".0")
    return "1" if level in YES else "0" if level in NO else level


def latest(times: pd.Series, labelled: np.ndarray, share: float) -> np.ndarray:
    """The rows from the moment that leaves nearest to `share` of the labelled ones."""
    later = times[labelled].value_counts(normalize=True).sort_index(ascending=False).cumsum()[:-1]
    if later.empty:
        raise LacunaError("all episodes have the same time, so it cannot split them")
    return (times >= (later - share).abs().idxmin()).to_numpy()
