"""The canonical variables, with the unit and plausible range of each."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pandas as pd

from lacuna.core.cohort import Cohort


def packaged_table(name: str) -> pd.DataFrame:
    """One of this package's CSV files, indexed by its first column."""
    with (files("lacuna.sources") / name).open("rb") as file:
        return pd.read_csv(file, index_col=0, keep_default_na=False)


def as_ranges(table: pd.DataFrame) -> dict[str, tuple[float, float]]:
    return {str(row.Index): (float(row.low), float(row.high)) for row in table.itertuples()}


def drop_implausible(
    events: pd.DataFrame, ranges: Mapping[str, tuple[float, float]]
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The events within their variable's range, and how many of each variable were not."""
    names, codes = events["variable"].cat.categories, events["variable"].cat.codes.to_numpy()
    low, high = np.reshape([ranges.get(name, (-np.inf, np.inf)) for name in names], (-1, 2)).T
    values = events["value"].to_numpy()
    plausible = (values >= low[codes]) & (values <= high[codes])
    dropped = zip(names, np.bincount(codes[~plausible]).tolist(), strict=False)
    return events[plausible], {name: count for name, count in dropped if count}


def in_terms_of(cohort: Cohort, theirs: Collection[str]) -> Cohort:
    """Arterial and cuff pressures become one, where `theirs` does not tell them apart."""
    if not (unknown := [name for name in cohort.variables if name not in theirs]):
        return cohort
    general = packaged_table("variables.csv")["kind_of"]
    names = {name: name for name in cohort.variables}
    names |= {name: general[name] for name in unknown if general.get(name) in theirs}
    variable = (
        cohort.events["variable"].map(names).astype(pd.CategoricalDtype(sorted({*names.values()})))
    )
    return replace(cohort, events=cohort.events.assign(variable=variable))


def unused_variables(names: Collection[str]) -> list[str]:
    """A notice, since a misspelt name would pass for a gap."""
    shown = ", ".join(sorted(names)[:10]) + " and others" * (len(names) > 10)
    return [f"Variables that the model does not use: {shown}."] * (len(names) > 0)
