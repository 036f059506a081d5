"""A model beside the severity scores that its source provides."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lacuna.core.privacy import LEAST_PATIENTS
from lacuna.evaluation.intervals import Bootstrap
from lacuna.evaluation.metrics import auroc


def beside_scores(
    scores: pd.DataFrame, labels: np.ndarray, risks: np.ndarray, bootstrap: Bootstrap
) -> dict[str, dict[str, Any]]:
    """Each score's AUROC, and the model's paired gain, on the episodes that have the score."""
    found = {}
    for name, column in scores.items():
        known = column.notna().to_numpy()
        if known.sum() < LEAST_PATIENTS:
            continue
        own = bootstrap.take(known)
        theirs, ours = (
            own.resample(partial(auroc, labels[known], values[known], folds=own.folds))
            for values in (column.to_numpy(float), risks)
        )
        if np.isnan(theirs.value):  # no fold has both outcomes among these episodes
            continue
        # The score was not fitted on any fold, so its own interval needs no widening.
        figures = {"auroc": replace(theirs, widening=1), "gain": ours - theirs}
        found[str(name)] = {"n": int(known.sum())} | {
            key: [float(each.value), *each.limits.tolist()] for key, each in figures.items()
        }
    return found
