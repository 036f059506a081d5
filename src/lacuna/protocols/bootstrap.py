"""Internal validation by the bootstrap: optimism-corrected figures, and unstable predictions."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd

from lacuna.core.cohort import Cohort
from lacuna.core.errors import LacunaError
from lacuna.core.parameters import whole_number
from lacuna.core.progress import Stopwatch, track
from lacuna.core.samples import Samples
from lacuna.evaluation.calibration import RATIO, SLOPE, spread_of
from lacuna.evaluation.optimism import by_groups, point_632_plus
from lacuna.pipeline.cache import Cache
from lacuna.pipeline.pipeline import Pipeline
from lacuna.protocols.cross_validation import CrossValidation
from lacuna.protocols.pooling import Design
from lacuna.protocols.publication import parameters
from lacuna.protocols.result import Result
from lacuna.targets import Predictions, Target

POINT_632_PLUS, OUT_OF_BAG = ".632+", "out-of-bag"
_SHUFFLES = 50


@dataclass(kw_only=True)
class BootstrapValidation(CrossValidation):
    """Cross-validation, and then a refit of the whole pipeline on each resample of the patients.

    The folds give the result's held-out figures and predictions, just as under `CrossValidation`.
    The resamples give its `optimism` and `instability`, which are not held-out figures.
    """

    resamples: Annotated[int, whole_number(2, 10_000)] = 200

    def check_settings(self) -> None:
        if self.by is not None:
            raise LacunaError("the bootstrap resamples patients; to split by a column, use cv")

    def check_pipeline(self, pipeline: Pipeline) -> None:
        if pipeline.preprocessing.given_edges or pipeline.preprocessing.transductive:
            raise LacunaError(
                "protocol=bootstrap cannot resample a given graph or a transductive embedding; "
                "use protocol=cv"
            )

    def _add_to(self, result: Result, pipeline: Pipeline, design: Design, clock: Stopwatch) -> None:
        labels, target = design.held_out, design.target
        pipeline = deepcopy(pipeline)  # since the run saves the one that it was given
        with clock.stage("resamples"):
            whole = _predictions(pipeline, design, design.observed.ids)
            # A model that can memorise has an apparent fit that says nothing of new patients.
            events = target.sampling_strata(labels).value_counts().min()
            is_simple = pipeline.is_regression and parameters(pipeline) < events
            values, columns = target.explained_output(whole)
            figures, resampled = self._refit(pipeline, design, columns)
        if SLOPE in figures and spread_of(values) > 0:
            # A slope depends on how far the risks spread, which each resample tunes anew.
            figures[SLOPE] *= np.array(list(map(spread_of, resampled))) / spread_of(values)
        result.optimism = self._corrected(result, target, whole, labels, figures, is_simple)

        low, high = np.quantile(resampled, [0.025, 0.975], axis=0)
        spread = pd.DataFrame({"apparent": values, "resampled_low": low, "resampled_high": high})
        result.predictions = result.predictions.join(spread)
        result.instability = {
            "mean_difference": float(np.abs(resampled - values).mean()),
            "groups": by_groups(spread, result.patients.to_numpy()),
        }
        if failed := self.resamples - len(figures):
            result.notices.append(
                f"The bootstrap left out {failed} of {self.resamples} resamples, on which the "
                "model could not be fitted or scored, so its figures may be too good."
            )

    def _refit(
        self, pipeline: Pipeline, design: Design, columns: np.ndarray
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """A row for each resample: its out-of-bag figures, and its prediction for every sample.

        Among several classes, `columns` says whose probability each sample's prediction is.
        """
        labels, patients, target = design.held_out, design.cohort.patients, design.target
        codes, distinct = pd.factorize(patients, sort=True)
        figures, predictions, cause = [], [], "the patients left out all had one outcome"
        expected = []
        for number in track(range(self.resamples), "Resamples"):
            rng = np.random.default_rng([self.seed, number])
            picks = rng.integers(len(distinct), size=len(distinct))
            counts = np.bincount(picks, minlength=len(distinct))[codes]
            left_out = labels.index.isin(patients.index[counts == 0])
            if not (left_out.any() and target.can_score(labels[left_out].to_numpy(), None)):
                continue
            try:
                predicted = _predictions(pipeline, design, patients.index.repeat(counts))
            except LacunaError as error:  # a small resample may lack a class
                cause = str(error)
                continue
            figures.append(_figures(target, labels[left_out], predicted[left_out]))
            predictions.append(pd.DataFrame(predicted).to_numpy()[np.arange(len(labels)), columns])
            expected.append(predictions[-1][left_out].sum())
        if len(figures) <= self.resamples / 2:
            raise LacunaError(f"half or more of the resamples failed, as {cause}; use protocol=cv")
        table = pd.DataFrame(figures)
        if RATIO in table:
            # With few events a mean of ratios is far too high, so make it a ratio of the totals.
            table[RATIO] *= np.array(expected) / np.mean(expected)
        return table, np.array(predictions)

    def _corrected(
        self,
        result: Result,
        target: Target,
        whole: Predictions,
        labels: pd.Series,
        figures: pd.DataFrame,
        is_simple: bool,
    ) -> dict[str, Any]:
        """`Result.optimism`, from the out-of-bag `figures` and the predictions of the `whole`."""
        apparent, out_of_bag = _figures(target, labels, whole), figures.mean().to_dict()
        corrected = {name: out_of_bag[name] for name in result.metrics if name in out_of_bag}
        if is_simple:
            rng = np.random.default_rng(self.seed)
            shuffled = (labels.sample(frac=1, random_state=rng) for _ in range(_SHUFFLES))
            no_skill = pd.DataFrame(_figures(target, own, whole) for own in shuffled).mean()
            for name in corrected.keys() & apparent.keys():
                corrected[name] = point_632_plus(apparent[name], out_of_bag[name], no_skill[name])
        intervals = {}
        for name, value in corrected.items():
            limits = np.array(result.intervals[name]) + value - result.metrics[name]
            if name in target.metrics():
                limits = limits.clip(0, target.highest_score)
            intervals[name] = limits.tolist()
        return {
            "estimator": POINT_632_PLUS if is_simple else OUT_OF_BAG,
            "resamples": len(figures),
            "apparent": apparent,
            "out_of_bag": out_of_bag,
            "corrected": {name: float(value) for name, value in corrected.items()},
            "intervals": intervals,
        }


def _predictions(pipeline: Pipeline, design: Design, ids: pd.Index) -> Predictions:
    """Fit the pipeline on these samples, which may repeat, and predict every labelled sample."""
    training, labels = _copies(design.observed, design.labels, ids)
    preprocessing = pipeline.preprocessing
    # No resample comes twice, so the cache would only fill the disk.
    blocks = preprocessing.fit_transform(training, None, Cache(), Stopwatch())
    pipeline.fit_model(blocks, labels, training.patients)
    everyone = preprocessing.standardised(design.observed.take(design.held_out.index))
    return design.target.aligned(pipeline.predict_rows(preprocessing.finished(everyone)))


def _copies(observed: Cohort, labels: pd.Series, ids: pd.Index) -> tuple[Cohort, pd.Series]:
    """An episode for each of `ids`. Copies keep their patient, and so share a tuning fold."""
    originals = pd.Series(ids, pd.RangeIndex(len(ids), name="episode_id"))
    cohort = Samples(originals.to_frame("episode_id"), by_hour=True).as_cohort(observed)
    labelled = originals[originals.isin(labels.index)]
    return cohort, labels.loc[labelled].set_axis(labelled.index)


def _figures(target: Target, labels: pd.Series, predicted: Predictions) -> dict[str, float]:
    """Each figure that is defined, with labels and predictions paired by position."""
    arrays = target.arrays(labels, predicted)
    return target.evaluate(*arrays) | target.calibration_metrics(*arrays)
