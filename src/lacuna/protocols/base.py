"""Fit on each split's training episodes, and score all held-out predictions together."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lacuna.core.cohort import Cohort
from lacuna.core.errors import LacunaError
from lacuna.core.parameters import Count, Name, Seed
from lacuna.core.progress import Stopwatch, track
from lacuna.evaluation.description import KNOWN_OUTCOME
from lacuna.evaluation.giveaways import giveaways
from lacuna.evaluation.intervals import Bootstrap
from lacuna.evaluation.metrics import score
from lacuna.evaluation.roc import operating_point, roc_curve
from lacuna.pipeline.cache import Cache
from lacuna.pipeline.pipeline import Pipeline, Predictions
from lacuna.protocols.external import joined
from lacuna.protocols.fold import Division, Fold, as_arrays, fit_fold
from lacuna.protocols.result import Result
from lacuna.protocols.sides import TIME, with_split_key
from lacuna.tasks.base import Task, outcome_of


@dataclass(kw_only=True)
class SplitProtocol(ABC):
    """`seed` decides the split and the bootstrap, and nothing about the model.

    Splits never look at a label's value, so no held-out label can move a prediction.

    Args:
        by: Split by `time`, or by a column such as `hospital`, instead of by patient alone.
    """

    by: Name | None = None
    seed: Seed = 0
    bootstrap_draws: Count = 1000

    @abstractmethod
    def held_out(self, cohort: Cohort, key: pd.Series, labelled: np.ndarray) -> list[np.ndarray]:
        """For each split, which episodes are on its held-out side. `key` is what to split by."""

    def run(
        self,
        pipeline: Pipeline,
        cohort: Cohort,
        cache: Cache,
        clock: Stopwatch,
        external: Cohort | None = None,
    ) -> Result:
        task = pipeline.task
        if edges := pipeline.representation.given_edges:
            edges.check_ids(cohort.ids)
        cohort = task.eligible(cohort)
        key, external_attrition = cohort.patients, {}
        if self.by is not None:
            cohort, key = with_split_key(cohort, str(self.by))
        if external is not None and "held_out" in cohort.episodes:
            cohort = cohort.keep("in the source's training part", ~cohort.episodes["held_out"])
        attrition = _attrition(task, cohort)
        if external is not None:
            external = task.eligible(external)
            external_attrition, cohort = _attrition(task, external), joined(cohort, external)
        labels = task.labels(cohort)
        outcome = outcome_of(task, labels)
        divisions = self._divisions(cohort, key, labels)
        scored = labels.loc[np.concatenate([division.test for division in divisions])]
        if outcome == "classes" and scored.nunique() < 2:
            raise LacunaError(
                f"the {len(scored)} held-out episodes all have one outcome, so AUROC is undefined; "
                "protocol=cv scores every episode"
            )
        folds = [
            fit_fold(pipeline, cohort, labels, division, cache, clock)
            for division in (track(divisions, "Folds") if len(divisions) > 1 else divisions)
        ]
        with clock.stage("evaluation"):
            predicted = pd.concat(fold.predictions for fold in folds).sort_index()
            constants = pd.concat(fold.constants for fold in folds).sort_index()
            truth, patients = labels.loc[predicted.index], cohort.patients.loc[predicted.index]
            arrays = as_arrays(truth, predicted)
            bootstrap = Bootstrap(patients.to_numpy(), self.bootstrap_draws, self.seed)
            intervals = bootstrap.intervals(outcome, *arrays)
            points = _operating_points(folds, truth, bootstrap)
            roc = roc_curve(*arrays, bootstrap) if points else {}
            suspects = giveaways(task.observed(cohort), labels.loc[divisions[0].labelled])
        return Result(
            predictions=_prediction_table(truth, predicted, None if self.by is None else key),
            n={"train": _mean_size([d.labelled for d in divisions]), "test": len(truth)},
            unlabelled=_mean_size([d.train.difference(d.labelled) for d in divisions]),
            straddling=round(np.mean([division.straddling for division in divisions])),
            metrics=score(outcome, *arrays),
            intervals=intervals,
            validation=_mean([fold.validation for fold in folds]),
            constant_baseline=score(outcome, *as_arrays(truth, constants)),
            roc=roc,
            operating_points=points,
            within_folds=_mean([fold.held_out for fold in folds]) if len(folds) > 1 else {},
            unlinked=_mean([fold.unlinked for fold in folds]),
            chosen=_by_fold([fold.chosen for fold in folds]),
            curves=_by_fold([fold.curves for fold in folds]),
            attrition=attrition,
            external_attrition=external_attrition,
            implausible=cohort.implausible,
            giveaways=suspects,
            notices=[*cohort.notices, *pipeline.notices()],
            simulated=cohort.simulated,
            transductive=pipeline.representation.transductive,
        )

    def _divisions(self, cohort: Cohort, key: pd.Series, labels: pd.Series) -> list[Division]:
        labelled, patients, divisions = cohort.ids.isin(labels.index), cohort.patients, []
        for held_out in self.held_out(cohort, key, labelled):
            train, test = ~held_out, held_out & labelled
            both = (patients.isin(patients[train]) & patients.isin(patients[test])).to_numpy()
            if self.by is None and both.any():
                count = (both & test).sum()
                raise LacunaError(
                    f"{count} held-out episodes belong to patients in the training set"
                )
            # To drop training episodes for a later return would select them by their future.
            straddling = both & (test if self.by == TIME else train)
            train, test = train & ~straddling, test & ~straddling
            if not ((train & labelled).any() and test.any()):
                sizes = f"{(train & labelled).sum()} training and {test.sum()} held-out episodes"
                raise LacunaError(f"the split leaves {sizes}")
            ids, count = cohort.ids, int(straddling.sum())
            divisions.append(Division(ids[train], ids[train & labelled], ids[test], count))
        return divisions


def _attrition(task: Task, cohort: Cohort) -> dict[str, int]:
    return cohort.attrition | {KNOWN_OUTCOME: len(task.labels(cohort))}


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


def _prediction_table(
    labels: pd.Series, predicted: Predictions, key: pd.Series | None
) -> pd.DataFrame:
    if isinstance(predicted, pd.DataFrame):
        table = predicted.add_prefix("probability_")
        table.insert(0, "prediction", predicted.idxmax(axis="columns"))
    else:
        table = predicted.to_frame("prediction")
    table.insert(0, "label", labels)
    if key is not None:
        table["split_by"] = key
    return table.rename_axis("episode_id").reset_index()


def _mean_size(parts: list[pd.Index]) -> int:
    return round(np.mean([len(part) for part in parts]))


def _mean(folds: list[dict[str, float]]) -> dict[str, float]:
    return {str(name): float(value) for name, value in pd.DataFrame(folds).mean().dropna().items()}


def _by_fold(folds: list[dict[str, Any]]) -> dict[str, Any]:
    if len(folds) == 1:
        return folds[0]
    return {f"fold{i}/{name}": x for i, fold in enumerate(folds, 1) for name, x in fold.items()}
