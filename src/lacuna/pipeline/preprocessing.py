"""From what is known of each sample to the columns that a model sees, without any label."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import clone

from lacuna.core.blocks import Blocks, Matrix
from lacuna.core.cohort import Cohort
from lacuna.core.progress import Stopwatch
from lacuna.core.schema import CATEGORIES
from lacuna.features.featuriser import Featuriser
from lacuna.features.named import NamedColumns
from lacuna.features.severity import SCORES, Severity
from lacuna.features.step import Step
from lacuna.models.embedded import Encoder
from lacuna.pipeline.cache import Cache
from lacuna.pipeline.steps import Encoding, Imputation

S = TypeVar("S", bound=Step)


@dataclass(eq=False)
class Preprocessing:
    """A featuriser, and a list of steps of which the first scales its features.

    Attributes:
        width_: The number of columns after the last step.
        level_shares_: The share of the training rows that have each level of each category.
        severity_: The severity scores, if they are wanted. They are no step, because they are
            computed again whenever a variable is changed to see its effect.
    """

    featuriser: Featuriser
    steps: list[Step]

    def step(self, kind: type[S]) -> S | None:
        """The step of this class, if there is one."""
        return next((step for step in self.steps if isinstance(step, kind)), None)

    @property
    def encoder(self) -> Encoder | None:
        """The encoder as it was given, if there is one."""
        return None if (step := self.step(Encoding)) is None else step.encoder

    @property
    def imputer(self) -> Any:
        """The imputer as it was given, if there is one."""
        return None if (step := self.step(Imputation)) is None else step.imputer

    @property
    def imputer_(self) -> Any:
        """The fitted imputer, if there is one."""
        return None if (step := self.step(Imputation)) is None else step.imputer_

    @property
    def transductive(self) -> bool:
        """Whether the encoder learns from the held-out samples' features too."""
        return self.encoder is not None and self.encoder.transductive

    @property
    def given_edges(self) -> Any:
        """The user's own graph, if the encoder has one."""
        return None if self.encoder is None else self.encoder.given_edges

    @property
    def needs_admission_text(self) -> bool:
        """Whether the encoder needs each episode's admission text."""
        return self.encoder is not None and self.encoder.needs_admission_text

    def fit_transform(
        self, train: Cohort, held_out: Cohort | None, cache: Cache, clock: Stopwatch
    ) -> Blocks:
        """Learn from `train`, and return its rows followed by those of `held_out`.

        Both are cohorts as `Task.observed` gives them, without outcomes or later records.
        """
        with clock.stage("features"):
            fresh = clone(self.featuriser)
            self.featuriser_, blocks = cache.fetch(
                "features", ["fit", fresh, train], lambda: (fresh, fresh.fit_transform(train))
            )
            levels = blocks.by_name.get(CATEGORIES)
            self.level_shares_ = levels.values.mean(axis=0, dtype=float) if levels else np.empty(0)
            if held_out is not None:
                inputs = [self.featuriser_, held_out]
                new = cache.fetch("features", inputs, lambda: self.featuriser_.transform(held_out))
                blocks = Blocks.stack([blocks, new])
        for step in self.steps:
            with clock.stage(step.stage):
                blocks = step.fit_transform(blocks, len(train), cache.fetch)
        self.width_ = sum(map(len, blocks.layout.values()))
        self.severity_: Severity | None = None
        if self.featuriser.severity:
            self.severity_ = Severity.fit(blocks.rows(slice(len(train))))
        return blocks

    def standardised(self, observed: Cohort) -> Blocks:
        """These samples' features after the first step, with their gaps still open."""
        return self.steps[0].transform(self.featuriser_.transform(observed))

    def finished(self, standardised: Blocks) -> Blocks:
        """Standardised features after all the other steps."""
        blocks = standardised
        for step in self.steps[1:]:
            blocks = step.transform(blocks)
        return blocks

    def model_input(self, X: Matrix) -> Any:
        """The finished columns as the model takes them: named, or with any severity scores."""
        if named := self.step(NamedColumns):
            return named.frame(X)
        return X if self.severity_ is None else self.severity_.appended(X)

    def describe(self, blocks: Blocks) -> pd.DataFrame:
        """`Blocks.describe` for the columns of `model_input`."""
        if self.severity_ is None:
            return blocks.describe()
        scores = pd.DataFrame({"name": SCORES, "role": "score"})
        return pd.concat([blocks.describe(), scores], ignore_index=True)
