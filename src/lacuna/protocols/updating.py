"""`lacuna update`: a saved model, adapted to labelled patients from elsewhere."""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lacuna.core.blocks import Blocks
from lacuna.core.cohort import Cohort
from lacuna.core.errors import LacunaError
from lacuna.core.parameters import TwoOrMore
from lacuna.core.progress import Stopwatch, track
from lacuna.core.splits import fold_numbers, folds_by_patient
from lacuna.evaluation.intervals import standard_error
from lacuna.features.named import NamedColumns
from lacuna.inspection.giveaways import find_giveaways, refuse_giveaways
from lacuna.pipeline.equation import equation
from lacuna.pipeline.revision import REFIT, Choice, Site, choose
from lacuna.protocols.cross_validation import CrossValidation
from lacuna.protocols.fold import Division
from lacuna.protocols.result import Result
from lacuna.protocols.validation import SiteDesign, Validation
from lacuna.scoring.model import Model
from lacuna.sources.base import Source

_TUNING_FOLDS = 5


@dataclass(kw_only=True)
class Updating(Validation):
    """Revises a saved model on another cohort, by the simplest step that its labels support.

    The figures come from `folds` of the new patients, and each fold chooses its step anew on the
    others. The saved model is then revised on all of them.
    """

    folds: TwoOrMore = 5

    def _divisions(self, cohort: Cohort, labels: pd.Series, model: Model) -> list[Division]:
        ids, labelled = cohort.ids, cohort.ids.isin(labels.index)
        dealer = CrossValidation(folds=self.folds, seed=self.seed)
        return [
            Division(ids[~out & labelled], ids[~out & labelled], ids[out], ids[out & labelled], 0)
            for out in dealer.held_out(cohort, cohort.patients, labelled, model.pipeline.target_)
        ]

    def _result(
        self, model: Model, design: SiteDesign, blocks: Blocks, source: Source, clock: Stopwatch
    ) -> Result:
        target, labels = design.target, design.labels
        if not target.can_score(design.held_out.to_numpy(), design.folds):
            raise LacunaError(
                "no fold holds two outcomes, so AUROC is undefined; lower protocol.folds"
            )
        if design.giveaways and source.how_to_drop:
            found = find_giveaways(design.observed, labels)
            refuse_giveaways(found, getattr(source, "keep", []), "empty {} in the file")
        folds = []
        with clock.stage("head"):
            site = site_of(model, blocks, labels)
            for division in track(design.divisions, "Folds"):
                known = site.take(labels.index.get_indexer(division.labelled))
                revised, choice, tuning = self._revised(model, known, design.cohort.patients)
                predicted = revised.pipeline.predict_rows(blocks.take(division.test))
                fold = self._fold(revised, design, blocks, known.labels, predicted)
                out_of_fold = target.predictions(choice.out_of_fold, division.labelled)
                arrays = target.arrays(known.labels, out_of_fold)
                fold.thresholds, fold.chosen = (
                    target.thresholds(*arrays),
                    {"step": choice.revision.step},
                )
                scores = target.evaluate(*arrays, tuning)
                fold.validation = {} if np.isnan(scores[target.main_metric]) else scores
                folds.append(fold)
            revised, choice, _ = self._revised(model, site, design.cohort.patients)
        result = self._pooled(model, design, folds, clock)
        frozen = target.predictions(target.output(site.scores), labels.index)
        arrays = target.arrays(design.held_out, frozen.loc[design.held_out.index])
        figures = target.evaluate(*arrays, design.folds)
        result.parent["metrics_here"] = figures | target.calibration_metrics(*arrays, design.folds)
        harm = target.row_errors(*result.arrays()) - target.row_errors(*arrays)
        patients = design.cohort.patients.loc[design.held_out.index].to_numpy()
        if harm.mean() > standard_error(harm, patients):
            result.notices.append(
                "On held-out patients, the updated model's error was higher than the frozen "
                "model's. Keep the frozen model, or update it with more labels."
            )
        result.update = _in_figures(choice)
        result.chosen["step"] = choice.revision.step
        labelled = design.observed.take(labels.index)
        revised.remember(design.cohort, labelled, blocks.take(labels.index))
        # This site's way of reading wins, but the first reader stays the source of the training.
        own = replace(revised.intake, readers={})
        own.learn_from(source)
        revised.intake.readers |= own.readers
        result.model = revised
        result.equation = equation(revised.pipeline, blocks, labelled, revised.intake.conventions)
        return result

    def _revised(
        self, model: Model, site: Site, patients: pd.Series
    ) -> tuple[Model, Choice, np.ndarray]:
        """The model after learning from this site's labels, its choice, and its tuning folds."""
        labels, owners = site.labels.to_numpy(), patients.loc[site.labels.index].to_numpy()
        splits = folds_by_patient(owners, _TUNING_FOLDS, self.seed, site.target.strata(labels))
        choice = choose(site, owners, splits)
        pipeline = copy(model.pipeline)
        pipeline.revisions = [*pipeline.revisions, choice.revision]
        pipeline.target_ = site.target.calibrated(labels, choice.out_of_fold)
        intake = replace(model.intake, readers=dict(model.intake.readers))
        revised = replace(model, pipeline=pipeline, intake=intake, origin=copy(model.origin))
        return revised, choice, fold_numbers(splits)


def site_of(model: Model, blocks: Blocks, labels: pd.Series) -> Site:
    """The labelled rows of these preprocessed `blocks`, with the scores that `model` gives them."""
    pipeline = model.pipeline
    X = pipeline.matrix(blocks.take(labels.index))
    scores = pipeline.target_.scores(pipeline.output(X))
    is_scaled = pipeline.preprocessing.step(NamedColumns) is None
    return Site(pipeline.target_, scores, X, labels, is_scaled)


def _in_figures(choice: Choice) -> dict[str, object]:
    """The step, each step's error in tuning, and a recalibration's line if it has just one."""
    revision = choice.revision
    figures: dict[str, object] = {"step": revision.step, "errors": choice.errors}
    if revision.step != REFIT and revision.intercept.size == 1:
        figures |= {"intercept": revision.intercept.item(), "slope": revision.slope.item()}
    return figures
