"""A model in two stages: an embedding learned without labels, and a model on top of it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from lacuna.core.blocks import Blocks
from lacuna.core.errors import LacunaError


class Encoder(TransformerMixin, BaseEstimator, ABC):
    """What a pipeline needs of an embedding, such as EP-md. Only `fit` and `transform` are a must.

    An encoder sees the standardised features with their gaps, and never a label.

    Attributes:
        transductive: Whether it learns from the held-out samples' features too.
        device_: The device that it was trained on, if it chooses one.
    """

    transductive: bool = False
    device_: str | None = None

    @abstractmethod
    def fit(self, X: Blocks, y: Any = None) -> Self:
        """Learn from the training samples."""

    @abstractmethod
    def transform(self, X: Blocks) -> np.ndarray:
        """A row of numbers for each sample, which must not depend on the other samples."""

    def attribute_names(self) -> list[str]:
        """What each of the embedding's equal runs of columns describes."""
        return ["embedding"]

    def numeric_part(self, X: Blocks) -> np.ndarray | float:
        """The part of the embedding that is a linear map of the observed numbers."""
        return 0

    def unlinked_share(self, X: Blocks) -> float | None:
        """The share of the samples without a neighbour, if a graph can leave any."""
        return None

    @property
    def given_edges(self) -> Any:
        """The user's own graph, if there is one. Like the data, it is checked and recorded."""
        return None

    @property
    def needs_admission_text(self) -> bool:
        """Whether the source must have each episode's admission text."""
        return False


@dataclass(eq=False)
class EmbeddedModel:
    """An encoder, and the model that predicts from its embedding. A pipeline fits them in turn.

    Args:
        embedding: The encoder.
        head: The model.
        representation: What the model sees: the embedding alone (Eq. 4 of Malone et al.), or
            with the raw features beside it (Eq. 5).
    """

    embedding: Encoder
    head: Any
    representation: Literal["embedded", "combined"] = "combined"

    def check_settings(self) -> None:
        """Refuse an embedding that lacks the interface of an encoder."""
        if not isinstance(self.embedding, Encoder):
            raise LacunaError("an embedding must be a subclass of lacuna.Encoder")


@dataclass(repr=False, eq=False)
class AttributeScaler(TransformerMixin, BaseEstimator):
    """Centres an embedding, and gives each attribute's `dim` columns a total variance of one.

    The margin loss leaves each attribute at a scale of its own, which a model's penalty would
    mistake for importance. One factor an attribute keeps the geometry that was learned.
    """

    dim: int

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        self.means_ = X.mean(axis=0, dtype=float).astype(X.dtype)
        spread = np.sqrt(np.square(X - self.means_).mean(axis=0).reshape(-1, self.dim).sum(axis=1))
        self.factors_ = np.repeat(1 / np.where(spread > 1e-4, spread, np.inf), self.dim)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return (X - self.means_) * self.factors_
