"""What a paper needs beside a model's scores. docs/publishing.md is the guide to it."""

from typing import Any

import numpy as np
import pandas as pd

from lacuna.core.blocks import Blocks
from lacuna.core.errors import LacunaError
from lacuna.core.progress import Stopwatch
from lacuna.models.logistic import Logistic
from lacuna.pipeline.equation import equation
from lacuna.pipeline.odds import OddsRatios
from lacuna.pipeline.pipeline import Pipeline
from lacuna.protocols.pooling import Design
from lacuna.protocols.result import Result

_MOST_NAMED = 10


def sample_size(pipeline: Pipeline, design: Design, tuning: dict[str, float]) -> dict[str, Any]:
    """Return the least sample size for this fitted pipeline, or nothing where no rule applies.

    The actual size is that of the model which the run saves: after folds, it has every patient.
    """
    labels = _labels_of_the_saved_model(design)
    patients = design.cohort.patients.loc[labels.index].to_numpy()
    found = design.target.sample_size(labels.to_numpy(), patients, parameters(pipeline), tuning)
    return found and found | {"is_regression": pipeline.is_regression}


def parameters(pipeline: Pipeline) -> int:
    """Return the number of a regression's coefficients, or of any other model's input columns."""
    if pipeline.is_regression:
        return int(np.any(pipeline.model_.coef_, axis=0).sum())
    return pipeline.preprocessing.width_


def saved_equation(pipeline: Pipeline, design: Design, blocks: Blocks) -> pd.DataFrame | None:
    """Return the equation of the pipeline, fitted as the run saves it, if it is a regression."""
    if not pipeline.is_regression:
        return None
    training = design.observed.take(_labels_of_the_saved_model(design).index)
    return equation(pipeline, blocks, training, design.cohort.conventions)


def add_odds_ratios(
    result: Result, pipeline: Pipeline, design: Design, method: OddsRatios, clock: Stopwatch
) -> None:
    """Give the result of a logistic regression its odds ratios, or a notice of why it has none.

    They come from all labelled rows but those of an external data set.
    """
    if not isinstance(pipeline.model, Logistic) or pipeline.preprocessing.encoder:
        return
    labels = _labels_of_the_saved_model(design) if design.external_attrition else design.labels
    try:
        with clock.stage("odds_ratios"):
            table, fit = method.estimate(pipeline, design.observed.take(labels.index), labels)
    except LacunaError as error:  # which is no reason to lose the model and its scores
        result.notices.append(f"There are no odds ratios: {error}.")
        return
    result.odds_ratios, result.odds_ratio_fit = table, fit
    if len(infinite := table[table["odds_ratio"].isna()].drop_duplicates("term")):
        names = infinite["term"][infinite["in_report"]].tolist()[:_MOST_NAMED]
        if others := len(infinite) - len(names):
            names.append(f"{others:,} that only odds_ratios.csv names")
        result.notices.append(
            "Some terms have no finite odds ratio, because they separate the outcomes or repeat "
            f"other terms: {', '.join(names)}. Drop them, or set odds_ratios.shrunk=true."
        )


def _labels_of_the_saved_model(design: Design) -> pd.Series:
    [first, *others] = design.divisions
    return design.labels if others else design.labels.loc[first.labelled]
