"""A cohort's numbers and categories as one plain table."""

import pandas as pd
from sklearn.base import clone

from lacuna.core.cohort import Cohort
from lacuna.features.featuriser import Featuriser


def feature_table(featuriser: Featuriser, observed: Cohort) -> pd.DataFrame:
    """The descriptors, then each variable's statistics as `variable_statistic`. No notes."""
    observed = featuriser.in_use(observed)
    if observed.events.empty:
        return observed.descriptors
    series = Cohort(observed.episodes, observed.descriptors[[]], observed.outcomes, observed.events)
    tables = [
        pd.DataFrame(block.values, observed.ids, block.columns, float).rename(
            columns=lambda column, name=name: f"{name}_{column.removeprefix('all_')}"
        )
        for name, block in clone(featuriser).fit_transform(series).by_name.items()
    ]
    return pd.concat([observed.descriptors, *tables], axis="columns")
