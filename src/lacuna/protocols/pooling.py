"""From each fold's predictions to one result."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lacuna.core.cohort import SCORE, Cohort
from lacuna.core.splits import Outcome
from lacuna.evaluation.breakdown import gaps, when_observed_and_missing
from lacuna.evaluation.comparators import beside_scores
from lacuna.evaluation.intervals import Bootstrap
from lacuna.evaluation.metrics import score
from lacuna.evaluation.ranking import Folds
from lacuna.evaluation.roc import operating_point, roc_curve
from lacuna.pipeline.pipeline import Pipeline, Predictions, prediction_table
from lacuna.pipeline.state import fingerprint
from lacuna.protocols.fold import Division, Fold, as_arrays
from lacuna.protocols.result import FOLD, GAP, SUBGROUP, Result, beginning


@dataclass
class Design:
    """Who is studied, and how they are divided. `key` is what a protocol's `by` names."""

    cohort: Cohort
    labels: pd.Series
    outcome: Outcome
    key: pd.Series | None
    divisions: list[Division]
    attrition: dict[str, int]
    external_attrition: dict[str, int]
    giveaways: dict[str, float]

    @property
    def held_out(self) -> pd.Series:
        """The labels of all the held-out episodes."""
        return self.labels.loc[np.concatenate([d.test for d in self.divisions])].sort_index()

    @property
    def folds(self) -> Folds:
        """The fold of each of `held_out`, counted from 1, or None where there is one split."""
        if len(self.divisions) == 1:
            return None
        parts = [pd.Series(number, each.test) for number, each in enumerate(self.divisions, 1)]
        return pd.concat(parts).sort_index().to_numpy()


def pool(
    design: Design,
    pipeline: Pipeline,
    folds: list[Fold],
    subgroups: pd.DataFrame,
    bootstrap: Bootstrap,
) -> Result:
    cohort, divisions, outcome = design.cohort, design.divisions, design.outcome
    truth, observed = design.held_out, pipeline.task.observed(cohort)
    predicted = pd.concat(fold.predictions for fold in folds).sort_index()
    constants = pd.concat(fold.constants for fold in folds).sort_index()
    arrays, missing = as_arrays(truth, predicted), gaps(observed).loc[truth.index]
    metrics = score(outcome, *arrays, design.folds)
    points = _operating_points(folds, truth, bootstrap)
    scores = beginning(cohort.outcomes, SCORE).loc[truth.index]
    changes = pd.concat(fold.contributions for fold in folds)
    moves = when_observed_and_missing(changes, missing, cohort.patients)
    parts = [
        cohort.patients.loc[truth.index],
        subgroups.add_prefix(SUBGROUP),
        missing.add_prefix(GAP),
    ]
    return Result(
        predictions=_prediction_table(design, predicted),
        episodes=pd.concat(parts, axis="columns").rename_axis("episode_id").reset_index(),
        outcome=outcome,
        predicts=pipeline.task.column,
        n={"train": _mean_size([d.labelled for d in divisions]), "test": len(truth)},
        unlabelled=_mean_size([d.train.difference(d.labelled) for d in divisions]),
        straddling=round(np.mean([division.straddling for division in divisions])),
        metrics=metrics,
        intervals=bootstrap.intervals(outcome, *arrays),
        validation=_mean([fold.validation for fold in folds]),
        constant_baseline=score(outcome, *as_arrays(truth, constants), design.folds),
        roc=roc_curve(*arrays, bootstrap) if points else {},
        operating_points=points,
        comparators=beside_scores(scores, *arrays, bootstrap) if points else {},
        within_folds=metrics if len(folds) > 1 else {},
        subsamples=folds[0].subsamples,
        contributions={str(name): row.dropna().to_dict() for name, row in moves.iterrows()},
        selected=dict(Counter(name for fold in folds for name in fold.selected)),
        unlinked=_mean([fold.unlinked for fold in folds]),
        chosen=_by_fold([fold.chosen for fold in folds]),
        curves=_by_fold([fold.curves for fold in folds]),
        attrition=design.attrition,
        external_attrition=design.external_attrition,
        implausible=cohort.implausible,
        giveaways=design.giveaways,
        notices=[*cohort.notices, *pipeline.notices()],
        simulated=cohort.simulated,
        transductive=pipeline.representation.transductive,
        split_fingerprint=fingerprint([design.labels.to_frame("label"), divisions]),
    )


def _operating_points(
    folds: list[Fold], labels: pd.Series, bootstrap: Bootstrap
) -> dict[str, dict[str, Any]]:
    """Each fold's held-out rows are flagged by the threshold of its own training rows."""
    points = {}
    for aim in folds[0].thresholds:
        flagged = pd.concat(fold.predictions >= fold.thresholds[aim] for fold in folds)
        found = operating_point(labels.to_numpy(), flagged.loc[labels.index].to_numpy(), bootstrap)
        points[aim] = {"thresholds": [fold.thresholds[aim] for fold in folds], **found}
    return points


def _prediction_table(design: Design, predicted: Predictions) -> pd.DataFrame:
    table = prediction_table(predicted)
    table.insert(0, "label", design.held_out)
    if design.key is not None:
        table["split_by"] = design.key
    if design.folds is not None:
        table[FOLD] = design.folds
    return table.rename_axis("episode_id").reset_index()


def _mean_size(parts: list[pd.Index]) -> int:
    return round(np.mean([len(part) for part in parts]))


def _mean(folds: list[dict[str, float]]) -> dict[str, float]:
    return {str(name): float(value) for name, value in pd.DataFrame(folds).mean().dropna().items()}


def _by_fold(folds: list[dict[str, Any]]) -> dict[str, Any]:
    if len(folds) == 1:
        return folds[0]
    return {f"fold{i}/{name}": x for i, fold in enumerate(folds, 1) for name, x in fold.items()}
