"""Fitting and predicting on one division of the episodes."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from lacuna.core.blocks import Blocks
from lacuna.core.splits import fold_numbers
from lacuna.pipeline.pipeline import Pipeline
from lacuna.targets import Predictions, Target


@dataclass
class Division:
    """The ids on each side of one split.

    All of `train` serves the preprocessing, and its `labelled` part the model too. Likewise all of
    `held_out` is preprocessed, so that tasks can share that work, and its labelled part, `test`,
    is scored.
    """

    train: pd.Index
    labelled: pd.Index
    held_out: pd.Index
    test: pd.Index
    straddling: int  # episodes left out, so that no patient is on both sides


@dataclass
class Fold:
    """What fitting on one division gave; `Result` describes the fields of the same names."""

    predictions: Predictions
    validation: dict[str, float]
    baseline: Predictions
    held_out: dict[str, float]
    thresholds: dict[str, float]  # for a yes-or-no outcome, from the training rows
    unlinked: dict[str, float]
    chosen: dict[str, Any]
    curves: dict[str, list[float]]
    selected: list[str]
    contributions: pd.DataFrame | None = None
    subsamples: list[dict[str, Any]] = field(default_factory=list)


def fit_fold(
    pipeline: Pipeline,
    target: Target,
    blocks: Blocks,
    labels: pd.Series,
    patients: pd.Series,
    known: pd.Index,
    test: Blocks,
) -> Fold:
    """Fit the model on the `known` rows of `blocks`, and predict `test`."""
    given = labels.loc[known]
    out_of_fold = pipeline.fit_model(blocks, given, patients)
    predicted = target.aligned(pipeline.predict_rows(test))
    scored = target.arrays(labels.loc[test.ids], predicted)
    return Fold(
        predictions=predicted,
        validation=tuning_scores(pipeline, given, out_of_fold, patients),
        baseline=target.baseline(given, test.ids),
        held_out=target.evaluate(*scored) | target.calibration_metrics(*scored),
        thresholds=target.thresholds(*target.arrays(given, out_of_fold)),
        unlinked=pipeline.unlinked(),
        chosen=pipeline.chosen(),
        curves=pipeline.curves(),
        selected=pipeline.selected(blocks),
    )


def tuning_scores(
    pipeline: Pipeline, labels: pd.Series, out_of_fold: Predictions, patients: pd.Series
) -> dict[str, float]:
    """The scores of what `fit_model` returned, or none if the main one is undefined."""
    target, folds = pipeline.target_, fold_numbers(pipeline.tuning_splits(labels, patients))
    scores = target.evaluate(*target.arrays(labels, out_of_fold), folds)
    return {} if np.isnan(scores[target.main_metric]) else scores
