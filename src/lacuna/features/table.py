"""A cohort's numbers and categories as one plain table."""

import pandas as pd
from sklearn.base import clone

from lacuna.core.cohort import Cohort
from lacuna.features.featuriser import Featuriser


def feature_table(featuriser: Featuriser, observed: Cohort) -> pd.DataFrame:
    """The descriptors, then each variable's statistics as `variable_statistic`. No notes."""
    descriptors = (
        observed.descriptors if "descriptors" in featuriser.use else observed.descriptors[[]]
    )
    if observed.events.empty or "series" not in featuriser.use:
        return descriptors
    series = Cohort(observed.episodes, observed.descriptors[[]], observed.outcomes, observed.events)
    tables = [
        pd.DataFrame(block.values, observed.ids, block.columns, float).rename(
            columns=lambda column, name=name: f"{name}_{column.removeprefix('all_')}"
        )
        for name, block in clone(featuriser).fit_transform(series).by_name.items()
    ]
    return pd.concat([descriptors, *tables], axis="columns")
