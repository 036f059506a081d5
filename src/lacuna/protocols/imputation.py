"""Hide known cells of held-out rows, and see how well an imputer brings them back."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lacuna.core.cohort import Cohort
from lacuna.core.errors import LacunaError
from lacuna.core.limits import SMALLEST, Repeats
from lacuna.core.masks import MASKS, MaskName
from lacuna.core.parameters import Fraction, Name, Seed, TwoOrMore
from lacuna.core.progress import Stopwatch, track
from lacuna.core.splits import Split, folds_by_patient
from lacuna.features.table import feature_table
from lacuna.imputers.tables import TableImputer
from lacuna.pipeline.cache import Cache
from lacuna.pipeline.pipeline import Pipeline
from lacuna.protocols.imputation_result import ImputationResult
from lacuna.protocols.result import by_row
from lacuna.sources.base import Source

_MEASURES = ["mae", "coverage", "width", "mean_mae", "mean_coverage", "mean_width"]
_EXAMPLE_GAPS, _EXAMPLE_DRAWS = 6, 4000


@dataclass(kw_only=True)
class ImputationStudy:
    """Tests an imputer on the source's own split, or else on folds by patient. It sees no label.

    Numeric columns with more than two values are hidden and scored; the others only inform.

    Args:
        shares, repeats: By default 20% and 10 repeats, and for the paper's mask its own.
        columns: The only columns to use; by default all.
        categories: Whether the categorical ones inform the imputer.
    """

    mask: MaskName = "random"
    shares: list[Fraction] | None = None
    repeats: Repeats | None = None
    columns: list[Name] | None = None
    categories: bool = True
    folds: TwoOrMore = 5
    seed: Seed = 0

    def run(
        self,
        pipeline: Pipeline,
        cohort: Cohort,
        cache: Cache,
        clock: Stopwatch,
        keep_model: bool = False,
        source: Source | None = None,
    ) -> ImputationResult:
        """Hide cells and score their fills. No outcome is predicted, so no model is kept."""
        cohort = pipeline.task.eligible(cohort)
        with clock.stage("features"):
            observed = pipeline.task.observed(cohort)
            common = ~observed.events["variable"].isin(observed.rare_variables())
            observed = replace(observed, events=observed.events[common])
            table = self._chosen(feature_table(pipeline.preprocessing.featuriser, observed))
        splits, rng = self._splits(cohort), np.random.default_rng(self.seed)
        trials, sums, cells = self._trials(), [], []
        for train, test in track(splits, "Folds"):
            with clock.stage("imputer"):
                imputer = TableImputer(pipeline.preprocessing.imputer).fit(table.iloc[train])
            with clock.stage("evaluation"):
                fold = _Fold(imputer, table.iloc[train], table.iloc[test])
                for share, repeat in track(trials, "Hiding cells"):
                    hidden = fold.hide(MASKS[self.mask](fold.truth.to_numpy(), share, rng))
                    if len(hidden):
                        totals = fold.errors(hidden).groupby("column", sort=False).sum(min_count=1)
                        sums.append(totals.assign(share=share, repeat=repeat).reset_index())
                    if (share, repeat) == trials[0]:
                        cells.append(hidden)
        if not any(map(len, cells)):
            raise LacunaError("the mask hid no cell; the table has too few rows or columns")
        totals = pd.concat(sums)
        totals = totals.sort_values(
            "share", key=lambda shares: shares != trials[0][0], kind="stable"
        )
        repeats = _means(totals, ["share", "repeat"]).reset_index()
        first = repeats[repeats["share"] == repeats["share"].iloc[0]]
        by_share = _means(totals, ["share"])
        overall = by_share.iloc[0].drop("cells").dropna()
        metrics = overall.filter(_MEASURES[:3]).to_dict()
        return ImputationResult(
            predictions=pd.concat(cells, ignore_index=True),
            n={
                "train": round(np.mean([len(s[0]) for s in splits])),
                "test": sum(len(s[1]) for s in splits),
            },
            metrics=metrics,
            intervals={
                name: tuple(first[name].quantile([0.025, 0.975]))
                for name in metrics
                if len(first) > 1
            },
            constant_baseline={name: overall[f"mean_{name}"] for name in _MEASURES[:3]},
            by_share=by_row(by_share),
            by_column=by_row(_means(totals[totals["share"] == by_share.index[0]], ["column"])),
            repeats=repeats,
            example=fold.example(cells[-1]),
            latent=fold.latent(),
            attrition=cohort.attrition,
            implausible=cohort.implausible,
            notices=cohort.notices,
            simulated=cohort.simulated,
        )

    def _trials(self) -> list[tuple[float, int]]:
        shares, repeats = ([0.2, 0.3], 50) if self.mask == "paper" else ([0.2], 10)
        return [(s, r) for s in self.shares or shares for r in range(self.repeats or repeats)]

    def _chosen(self, table: pd.DataFrame) -> pd.DataFrame:
        names = list(table if self.columns is None else dict.fromkeys(map(str, self.columns)))
        if unknown := [name for name in names if name not in table]:
            raise LacunaError(f"protocol.columns: {unknown[0]!r} is not one of {', '.join(table)}")
        return table[names] if self.categories else table[names].select_dtypes("number")

    def _splits(self, cohort: Cohort) -> list[Split]:
        if "held_out" not in cohort.episodes:
            return folds_by_patient(cohort.patients.to_numpy(), self.folds, self.seed)
        held_out = cohort.episodes["held_out"].to_numpy(bool)
        if held_out.all() or not held_out.any():
            raise LacunaError("the source's own split leaves one side empty")
        return [(np.flatnonzero(~held_out), np.flatnonzero(held_out))]


class _Fold:
    def __init__(self, imputer: TableImputer, train: pd.DataFrame, test: pd.DataFrame) -> None:
        numbers = train[imputer.numbers_].astype(float)
        known = numbers.loc[:, (numbers.nunique() > 2) & (numbers.std() > SMALLEST)]
        if known.columns.empty:
            raise LacunaError("there is no numeric column with more than two values to hide")
        self.imputer, self.test, self.truth = imputer, test, test[known.columns].astype(float)
        self.mean, self.sd = known.mean(), known.std(ddof=0)
        self.usual = known.quantile([0.025, 0.975]).set_axis(["low", "high"]).T

    def hide(self, mask: np.ndarray) -> pd.DataFrame:
        """A row for each hidden cell, in the column's own unit."""
        filled = self.imputer.fill(self.test.assign(**self.truth.mask(mask)))
        tables = dict(
            zip(["label", "prediction", "low", "high"], [self.truth, *filled], strict=True)
        )
        rows, columns = np.nonzero(mask)
        places = {"episode_id": self.test.index[rows], "column": self.truth.columns[columns]}
        names = self.truth.columns
        return pd.DataFrame(places | {k: t[names].to_numpy(float)[mask] for k, t in tables.items()})

    def errors(self, cells: pd.DataFrame) -> pd.DataFrame:
        """In training SDs, for the imputer and for the column's mean and central 95%."""
        truth, column = cells["label"], cells["column"]
        sd, found = column.map(self.sd), {"column": column, "cells": 1}
        by_mean = {"prediction": self.mean, **self.usual}
        for prefix, guess in {
            "": cells,
            "mean_": {k: column.map(v) for k, v in by_mean.items()},
        }.items():
            found[f"{prefix}mae"] = (guess["prediction"] - truth).abs() / sd
            covered = truth.between(guess["low"], guess["high"]).astype(float)
            found[f"{prefix}coverage"] = covered.where(guess["low"].notna())
            found[f"{prefix}width"] = (guess["high"] - guess["low"]) / sd
        return pd.DataFrame(found)

    def example(self, cells: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame] | None:
        """The first row with as near to six hidden cells as any: it is not chosen for its fit."""
        if cells.empty or not self.imputer.has_posterior:
            return None
        episode = (cells["episode_id"].value_counts(sort=False) - _EXAMPLE_GAPS).abs().idxmin()
        own = cells[cells["episode_id"] == episode].drop(columns="episode_id").set_index("column")
        row = self.test.loc[[episode]].assign(**dict.fromkeys(own.index, np.nan))
        draws = self._posterior(row).sample(_EXAMPLE_DRAWS)[:, 0, : len(self.imputer.numbers_)]
        draws = pd.DataFrame(draws, columns=self.imputer.numbers_)
        cells_in_sds, draws_in_sds = (
            ((t - self.mean) / self.sd)[own.index] for t in (own.T, draws)
        )
        return cells_in_sds.T, draws_in_sds

    def latent(self) -> pd.DataFrame | None:
        if not self.imputer.has_posterior:
            return None
        return pd.DataFrame(self._posterior(self.test).latent, self.test.isna().sum(axis=1))

    def _posterior(self, table: pd.DataFrame) -> Any:
        return self.imputer.imputer_.posterior(self.imputer.encode(table))


def _means(totals: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    sums = totals.groupby(by, sort=False)[["cells", *_MEASURES]].sum(min_count=1)
    return sums[_MEASURES].div(sums["cells"], axis=0).assign(cells=sums["cells"])
