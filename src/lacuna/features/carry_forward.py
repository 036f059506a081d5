"""Last observation carried forward."""

import numpy as np
import pandas as pd

from lacuna.core.limits import ROWS

_STEPS = 48


def carried_forward(events: pd.DataFrame) -> pd.DataFrame:
    """Each variable's latest value at 49 even times, from an episode's first record to its last.

    A variable has no value before it is first measured. Values at one time count as their mean.
    """
    keys = ["episode_id", "variable", "hour"]
    events = events.sort_values("value").groupby(keys, as_index=False)["value"].mean()
    spans = events.groupby("episode_id")["hour"].agg(["min", "max"])
    series = events[["episode_id", "variable"]].drop_duplicates().join(spans, on="episode_id")
    ROWS.check(len(series) * (_STEPS + 1), "the values carried forward", "use imputer=mean")
    grid = series.loc[series.index.repeat(_STEPS + 1)]
    shares = np.tile(np.linspace(0, 1, _STEPS + 1), len(series))
    last, first = grid.pop("max"), grid.pop("min")
    grid["hour"] = (last - (1 - shares) * (last - first)).clip(lower=first)
    latest = pd.merge_asof(
        grid.sort_values("hour", kind="stable"),
        events.sort_values("hour", kind="stable"),
        on="hour",
        by=["episode_id", "variable"],
    )
    return latest.dropna(subset="value")
