"""What each step of the preprocessing must offer."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator

from lacuna.core.blocks import Blocks


class Step(BaseEstimator, ABC):
    """One step from `Blocks` to `Blocks`. It learns from the training rows, and sees no label.

    Attributes:
        stage: The name under which a run counts the step's seconds.
    """

    stage: ClassVar[str] = "features"

    def fit(self, blocks: Blocks) -> Self:
        """Learn from the training rows, if the step has anything to learn."""
        return self

    @abstractmethod
    def transform(self, blocks: Blocks) -> Blocks:
        """These rows after the step. Each row's result must not depend on the others."""

    def fit_transform(
        self, blocks: Blocks, training: int | None = None, fetch: Any = None
    ) -> Blocks:
        """Learn from the first `training` rows, by default all, and transform every row.

        A costly step overrides this, and does its work through `fetch`, which is `Cache.fetch`.
        """
        return self.fit(blocks.rows(slice(training))).transform(blocks)

    @property
    def shows_gaps(self) -> bool:
        """Whether the fitted step lets a model tell a filled gap from a measurement."""
        return False
