"""A cohort as a paper's first table and flow chart would show it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lacuna.core.cohort import Cohort
from lacuna.core.limits import CELLS
from lacuna.inspection.giveaways import about_giveaways, giveaways
from lacuna.targets import target_of

SIMULATED = "Simulated data: these figures are no evidence for a method."
KNOWN_OUTCOME = "with a known outcome"
_LEVELS_SHOWN = 6


@dataclass(eq=False)
class Description:
    """The tables of `lacuna describe`.

    Attributes:
        attrition: `removed` and `left` by rule.
        by_outcome: Median (quartiles) or count (share) of each predictor, a column an outcome.
        gaps: By predictor, the share of episodes without a value by the prediction time, the
            median number of `values` in the others, how many the source `dropped`, and the
            `lowest` and `highest` value.
    """

    attrition: pd.DataFrame
    by_outcome: pd.DataFrame
    gaps: pd.DataFrame
    giveaways: dict[str, float]
    notices: list[str]
    simulated: bool

    def cautions(self) -> list[str]:
        """What a reader must know about the data, as sentences."""
        marks = [SIMULATED] if self.simulated else []
        return [*marks, *about_giveaways(self.giveaways), *self.notices]


def attrition_table(attrition: dict[str, int]) -> pd.DataFrame:
    """How many episodes each rule `removed`, and how many it `left`."""
    left = pd.Series(attrition, dtype=int).rename_axis("rule")
    return pd.DataFrame({"removed": -left.diff().fillna(0).astype(int), "left": left})


def describe(cohort: Cohort, observed: Cohort, labels: pd.Series | None) -> Description:
    """Describe the eligible `cohort`, of which `observed` is what a model may see."""
    CELLS.check(
        len(cohort) * len(observed.variables),
        f"{len(cohort):,} episodes with {len(observed.variables):,} variables",
        "describe a sample of the patients",
    )
    series = observed.events.groupby(["episode_id", "variable"])["value"]
    means, counts = (
        table.unstack().reindex(index=cohort.ids, columns=list(observed.variables))
        for table in (series.mean(), series.size())
    )
    notes = observed.notes.groupby(["episode_id", "type"]).size().unstack()
    counts = counts.join(notes.rename(columns=lambda kind: f"{kind} notes"))
    numbers = observed.descriptors.select_dtypes("number")
    readings = observed.events.groupby("variable")["value"]
    gaps = pd.concat(
        [
            pd.DataFrame(
                {
                    "missing": observed.descriptors.isna().mean(),
                    "lowest": numbers.min(),
                    "highest": numbers.max(),
                },
                observed.descriptors.columns,
            ),
            pd.DataFrame(
                {
                    "missing": counts.isna().mean(),
                    "values": counts.median(),
                    "dropped": pd.Series(cohort.implausible, dtype=float),
                    "lowest": readings.min(),
                    "highest": readings.max(),
                },
                counts.columns.union(pd.Index(cohort.implausible), sort=False),
            ),
        ]
    )
    ticks = means.columns[means.nunique() == 1]
    recorded = means[ticks].notna().astype(float).add_suffix(", recorded")
    averages = means.drop(columns=ticks).add_suffix(", mean")
    predictors = pd.concat([observed.descriptors, averages, recorded], axis="columns")
    groups = {"all": cohort.ids} | (
        {} if labels is None else target_of(None, labels).groups(labels)
    )
    attrition = cohort.attrition | ({} if labels is None else {KNOWN_OUTCOME: len(labels)})
    return Description(
        attrition_table(attrition),
        pd.DataFrame({name: _summary(cohort, predictors, ids) for name, ids in groups.items()}),
        gaps,
        {} if labels is None else giveaways(observed, labels),
        cohort.notices,
        cohort.simulated,
    )


def _summary(cohort: Cohort, predictors: pd.DataFrame, ids: pd.Index) -> dict[str, str]:
    rows = {"episodes": f"{len(ids):,}", "patients": f"{cohort.patients.loc[ids].nunique():,}"}
    for name, everyone in predictors.items():
        known = everyone.loc[ids].dropna()
        if not pd.api.types.is_numeric_dtype(everyone):
            levels = everyone.value_counts().index
            for level in levels[:_LEVELS_SHOWN]:
                rows[f"{name}: {level}"] = _count(known == level)
            if others := len(levels[_LEVELS_SHOWN:]):
                rows[f"{name}: {others:,} more"] = _count(~known.isin(levels[:_LEVELS_SHOWN]))
        elif set(everyone.dropna().unique()) == {0, 1}:
            rows[f"{name}: 1"] = _count(known == 1)
        elif everyone.notna().any():
            quartiles = map(_rounded, known.astype(float).quantile([0.5, 0.25, 0.75]))
            rows[str(name)] = "{} ({} to {})".format(*quartiles) if len(known) else ""
    return rows


def _count(matches: pd.Series) -> str:
    return f"{matches.sum():,} ({matches.mean():.0%})" if len(matches) else ""


def _rounded(value: float) -> str:
    return np.format_float_positional(value, 3, fractional=False, trim="-")
