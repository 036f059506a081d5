"""Bootstrap intervals that resample patients, since one patient's episodes are not independent."""

import numpy as np
import pandas as pd

from lacuna.core.splits import Outcome
from lacuna.evaluation.metrics import metrics_for

_CELLS_AT_ONCE = 500_000


def bootstrap_intervals(
    outcome: Outcome,
    labels: np.ndarray,
    predictions: np.ndarray,
    patients: np.ndarray,
    draws: int,
    seed: int,
) -> dict[str, tuple[float, float]]:
    """The 95% percentile interval of each metric, over the draws where it is defined."""
    codes, distinct = pd.factorize(patients, sort=True)
    count, rng = len(distinct), np.random.default_rng(seed)
    metrics = metrics_for(outcome, predictions)
    values: dict[str, list[float]] = {name: [] for name in metrics}
    batch = max(1, _CELLS_AT_ONCE // len(labels))
    for start in range(0, draws, batch):
        picks = rng.integers(count, size=(min(batch, draws - start), count))
        weights = np.array([np.bincount(pick, minlength=count) for pick in picks], float)[:, codes]
        for name, metric in metrics.items():
            values[name].extend(metric(labels, predictions, weights))
    return {
        name: (float(np.nanquantile(found, 0.025)), float(np.nanquantile(found, 0.975)))
        for name, found in values.items()
    }
