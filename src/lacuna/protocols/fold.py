"""Fitting and predicting on one division of the episodes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lacuna.core.cohort import Cohort
from lacuna.core.progress import Stopwatch
from lacuna.evaluation.metrics import score
from lacuna.evaluation.roc import thresholds
from lacuna.pipeline.cache import Cache
from lacuna.pipeline.pipeline import Pipeline, Predictions
from lacuna.tasks.base import outcome_of


@dataclass
class Division:
    """All of `train` serves the label-free stages, and its `labelled` part the head too."""

    train: pd.Index
    labelled: pd.Index
    test: pd.Index
    straddling: int  # episodes left out, so that no patient is on both sides


@dataclass
class Fold:
    predictions: Predictions
    validation: dict[str, float]
    constants: Predictions
    held_out: dict[str, float]
    thresholds: dict[str, float]  # for a yes-or-no outcome, from the training rows
    unlinked: dict[str, float]
    chosen: dict[str, Any]
    curves: dict[str, list[float]]


def fit_fold(
    pipeline: Pipeline,
    cohort: Cohort,
    labels: pd.Series,
    division: Division,
    cache: Cache,
    clock: Stopwatch,
) -> Fold:
    outcome = outcome_of(pipeline.task, labels)
    known, truth = labels.loc[division.labelled], labels.loc[division.test]
    pipeline.aim_at(outcome)
    blocks = pipeline.represent(
        cohort.take(division.train), cohort.take(division.test), cache, clock
    )
    with clock.stage("head"):
        out_of_fold = pipeline.fit_head(blocks, known, cohort.patients)
        predicted = pipeline.predict_rows(blocks.take(division.test))
    if isinstance(predicted, pd.DataFrame):
        # A class that training never saw has no chance.
        predicted = predicted.reindex(columns=sorted(labels.unique()), fill_value=0.0)
        constant = (
            (predicted * 0).add(known.value_counts(normalize=True)).fillna(0)[predicted.columns]
        )
    else:
        constant = predicted * 0 + (known.mean() if outcome == "classes" else known.median())
    is_binary = outcome == "classes" and predicted.ndim == 1
    return Fold(
        predictions=predicted,
        validation=score(outcome, *as_arrays(known, out_of_fold)),
        constants=constant,
        held_out=score(outcome, *as_arrays(truth, predicted)),
        thresholds=thresholds(*as_arrays(known, out_of_fold)) if is_binary else {},
        unlinked=pipeline.representation.unlinked_,
        chosen=pipeline.chosen(),
        curves=pipeline.curves(),
    )


def as_arrays(labels: pd.Series, predictions: Predictions) -> tuple[np.ndarray, np.ndarray]:
    """As the metrics take them: among several classes, a label is its column's position."""
    if isinstance(predictions, pd.DataFrame):
        return predictions.columns.get_indexer(pd.Index(labels)), predictions.to_numpy(float)
    return labels.to_numpy(float), predictions.to_numpy(float)
