"""Fitting and predicting on one division of the episodes."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from lacuna.core.blocks import Blocks
from lacuna.core.cohort import Cohort
from lacuna.core.splits import Outcome, fold_numbers
from lacuna.evaluation.metrics import main_metric, score
from lacuna.evaluation.roc import thresholds
from lacuna.pipeline.pipeline import Pipeline, Predictions
from lacuna.tasks.base import outcome_of


@dataclass
class Division:
    """All of `train` serves the label-free stages, and its `labelled` part the head too.

    Likewise all of `held_out` is represented, so that tasks can share that work, and its labelled
    part, `test`, is scored.
    """

    train: pd.Index
    labelled: pd.Index
    held_out: pd.Index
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
    selected: list[str]
    contributions: pd.DataFrame | None = None
    subsamples: list[dict[str, Any]] = field(default_factory=list)


def fit_fold(
    pipeline: Pipeline,
    cohort: Cohort,
    blocks: Blocks,
    labels: pd.Series,
    known: pd.Index,
    test: Blocks,
) -> Fold:
    """Fit the head on the `known` rows of `blocks`, and predict `test`."""
    outcome, given = outcome_of(pipeline.task, labels), labels.loc[known]
    out_of_fold = pipeline.fit_head(blocks, given, cohort.patients)
    predicted = pipeline.predict_rows(test)
    if isinstance(predicted, pd.DataFrame):
        # A class that training never saw has no chance.
        predicted = predicted.reindex(columns=sorted(labels.unique()), fill_value=0.0)
        constant = (
            (predicted * 0).add(given.value_counts(normalize=True)).fillna(0)[predicted.columns]
        )
    else:
        constant = predicted * 0 + (given.mean() if outcome == "classes" else given.median())
    is_binary = outcome == "classes" and predicted.ndim == 1
    return Fold(
        predictions=predicted,
        validation=validation_scores(pipeline, given, out_of_fold, cohort.patients, outcome),
        constants=constant,
        held_out=score(outcome, *as_arrays(labels.loc[test.ids], predicted)),
        thresholds=thresholds(*as_arrays(given, out_of_fold)) if is_binary else {},
        unlinked=pipeline.representation.unlinked_,
        chosen=pipeline.chosen(),
        curves=pipeline.curves(),
        selected=pipeline.selected(blocks),
    )


def validation_scores(
    pipeline: Pipeline,
    labels: pd.Series,
    out_of_fold: Predictions,
    patients: pd.Series,
    outcome: Outcome,
) -> dict[str, float]:
    """The scores of what `fit_head` returned, or none if no tuning fold has two classes to rank."""
    folds = fold_numbers(pipeline.tuning_splits(labels, patients))
    scores = score(outcome, *as_arrays(labels, out_of_fold), folds)
    return {} if np.isnan(scores[main_metric(scores)]) else scores


def as_arrays(labels: pd.Series, predictions: Predictions) -> tuple[np.ndarray, np.ndarray]:
    """As the metrics take them: among several classes, a label is its column's position."""
    if isinstance(predictions, pd.DataFrame):
        return predictions.columns.get_indexer(pd.Index(labels)), predictions.to_numpy(float)
    return labels.to_numpy(float), predictions.to_numpy(float)
