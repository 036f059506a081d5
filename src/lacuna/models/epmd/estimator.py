"""EP-md as a scikit-learn transformer."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self, runtime_checkable

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from lacuna.core.blocks import Blocks
from lacuna.core.errors import LacunaError
from lacuna.core.limits import MATRIX, Repeats, Size, refuse_extremes, refuse_unscaled
from lacuna.core.parameters import Count, Positive, Seed, check_parameters
from lacuna.core.schema import CATEGORIES, NUMBERS, Schema, as_blocks
from lacuna.models.embedded import Encoder
from lacuna.models.epmd.attributes import Attribute
from lacuna.models.epmd.graphs import GivenEdges, Graph, NearestNeighbours
from lacuna.models.epmd.links import Links
from lacuna.models.epmd.text_graph import AdmissionText

_JOINT = {NUMBERS: "all numeric descriptors, embedded", CATEGORIES: "all categories, embedded"}


@runtime_checkable
class CanLeaveUnlinked(Protocol):
    """A graph in which an episode may have no neighbour."""

    def unlinked_share(self, blocks: Blocks) -> float:
        """The share of these episodes that have none."""


@dataclass(repr=False, eq=False, kw_only=True)
class EPMD(Encoder):
    """Embeds each attribute of an episode, gaps and all, without labels.

    Takes `Blocks` (an attribute a block), a data frame or an array; numbers should be
    standardised. Returns `dim` columns an attribute, side by side (Eq. 4).

    The lookup tables have rows for training nodes only. A new episode is linked to the frozen
    graph and takes the mean of its neighbours' rows. `fit_transform` treats each training episode
    the same way, without its own row, so a model learns from what it will later be given. Use it
    for the training rows: `transform` would find each of them among its own neighbours.

    Args:
        graph: How episodes are linked; None is `NearestNeighbours()`.
        batch_size: With one, each of the `steps` is a pass over the nodes in batches this large.
        missing_table: Learn a vector for each node's gaps. Without it, this is plain EP.
        identity: Add the episode's identity as a last attribute.
        transductive: The paper's setting, where `fit_transform` gets every episode that will
            ever be scored and each keeps its own rows.

    Attributes:
        curve_: The loss at each step.

    >>> X = np.array([[0.5, np.nan], [-1.0, 0.3], [np.nan, -0.3], [0.5, 1.0]])
    >>> embedding = EPMD(dim=4, steps=2).fit_transform(X)
    >>> embedding.shape  # 4 columns for the numbers, and 4 for each row's identity
    (4, 8)
    """

    graph: Graph | None = None
    dim: Size = 32
    margin: Positive = 5
    steps: Repeats = 30
    learning_rate: Positive = 0.3
    batch_size: Count | None = None
    missing_table: bool = True
    identity: bool = True
    transductive: bool = False
    accelerator: Literal["auto", "cpu", "cuda"] = "auto"
    random_state: Seed = 0

    def check_settings(self) -> None:
        if not (self.graph is None or hasattr(self.graph, "fit_link")):
            raise LacunaError(f"{self.graph!r} is not a graph; choose one with model/graph=NAME")

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        check_parameters(self)
        self.schema_ = None if isinstance(X, Blocks) else Schema.of(X)
        blocks = as_blocks(X, self.schema_)
        if len(blocks) < 2 or not blocks.by_name:
            raise LacunaError("EP-md needs at least two episodes and one column")
        self.layout_ = blocks.layout
        attributes = self._attributes(blocks)
        for block in blocks.by_name.values():
            refuse_unscaled(block.values, "EP-md")
        MATRIX.check(
            sum(sum(attribute.inputs.shape) for attribute in attributes) * self.dim,
            f"EP-md's tables for {len(blocks):,} episodes and {len(attributes):,} attributes",
            "lower model.dim or features.max_variables",
        )
        self.graph_: Graph = clone(self.graph or NearestNeighbours(random_state=self.random_state))
        links = Links.of(self.graph_.fit_link(blocks))
        self._train(attributes, links)
        own_rows = Links([sparse.eye_array(len(blocks), format="csr")])
        return self._embed(attributes, own_rows if self.transductive else links)

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        blocks = self._blocks(X)
        return self._embed(self._attributes(blocks), Links.of(self.graph_.link(blocks)))

    def numeric_part(self, X: Any) -> np.ndarray:
        """The part of the embedding that is a linear map of the observed numbers, x1 W1."""
        blocks = self._blocks(X)
        part = np.zeros((len(blocks), len(self.weights_), self.dim), np.float32)
        for position, block in enumerate(blocks.by_name.values()):
            if block.kind == "numeric":
                part[:, position] = block.masked().values @ self.weights_[position]
        return part.reshape(len(blocks), -1)

    def attribute_names(self) -> list[str]:
        names = [_JOINT.get(name, name) for name in self.layout_]
        return [*names, "place in the graph"] if self.identity else names

    def unlinked_share(self, X: Blocks) -> float | None:
        return self.graph_.unlinked_share(X) if isinstance(self.graph_, CanLeaveUnlinked) else None

    @property
    def given_edges(self) -> GivenEdges | None:
        return self.graph if isinstance(self.graph, GivenEdges) else None

    @property
    def needs_admission_text(self) -> bool:
        return isinstance(self.graph, AdmissionText)

    def _blocks(self, X: Any) -> Blocks:
        return as_blocks(X, self.schema_).conform(self.layout_)

    def _attributes(self, blocks: Blocks) -> list[Attribute]:
        for block in blocks.of_kind("numeric").values():
            refuse_extremes(block.values, "the input")
        attributes = [Attribute.of(block, self.missing_table) for block in blocks.by_name.values()]
        return attributes + [Attribute.identity(len(blocks))] * self.identity

    def _train(self, attributes: list[Attribute], links: Links) -> None:
        # Imported late: a cached or saved model needs neither torch nor Lightning.
        from lacuna.core.training import device_for, train
        from lacuna.models.epmd.module import EmbeddingPropagation

        module = EmbeddingPropagation(
            attributes,
            links,
            dim=self.dim,
            margin=self.margin,
            learning_rate=self.learning_rate,
            seed=self.random_state,
            batch_size=self.batch_size,
        )
        self.device_ = device = device_for(self.accelerator)
        batches = math.ceil(module.n_nodes / (self.batch_size or module.n_nodes))
        losses = train(module, self.steps * batches, device, "Training EP-md")
        self.curve_ = np.reshape(losses, (self.steps, batches)).mean(axis=1).tolist()
        self.weights_, self.tables_ = module.arrays()

    def _embed(self, attributes: list[Attribute], links: Links) -> np.ndarray:
        mean_of_links = links.mean(np.ones(len(self.tables_[0])))
        parts = [
            attribute.inputs @ weight + attribute.has_row[:, None] * (mean_of_links @ table)
            for attribute, weight, table in zip(
                attributes, self.weights_, self.tables_, strict=True
            )
        ]
        return np.hstack(parts, dtype=np.float32)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.categorical = True
        return tags
