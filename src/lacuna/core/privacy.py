"""What a result may name. It can go to a shared server, so nothing in it may identify a patient."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

LEAST_PATIENTS = 10  # A figure or a name is reported only if this many patients are behind it.
RARE = "rare variables"


def rarely_held(names: pd.Series, patients: pd.Series) -> set[str]:
    """Return the names that fewer than `LEAST_PATIENTS` patients have.

    A variable's name comes from the cells of a user's file, so a rare one may be private.

    Args:
        names: The variable of each record.
        patients: The patient of each record, with the same index.
    """
    holders = patients.groupby(names, observed=False).nunique()
    return set(map(str, holders.index[holders < LEAST_PATIENTS]))


def without_names(notices: list[str], rare: Collection[str]) -> list[str]:
    """Return the notices with `RARE` in the place of each of these variables' names."""
    if not rare:
        return notices
    name = "|".join(map(re.escape, sorted(rare, key=len, reverse=True)))
    listed = re.compile(rf"(?<!\w)(?:{name})(?:, (?:{name}))*(?!\w)")
    return [listed.sub(RARE, notice) for notice in notices]


def are_common(values: np.ndarray, patients: np.ndarray) -> list[bool]:
    """Return, for each column, whether enough patients are behind a coefficient of it.

    Those are the patients with a value that is not the column's median, such as a rare level.

    Args:
        values: `[rows, columns]` numbers, with NaN for a gap.
        patients: The patient of each row.
    """
    table = pd.DataFrame(values, dtype=float)
    stand_out = table.notna() & (table != table.quantile(0.5, interpolation="lower"))
    return (stand_out.groupby(patients).any().sum() >= LEAST_PATIENTS).tolist()
