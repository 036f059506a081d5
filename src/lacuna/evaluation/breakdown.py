"""What held-out results are broken down by: subgroups, and which variables are missing."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lacuna.core.cohort import Cohort
from lacuna.core.errors import LacunaError
from lacuna.core.privacy import LEAST_PATIENTS

_USUAL_SUBGROUPS = ("sex", "gender", "age", "ethnicity", "race", "insurance", "icu_type")
_MOST_SUBGROUPS, _MOST_LEVELS, _MOST_VARIABLES = 6, 8, 200


def gaps(observed: Cohort) -> pd.DataFrame:
    """For each episode and predictor, whether nothing is known of it at the prediction time."""
    values = observed.events.groupby("variable", observed=True)["value"]
    varies = values.min() < values.max()  # a tick that is absent is no gap
    holders = observed.events.groupby("variable", observed=True)["episode_id"].unique()
    reach = values.size()[varies].nlargest(_MOST_VARIABLES)
    writers = observed.notes.groupby("type", observed=True)["episode_id"].unique()
    records = {str(name): holders[name] for name in reach.index}
    records |= {f"{kind} notes": ids for kind, ids in writers.items()}
    absent = pd.DataFrame({n: ~observed.ids.isin(ids) for n, ids in records.items()}, observed.ids)
    unknown = observed.descriptors.isna().drop(columns=list(absent), errors="ignore")
    return pd.concat([unknown, absent], axis="columns")


def subgroups(descriptors: pd.DataFrame, names: Sequence[str] | None) -> pd.DataFrame:
    """Each episode's level of each descriptor, as text. A number is cut at its tertiles.

    By default these are the usual demographics, and then other descriptors with few levels.
    """
    if names is None:
        usual = [name for name in descriptors if name.lower() in _USUAL_SUBGROUPS]
        few = descriptors.columns[descriptors.nunique().between(2, _MOST_LEVELS)]
        names = list(dict.fromkeys([*usual, *few]))[:_MOST_SUBGROUPS]
    if unknown := [name for name in names if name not in descriptors]:
        known = ", ".join(descriptors.columns[:30])
        raise LacunaError(f"protocol.subgroups: {unknown[0]!r} is not one of {known}")
    return pd.DataFrame({name: _levels(descriptors[name]) for name in names}, descriptors.index)


def _levels(values: pd.Series) -> pd.Series:
    if not pd.api.types.is_numeric_dtype(values):
        common = values.value_counts().index[:_MOST_LEVELS]
        levels = values.astype("str").where(values.isin(common) | values.isna(), "(others)")
    elif values.nunique() <= _MOST_LEVELS:
        levels = values.astype(float).map("{:.15g}".format, na_action="ignore").astype("str")
    else:
        low, first, second, high = values.astype(float).quantile([0.1, 1 / 3, 2 / 3, 0.9])
        cuts = np.unique(np.round([first, second], 1 - int(np.floor(np.log10(high - low or 1)))))
        least, most = (f"{cut:.15g}" for cut in cuts[[0, -1]])
        bands = [*[f"under {least}", f"{least} to under {most}"][: len(cuts)], f"{most} and over"]
        levels = pd.cut(values.astype(float), [-np.inf, *cuts, np.inf], right=False, labels=bands)
    levels = levels.astype("category")
    return levels.cat.add_categories({"(unknown)"} - set(levels.cat.categories)).fillna("(unknown)")


def when_observed_and_missing(
    values: pd.DataFrame, missing: pd.DataFrame, patients: pd.Series
) -> pd.DataFrame:
    """Each column's mean in the rows where that variable is `observed`, and where `missing`."""
    missing = missing.reindex(index=values.index, columns=values.columns, fill_value=False)
    means = {}
    for name, side in {"observed": values.mask(missing), "missing": values.where(missing)}.items():
        count = side.notna().groupby(patients.loc[values.index].to_numpy()).any().sum()
        means[name] = side.mean().where(count >= LEAST_PATIENTS)
    return pd.DataFrame(means)
