"""Held-out results by subgroup and by what is missing. Small groups are left out."""

import numpy as np
import pandas as pd

from lacuna.core.privacy import LEAST_PATIENTS
from lacuna.evaluation.breakdown import when_observed_and_missing
from lacuna.evaluation.intervals import standard_error
from lacuna.protocols.result import Result

Runs = dict[str, Result]
_SUBGROUP_DRAWS, _GAP_BINS, _LEAST_EVENTS = 200, 6, 5


def errors(result: Result) -> pd.Series:
    """How far each held-out prediction was off."""
    return pd.Series(result.target.row_errors(*result.arrays()))


def by_subgroup(runs: Runs) -> list[dict]:
    """Each level's episodes and mean outcome, and each run's main metric and mean prediction."""
    sample, rows = next(iter(runs.values())), []
    patients, arrays = sample.patients.to_numpy(), [r.arrays() for r in runs.values()]
    labels, has_mean = arrays[0][0], bool(sample.target.mean_format)
    everyone = sample.bootstrap(_SUBGROUP_DRAWS)
    for name, levels in sample.subgroups.items():
        for level, own in levels.groupby(levels, observed=True).indices.items():
            if len(set(patients[own])) < LEAST_PATIENTS:
                continue
            bootstrap, scores = everyone.take(own), []
            for _, predicted in arrays:
                score = {"predicted": predicted[own].mean() if has_mean else None, "value": None}
                if sample.target.can_score(labels[own], bootstrap.folds, _LEAST_EVENTS):
                    found = sample.target.resampled(labels[own], predicted[own], bootstrap)
                    score |= {"value": found.value, "limits": found.limits}
                scores.append(score)
            observed = labels[own].mean() if has_mean else None
            rows.append(
                {"name": name, "level": level, "n": len(own), "observed": observed, "runs": scores}
            )
    return rows


def by_number_of_gaps(runs: Runs) -> dict[str, pd.DataFrame]:
    """Each run's `mean` error and its standard error (`sem`), by the episodes' number of gaps."""
    sample = next(iter(runs.values()))
    counts = sample.gaps.sum(axis="columns")
    cuts = np.unique(counts.quantile(np.arange(1, _GAP_BINS) / _GAP_BINS, "lower"))
    bins = np.searchsorted(cuts, counts)
    enough = sample.patients.groupby(bins).nunique() >= LEAST_PATIENTS
    ranges = counts.groupby(bins).agg(["min", "max"])[enough]
    names = [f"{low}" if low == high else f"{low} to {high}" for low, high in ranges.to_numpy()]
    patients, members = sample.patients.to_numpy(), [bins == number for number in ranges.index]

    def summary(values: np.ndarray) -> pd.DataFrame:
        rows = [(values[own].mean(), standard_error(values[own], patients[own])) for own in members]
        return pd.DataFrame(rows, names, ["mean", "sem"])

    return {name: summary(errors(run).to_numpy()) for name, run in runs.items()}


def by_missing_variable(runs: Runs) -> dict[str, pd.DataFrame]:
    """Each run's mean error where a variable is `observed` and `missing`; most missing first."""
    sample = next(iter(runs.values()))
    gaps = sample.gaps[sample.gaps.mean().sort_values(ascending=False, kind="stable").index]
    return {
        name: when_observed_and_missing(
            gaps.mul(0).add(errors(run), axis="index"), gaps, sample.patients
        ).dropna()
        for name, run in runs.items()
    }
