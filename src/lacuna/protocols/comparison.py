"""Paired tests between runs that scored the same episodes."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from lacuna.core.errors import LacunaError
from lacuna.core.prose import listed
from lacuna.evaluation.metrics import LOWER_IS_BETTER, metric_name
from lacuna.protocols.result import Result

MAX_RUNS, LEVEL = 30, 0.05
ALL_LABELS, ALL_SIZES = "all", "all sizes"
_DRAWS = 2000
_COLUMNS = ["first", "second", "labels", "difference", "low", "high", "p"]


@dataclass(eq=False)
class Comparison:
    """Runs that scored the same episodes, and the tests of their differences.

    `tests` has a row for each pair of runs and number of `labels`.
    Its `difference` is the `first` run's `metric` minus the `second`'s, with 95% limits `low` and
    `high`. `adjusted_p` is `p` after Benjamini and Hochberg's correction over all the rows, and
    `better` names the run that wins at 0.05, if one does.
    """

    runs: dict[str, Result]
    metric: str
    tests: pd.DataFrame

    def verdict(self) -> str:
        """Which run leads with all labels, and which of the others it clearly beats."""
        is_lower = self.metric in LOWER_IS_BETTER
        scores = {name: run.metrics[self.metric] for name, run in self.runs.items()}
        leader = (min if is_lower else max)(scores, key=scores.__getitem__)
        won = self.tests[(self.tests["labels"] == ALL_LABELS) & (self.tests["better"] == leader)]
        beaten = [
            name for name in scores if name != leader and name in {*won["first"], *won["second"]}
        ]
        level = [name for name in scores if name not in (leader, *beaten)]
        best = f"the {'lowest' if is_lower else 'highest'} {metric_name(self.metric)}"
        lead = f"{leader} has {best}, {scores[leader]:.3f}"
        if (self.tests["labels"] != ALL_LABELS).any():
            lead = f"With all labels, {lead}"
        if not level:
            return f"{lead}, and is clearly better than {listed(beaten)}."
        if not beaten:
            return f"No model is clearly the best. {lead}, but that lead may be chance."
        return (
            f"{lead}. It is clearly better than {listed(beaten)}, "
            f"but not than {listed(level, 'or')}."
        )

    def sentence(self, test: Any) -> str:
        """A row of `tests.itertuples()` in words, starting with the run that scored better."""
        ahead, behind, limits = test.first, test.second, np.array([test.low, test.high])
        if (test.difference < 0) != (self.metric in LOWER_IS_BETTER):
            ahead, behind = behind, ahead
        low, high = -limits[::-1] if test.difference < 0 else limits
        direction = "lower" if self.metric in LOWER_IS_BETTER else "higher"
        where = {ALL_LABELS: "", ALL_SIZES: "Over the whole learning curve, "}
        return (
            where.get(test.labels, f"With {test.labels} labels, ")
            + f"{ahead}'s {metric_name(self.metric)} is {abs(test.difference):.3f} {direction} "
            f"than {behind}'s ({low:z.3f} to {high:z.3f}): "
            + (f"{test.better} is better" if test.better else "no clear difference")
            + f" (adjusted p = {test.adjusted_p:.2g})."
        )


def compare(runs: dict[str, Result]) -> Comparison:
    """Test each pair: by a bootstrap of patients, and on learning curves by a paired t-test."""
    _check(runs)
    sample = next(iter(runs.values()))
    metric, bootstrap = sample.main_metric, sample.bootstrap(_DRAWS)
    scores = {n: run.target.resampled(*run.arrays(), bootstrap) for n, run in runs.items()}
    rows = []
    for first, second in combinations(runs, 2):
        gain = scores[first] - scores[second]
        rows.append([first, second, ALL_LABELS, float(gain.value), *gain.limits, float(gain.p)])
        gains = (runs[first].by_subsample() - runs[second].by_subsample()).dropna()
        by_size = {str(size): own for size, own in gains.groupby(level="size")}
        for size, own in (by_size | ({ALL_SIZES: gains} if len(by_size) > 1 else {})).items():
            if len(own) > 1:
                rows.append([first, second, size, own.mean(), *_t_test(own.to_numpy())])
    tests = pd.DataFrame(rows, columns=_COLUMNS)
    tests["adjusted_p"] = stats.false_discovery_control(tests["p"])
    first_wins = (tests["difference"] < 0) == (metric in LOWER_IS_BETTER)
    winner = tests["first"].where(first_wins, tests["second"])
    return Comparison(
        runs, metric, tests.assign(better=winner.where(tests["adjusted_p"] < LEVEL, ""))
    )


def _t_test(gains: np.ndarray) -> tuple[float, float, float]:
    if np.ptp(gains) < 1e-12:  # the draws were one and the same, which is no evidence
        return gains[0], gains[0], 1.0
    test = stats.ttest_1samp(gains, 0)
    return *test.confidence_interval(), test.pvalue


def _check(runs: dict[str, Result]) -> None:
    if not 2 <= len(runs) <= MAX_RUNS:
        raise LacunaError(f"a comparison takes 2 to {MAX_RUNS} scored runs, not {len(runs)}")
    pooled = [name for name, run in runs.items() if run.has_pooled_metrics]
    if pooled and any(run.folds is not None for run in runs.values()):
        raise LacunaError(
            f"'{pooled[0]}' is from an earlier Lacuna, which pooled the folds' predictions, so it "
            "cannot be compared with a run that was scored within folds; run it again"
        )
    (name, first), *others = runs.items()
    for other, run in others:
        if run.format_version != first.format_version:  # so their fingerprints differ in kind
            if not _scored_alike(first, run):
                raise LacunaError(f"'{name}' and '{other}' have different labels or splits")
        # Other predictors make other data, so the split must show that the patients are the same.
        elif run.data_fingerprint != first.data_fingerprint and run.predictors == first.predictors:
            raise LacunaError(f"'{name}' and '{other}' ran on different data")
        elif run.split_fingerprint != first.split_fingerprint:
            raise LacunaError(f"'{name}' and '{other}' have different labels or splits")


def _scored_alike(first: Result, second: Result) -> bool:
    """Whether two runs had as many training labels, and the same held-out episodes and labels."""
    rows = [run.predictions[["episode_id", "label"]] for run in (first, second)]
    return first.n == second.n and rows[0].equals(rows[1])
