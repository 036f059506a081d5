"""A fitted pipeline, with all that it needs to score episodes away from its run."""

import warnings
from dataclasses import dataclass, field
from functools import cache, reduce
from operator import add
from typing import Any, Self

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from lacuna.core.blocks import Blocks
from lacuna.core.cohort import Cohort, refuse_repeats
from lacuna.core.progress import activity
from lacuna.pipeline.contributions import column_means, effects
from lacuna.pipeline.parts import GivesPosterior
from lacuna.pipeline.pipeline import PROBABILITY, Pipeline, prediction_table
from lacuna.scoring.gaps import Gaps
from lacuna.scoring.intake import Episodes, Intake, record_columns
from lacuna.scoring.scores import Scores, in_words
from lacuna.sources.frames import to_frame

_CELLS_AT_ONCE, _ROWS_AT_ONCE = 20_000_000, (100, 4000)
_OUTCOME_LIMITS = ["outcome_low", "outcome_high"]
NO_RANGES = "For low and high, a model needs imputer=gplvm and a numeric predictor."
_thread_pools = cache(ThreadpoolController)  # finding them takes milliseconds


@dataclass(eq=False, repr=False)
class Model:
    """An episode's scores never depend on the others that are scored with it.

    Attributes:
        means: Of the head's columns in training.
        cautions: What holds for all of its predictions.
    """

    pipeline: Pipeline
    intake: Intake
    means: np.ndarray
    cautions: list[str] = field(default_factory=list)
    run_id: str = ""

    @classmethod
    def of(cls, pipeline: Pipeline, training: Cohort, blocks: Blocks) -> Self:
        """`blocks` are the rows that the pipeline's head has just learned from."""
        cautions = {
            "The model learned from simulated data.": training.simulated,
            "The model was trained transductively, and embeds new episodes in another way, which "
            "its held-out figures do not measure.": pipeline.representation.transductive,
        }
        own = [*filter(cautions.get, cautions), *getattr(pipeline.task, "notices", [])]
        return cls(pipeline, Intake.of(pipeline, training), column_means(blocks), own)

    @property
    def has_ranges(self) -> bool:
        return isinstance(self.pipeline.representation.imputer_, GivesPosterior)

    @property
    def further_columns(self) -> list[str]:
        """Those of its table that come after `high`."""
        limits = _OUTCOME_LIMITS * (self.pipeline.errors_ is not None)
        return [*limits, *(PROBABILITY + name for name in self.pipeline.classes)]

    def predict(
        self, episodes: Episodes, explain: bool = False, ranges: bool = True
    ) -> pd.DataFrame:
        """The table of `lacuna predict`, indexed by `episode_id`. Its notices become warnings."""
        scores = self.score(episodes, explain, ranges)
        for notice in scores.notices:
            warnings.warn(notice, stacklevel=2)
        return scores.table

    def score(self, episodes: Episodes, explain: bool = False, ranges: bool = True) -> Scores:
        """`episodes` is a source such as `Table(path=...)`, a `Cohort`, or a data frame.

        Without `ranges`, which take most of the time, `low`, `high` and `measure_next` are empty.
        """
        size = np.clip(_CELLS_AT_ONCE // self.pipeline.representation.width_, *_ROWS_AT_ONCE)
        findings, parts = [], []
        # Idle BLAS threads would spin against torch's, and take longer than one patient does.
        with activity("Scoring"), _thread_pools().limit(limits=1, user_api="blas"):
            for observed, own_warnings, found in self.intake.batches(
                self.pipeline, episodes, int(size)
            ):
                findings.append(found)
                table, *others = self._scores(observed, explain, ranges and self.has_ranges)
                parts.append([table.assign(warning=own_warnings.array), *others])
        table, *others = (
            pd.concat(each).rename_axis("episode_id") for each in zip(*parts, strict=True)
        )
        refuse_repeats(table.index)
        notices = [*self.cautions, *reduce(add, findings).notices()]
        if explain and not self.has_ranges:
            notices.append(f"measure_next is empty. {NO_RANGES}")
        return Scores(table, notices, *others)

    def request(self, episodes: Episodes) -> pd.DataFrame:
        """These episodes in the form that the served model takes."""
        used = record_columns(self.pipeline)
        batches = self.intake.batches(self.pipeline, episodes, _ROWS_AT_ONCE[1])
        return pd.concat([to_frame(observed, used) for observed, *_ in batches], ignore_index=True)

    def _scores(self, observed: Cohort, explain: bool, ranged: bool) -> list[pd.DataFrame]:
        pipeline, rows = self.pipeline, np.arange(len(observed))
        standardised = pipeline.representation.standardised(observed)
        blocks = pipeline.representation.columns(standardised)
        predicted = pipeline.predict_rows(blocks)
        # The range and the effects are of the event, of the number, or of the likeliest class.
        values = predicted.to_numpy().reshape(len(rows), -1)
        outputs = values.argmax(axis=1) if predicted.ndim == 2 else np.full(len(rows), -1)
        added: dict[str, Any] = {"low": np.nan, "high": np.nan}
        narrowing = pd.DataFrame(index=observed.ids)
        if ranged:
            ranges = Gaps(pipeline, standardised).ranges(values[rows, outputs], outputs, explain)
            added, narrowing = {"low": ranges.low, "high": ranges.high}, ranges.narrowing
        if pipeline.errors_ is not None:
            added |= zip(_OUTCOME_LIMITS, pipeline.errors_.interval(values[:, 0]), strict=True)
        own = prediction_table(predicted)
        table = pd.DataFrame({"prediction": own.pop("prediction"), **added, **own})
        if not explain:
            return [table]
        names, changes = effects(pipeline, self.means, blocks)
        moves = pd.DataFrame(changes[rows, :, outputs], observed.ids, names)
        return [table.assign(**in_words(moves, narrowing)), moves, narrowing]
