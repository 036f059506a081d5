"""The canonical variables, with the unit and plausible range of each."""

from importlib.resources import files

import numpy as np
import pandas as pd


def packaged_table(name: str) -> pd.DataFrame:
    """One of this package's CSV files, indexed by its first column."""
    with (files("lacuna.sources") / name).open("rb") as file:
        return pd.read_csv(file, index_col=0, keep_default_na=False)


def drop_implausible(
    events: pd.DataFrame, ranges: pd.DataFrame
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The events within their variable's range, and how many of each variable were not."""
    names, codes = events["variable"].cat.categories, events["variable"].cat.codes.to_numpy()
    low, high = (ranges[bound].loc[names].to_numpy(float)[codes] for bound in ("low", "high"))
    values = events["value"].to_numpy()
    plausible = (values >= low) & (values <= high)
    dropped = zip(names, np.bincount(codes[~plausible]).tolist(), strict=False)
    return events[plausible], {name: count for name, count in dropped if count}
