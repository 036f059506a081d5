"""Models that the first release trained on eICU go on reading it as they did then."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from lacuna.core.errors import LacunaError
from lacuna.sources.descriptors import EICU_NAMES

_EICU = "Eicu"


def under_early_names(
    descriptors: pd.DataFrame, needed: Collection[str], readers: Mapping[str, Any]
) -> pd.DataFrame:
    """An ICU database's descriptors, with eICU's under the names that the model has for them."""
    if next(iter(readers), None) != _EICU:  # the first is the source that it learned from
        return descriptors
    early = {name: old for old, name in EICU_NAMES.items() if old in needed}
    if namesakes := [old for old in early.values() if old in descriptors]:
        raise LacunaError(
            f"the model learned {', '.join(namesakes)} from eICU, where that means something "
            "else; train it again with only the shared ones in dataset.descriptors"
        )
    return descriptors.rename(columns=early)
