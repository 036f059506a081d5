"""Held-out results by subgroup and by what is missing. Small groups are left out."""

import numpy as np
import pandas as pd

from lacuna.core.privacy import LEAST_PATIENTS
from lacuna.evaluation.breakdown import when_observed_and_missing
from lacuna.evaluation.intervals import standard_error
from lacuna.protocols.result import Result

Runs = dict[str, Result]
LEAST_EVENTS = 10  # with fewer, a bootstrap interval is far too narrow
_SUBGROUP_DRAWS, _GAP_BINS = 200, 6


def errors(result: Result) -> pd.Series:
    """Return how far each held-out prediction was off, in its target's measure of error."""
    return pd.Series(result.target.row_errors(*result.arrays()))


def by_subgroup(runs: Runs) -> list[dict]:
    """Return a row for each subgroup: its size and mean outcome, and each run's figures in it.

    A run's figures are its main metric with 95% limits, and its mean prediction.
    """
    first, rows = next(iter(runs.values())), []
    patients, arrays = first.patients.to_numpy(), [r.arrays() for r in runs.values()]
    labels, has_mean = arrays[0][0], bool(first.target.mean_format)
    everyone = first.bootstrap(_SUBGROUP_DRAWS)
    for name, levels in first.subgroups.items():
        for level, own in levels.groupby(levels, observed=True).indices.items():
            if len(set(patients[own])) < LEAST_PATIENTS:
                continue
            bootstrap, scores = everyone.take(own), []
            for _, predicted in arrays:
                score = {"predicted": predicted[own].mean() if has_mean else None, "value": None}
                if first.target.can_score(labels[own], bootstrap.folds, LEAST_EVENTS):
                    found = first.target.resampled(labels[own], predicted[own], bootstrap)
                    score |= {"value": found.value, "limits": found.limits}
                scores.append(score)
            observed = labels[own].mean() if has_mean else None
            rows.append(
                {"name": name, "level": level, "n": len(own), "observed": observed, "runs": scores}
            )
    return rows


def by_number_of_gaps(runs: Runs) -> dict[str, pd.DataFrame]:
    """Return each run's `mean` error and its standard error, `sem`, by the number of gaps."""
    first = next(iter(runs.values()))
    counts = first.gaps.sum(axis="columns")
    cuts = np.unique(counts.quantile(np.arange(1, _GAP_BINS) / _GAP_BINS, "lower"))
    bins = np.searchsorted(cuts, counts)
    enough = first.patients.groupby(bins).nunique() >= LEAST_PATIENTS
    ranges = counts.groupby(bins).agg(["min", "max"])[enough]
    names = [f"{low}" if low == high else f"{low} to {high}" for low, high in ranges.to_numpy()]
    patients, members = first.patients.to_numpy(), [bins == number for number in ranges.index]

    def summary(values: np.ndarray) -> pd.DataFrame:
        rows = [(values[own].mean(), standard_error(values[own], patients[own])) for own in members]
        return pd.DataFrame(rows, names, ["mean", "sem"])

    return {name: summary(errors(run).to_numpy()) for name, run in runs.items()}


def most_missing(run: Result) -> pd.Series:
    """Return the share of the episodes that lack each variable, the largest first."""
    common = when_observed_and_missing(run.gaps, run.gaps, run.patients).dropna().index
    return run.gaps[common].mean().sort_values(ascending=False, kind="stable")


def contributions(run: Result) -> pd.DataFrame:
    """Return each variable's mean effect where `observed`, where `missing`, and over `all`."""
    table = pd.DataFrame(run.contributions, ["observed", "missing"], dtype=float).T
    lacking = run.gaps.mean().reindex(table.index, fill_value=0)
    # A side without a mean has under ten patients, and so adds next to nothing.
    known = table.fillna(0)
    table["all"] = known["observed"] * (1 - lacking) + known["missing"] * lacking
    return table * run.target.change_factor


def by_missing_variable(runs: Runs) -> dict[str, pd.DataFrame]:
    """Return each run's mean error where a variable is `observed` and where it is `missing`.

    The variables with the most episodes on both sides come first, as their errors are the surest.
    """
    first = next(iter(runs.values()))
    gaps = first.gaps[(first.gaps.mean() - 0.5).abs().sort_values(kind="stable").index]
    return {
        name: when_observed_and_missing(
            gaps.mul(0).add(errors(run), axis="index"), gaps, first.patients
        ).dropna()
        for name, run in runs.items()
    }
