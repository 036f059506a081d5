"""Graphs that link each episode to similar training episodes, which are the graph's nodes.

Row v of an adjacency matrix marks the nodes from which episode v receives messages.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.neighbors import NearestNeighbors as NeighbourSearch
from sklearn.utils.extmath import randomized_svd

from lacuna.core.blocks import Blocks, Matrix
from lacuna.core.cohort import refuse_repeats
from lacuna.core.errors import LacunaError
from lacuna.core.limits import MATRIX, Size
from lacuna.core.parameters import Seed
from lacuna.models.epmd.links import Links

# Points are rounded to a grid with this many steps to a training point's root-mean-square length.
_GRID_STEPS = 1024


class Graph(Protocol):
    """What EP-md needs from a way of linking episodes."""

    def fit_link(self, blocks: Blocks) -> sparse.csr_array | Links:
        """Take these rows as the nodes, and return the `[nodes, nodes]` links among them."""

    def link(self, blocks: Blocks) -> sparse.csr_array | Links:
        """Return the `[rows, nodes]` links of new rows, which are never linked to each other."""


@dataclass(repr=False, eq=False)
class NearestNeighbours(BaseEstimator):
    """A graph that links each episode to the training episodes with the most similar features.

    Args:
        neighbours: The number of nodes to which each episode is linked.
        components: Distances are measured on this many leading singular vectors of the features.
        random_state: The seed of the randomised singular value decomposition.
    """

    neighbours: Size = 20
    components: Size = 32
    random_state: Seed = 0

    def fit_link(self, blocks: Blocks) -> sparse.csr_array:
        """Take these rows as the nodes, and link each to the nearest of the others."""
        MATRIX.check(len(blocks) * self.neighbours, "the graph", "lower model.graph.neighbours")
        features = _features(blocks)
        _, lengths, axes = randomized_svd(
            features,
            min(self.components, *features.shape),
            n_iter=2,
            random_state=self.random_state,
        )
        typical_length = np.linalg.norm(lengths) / np.sqrt(len(blocks)) or 1.0
        self.axes_ = axes.T.astype(float) * (_GRID_STEPS / typical_length)
        self.points_ = np.rint(features @ self.axes_)
        n_nodes = len(blocks)
        nearest = self._nearest(self.points_, self._count() + 1)
        is_other = nearest != np.arange(n_nodes)[:, None]
        # A node among many equal ones may not find itself, and then has one neighbour too many.
        is_other[is_other.all(axis=1), -1] = False
        return _adjacency(nearest[is_other].reshape(n_nodes, -1), n_nodes)

    def link(self, blocks: Blocks) -> sparse.csr_array:
        """Return the `[rows, nodes]` links from each new row to its nearest nodes."""
        points = np.rint(_features(blocks) @ self.axes_)
        return _adjacency(self._nearest(points, self._count()), len(self.points_))

    def _count(self) -> int:
        return min(self.neighbours, len(self.points_) - 1)

    def _nearest(self, points: np.ndarray, count: int) -> np.ndarray:
        # Whole-number coordinates make squared distances whole, and one more coordinate adds a
        # fraction that breaks ties. So rounding, which varies with the batch, picks no neighbour.
        tie_breaks = np.sqrt(np.arange(len(self.points_)) / len(self.points_))
        search = NeighbourSearch(n_neighbors=count, algorithm="brute")
        search.fit(np.column_stack([self.points_, tie_breaks]))
        return search.kneighbors(np.pad(points, [(0, 0), (0, 1)]), return_distance=False)


@dataclass(repr=False, eq=False)
class GivenEdges(BaseEstimator):
    """An undirected graph that the user gives as a list of edges.

    Args:
        edges: A table with two columns of episode ids, which are matched as text.
    """

    edges: pd.DataFrame | np.ndarray

    def check_ids(self, ids: pd.Index) -> None:
        """Refuse edges that name an episode outside `ids`, since linking would ignore them."""
        named = pd.Index(self._pairs().ravel())
        if len(unknown := named[~named.isin(ids.astype(str))]):
            raise LacunaError(
                f"the edges name {unknown[0]!r}, which is no episode of this data set "
                f"(unknown ids: {unknown.nunique():,})"
            )

    def fit_link(self, blocks: Blocks) -> sparse.csr_array:
        """Take these rows as the nodes, and return the given edges among them."""
        refuse_repeats(blocks.ids)
        self.nodes_ = blocks.ids.astype(str)
        adjacency = self._links(blocks.ids)
        if not adjacency.nnz:
            raise LacunaError(
                "no edge joins two training episodes; check that the edges name episodes by "
                f"their ids, such as {blocks.ids[0]}"
            )
        return adjacency

    def link(self, blocks: Blocks) -> sparse.csr_array:
        """Return the `[rows, nodes]` matrix of the given edges from new rows to the nodes."""
        ids = blocks.ids
        may_be_row_numbers = ids.name is None and ids.dtype.kind == "i"
        if may_be_row_numbers and ids.astype(str).isin(self.nodes_).any():
            raise LacunaError(
                "new rows would take the edges of the training rows with the same numbers; "
                "pass a data frame with a named index of episode ids"
            )
        codes, distinct = ids.factorize()  # All draws of an episode's gaps have the same id.
        return self._links(distinct)[codes]

    def unlinked_share(self, blocks: Blocks) -> float:
        """Return the share of these rows that have no edge to any node."""
        return float(np.mean(self._links(blocks.ids).sum(axis=1) == 0))

    def _links(self, ids: pd.Index) -> sparse.csr_array:
        pairs = self._pairs()
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        rows = ids.astype(str).get_indexer(pd.Index(pairs.ravel()))
        nodes = self.nodes_.get_indexer(pd.Index(pairs[:, ::-1].ravel()))
        known = (rows >= 0) & (nodes >= 0)
        shape = (len(ids), len(self.nodes_))
        return sparse.csr_array((np.ones(known.sum()), (rows[known], nodes[known])), shape).sign()

    def _pairs(self) -> np.ndarray:
        pairs = np.asarray(self.edges).astype(str)
        if pairs.ndim != 2 or pairs.shape[1] != 2:
            raise LacunaError(f"edges must have two columns, not the shape {pairs.shape}")
        return pairs


def _features(blocks: Blocks) -> Matrix:
    return blocks.masked().unit_length().matrix()


def _adjacency(nearest: np.ndarray, n_nodes: int) -> sparse.csr_array:
    n_rows, count = nearest.shape
    starts = np.arange(n_rows + 1) * count
    parts = (np.ones(nearest.size), np.sort(nearest).ravel(), starts)
    return sparse.csr_array(parts, shape=(n_rows, n_nodes))
