"""What a result may say: it can go to a shared server, so nothing in it may point to a patient."""

import pandas as pd

LEAST_PATIENTS = 10  # behind any figure or name
RARE = "rare variables"


def rarely_held(names: pd.Series, patients: pd.Series) -> set[str]:
    """The names that too few patients have. A variable is named by cells, which may be private."""
    holders = patients.groupby(names, observed=False).nunique()
    return set(map(str, holders.index[holders < LEAST_PATIENTS]))
