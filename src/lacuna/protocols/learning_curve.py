"""How the held-out score grows with the number of labels (Fig. 3 of Malone et al. 2018)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lacuna.core.blocks import Blocks
from lacuna.core.errors import LacunaError
from lacuna.core.limits import Repeats
from lacuna.core.parameters import Count
from lacuna.core.progress import Stopwatch, track
from lacuna.core.splits import stratified_sample
from lacuna.pipeline.pipeline import Pipeline
from lacuna.pipeline.state import fingerprint
from lacuna.protocols.fold import Division, Fold
from lacuna.protocols.holdout import Holdout
from lacuna.protocols.pooling import Design

_FIRST_SIZE, _LEAST_SIZE = 50, 10


@dataclass(kw_only=True)
class LearningCurve(Holdout):
    """A holdout run, and before it a fit of the model on each subsample of the training labels.

    A subsample depends on the seed, its size and its number alone, so all models get the same.
    The preprocessing runs once, on all the training episodes.

    Args:
        sizes: None doubles from 50 up to half of the training labels.
    """

    sizes: list[Count] | None = None
    repeats: Repeats = 20

    def check_settings(self) -> None:
        super().check_settings()
        if self.sizes is not None and min(self.sizes, default=0) < _LEAST_SIZE:
            raise LacunaError(f"sizes must list numbers of {_LEAST_SIZE} or more")

    def _check(self, design: Design) -> None:
        super()._check(design)
        count = len(design.divisions[0].labelled)
        if (largest := self._sizes(count)[-1]) > count:
            raise LacunaError(
                f"a subsample of {largest:,} needs more than the {count:,} training labels"
            )

    def _sizes(self, count: int) -> list[int]:
        doubling = [size for k in range(20) if (size := _FIRST_SIZE * 2**k) <= count / 2]
        return sorted(set(self.sizes or doubling or [max(_LEAST_SIZE, count // 2)]))

    def _fit(
        self,
        pipeline: Pipeline,
        design: Design,
        division: Division,
        blocks: Blocks,
        clock: Stopwatch,
    ) -> Fold:
        labels, test, subsamples = (
            design.labels.loc[division.labelled],
            blocks.take(division.test),
            [],
        )
        strata = design.target.sampling_strata(labels)
        draws = [
            (size, repeat) for size in self._sizes(len(labels)) for repeat in range(self.repeats)
        ]
        with clock.stage("subsamples"):
            for size, repeat in track(draws, "Fitting"):
                rng = np.random.default_rng([self.seed, size, repeat])
                known = labels.index[
                    stratified_sample(pd.factorize(strata, sort=True)[0], size, rng)
                ]
                try:
                    fold = design.fit(pipeline, blocks, known, test)
                except LacunaError as error:
                    raise LacunaError(f"with {size} labels, {error}") from None
                subsamples.append(
                    {
                        "size": size,
                        "repeat": repeat,
                        "fingerprint": fingerprint(known)[:16],
                        "metrics": fold.held_out,
                        "validation": fold.validation,
                        "chosen": fold.chosen,
                    }
                )
        whole = super()._fit(pipeline, design, division, blocks, clock)
        whole.subsamples = subsamples
        return whole
