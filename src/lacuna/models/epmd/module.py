"""Embedding propagation with missing data, as a Lightning module.

Malone, Garcia-Duran and Niepert (2018), "Learning representations of missing data for predicting
patient outcomes", which extends Garcia-Duran and Niepert (2017).
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from scipy import sparse
from torch import Tensor, nn

from lacuna.models.epmd.attributes import Attribute
from lacuna.models.epmd.links import Links
from lacuna.models.epmd.messages import WeightedSum

# A Pick takes the `[nodes, dim]` vectors and returns `[3, batch, dim]`. For each node of a batch,
# those are its reconstruction, its own vector, and the vector of its negative example.
Pick = Callable[[Tensor], Tensor]


class DenseProduct(nn.Module):
    """Multiplies a weight matrix by fixed `[nodes, columns]` inputs, as `WeightedSum` does."""

    inputs: Tensor

    def __init__(self, inputs: np.ndarray) -> None:
        super().__init__()
        self.register_buffer("inputs", _tensor(inputs), persistent=False)

    def forward(self, weight: Tensor) -> Tensor:
        """Return the `[nodes, dim]` product of the inputs and a `[columns, dim]` weight."""
        return self.inputs @ weight


class Encoder(nn.Module):
    """Encodes one attribute of every node as h = x1 W1 + x2 W2.

    x1 holds the node's observed inputs, and x2 picks its own row of W2 if it has a gap.

    Attributes:
        weight: The `[columns, dim]` matrix W1.
        table: The `[nodes, dim]` lookup table W2.
    """

    has_row: Tensor

    def __init__(self, attribute: Attribute, dim: int, generator: torch.Generator) -> None:
        super().__init__()
        n_nodes, width = attribute.inputs.shape
        product = WeightedSum if sparse.issparse(attribute.inputs) else DenseProduct
        self.observed = product(attribute.inputs)
        self.register_buffer("has_row", _tensor(attribute.has_row[:, None]), persistent=False)
        self.weight = nn.Parameter(_glorot(width, dim, generator))
        self.table = nn.Parameter(_glorot(n_nodes, dim, generator) * self.has_row)

    def forward(self) -> Tensor:
        """Return the `[nodes, dim]` vectors h."""
        return torch.addcmul(self.observed(self.weight), self.has_row, self.table)

    def picked(self, pick: Pick) -> Tensor:
        """Return `pick(self())`. Both are linear, so only the picked numbers need be encoded."""
        if not isinstance(self.observed, DenseProduct):
            return pick(self())
        rows = pick(self.has_row * self.table)
        return rows + pick(self.observed.inputs) @ self.weight if len(self.weight) else rows


class Reconstruction(nn.Module):
    """Reconstructs each node's attribute as the mean of its neighbours' labels (Eq. 2).

    Attributes:
        possible: 1 for each node that has a neighbour with a label, and otherwise 0.
    """

    loops: Tensor | None
    possible: Tensor

    def __init__(self, links: Links, label_counts: np.ndarray) -> None:
        super().__init__()
        mean = links.mean(label_counts)
        self.last_hop = mean.factors[0]
        self.pool = nn.Sequential(*map(WeightedSum, reversed(mean.factors)))
        loops = None if mean.loops is None else _tensor(mean.loops[:, None])
        self.register_buffer("loops", loops, persistent=False)
        self.register_buffer("possible", _tensor(links @ label_counts > 0), persistent=False)

    def forward(self, own: Tensor) -> Tensor:
        """Return every node's reconstruction from the `[nodes, dim]` vectors h."""
        return _without_loops(self.pool(own), self.loops, own)

    def of_batch(self, batch: Tensor, negatives: Tensor) -> Pick:
        """Return the `Pick` for a batch of nodes, which reconstructs only those nodes."""
        last_hop = WeightedSum(self.last_hop[batch.cpu().numpy()]).to(batch.device)
        pool = nn.Sequential(*list(self.pool)[:-1], last_hop)
        nodes = torch.cat([batch, negatives[batch]])
        loops = None if self.loops is None else self.loops[batch]

        def pick(vectors: Tensor) -> Tensor:
            own, others = vectors.index_select(0, nodes).chunk(2)
            return torch.stack([_without_loops(pool(vectors), loops, own), own, others])

        return pick


class EmbeddingPropagation(pl.LightningModule):
    """Learns each attribute's encoder, so that a node's neighbours can reconstruct its vector.

    Args:
        attributes: The attributes of the training nodes.
        links: The `[nodes, nodes]` graph.
        dim: The length of each attribute's vector.
        margin: The margin of the ranking loss.
        learning_rate: The size of Adam's steps.
        seed: The seed of the starting weights, the negative examples and the batches.
        batch_size: The number of nodes in a step. None means all of them.
    """

    def __init__(
        self,
        attributes: Sequence[Attribute],
        links: Links,
        *,
        dim: int,
        margin: float,
        learning_rate: float,
        seed: int,
        batch_size: int | None = None,
    ) -> None:
        super().__init__()
        self.n_nodes = len(attributes[0].has_row)
        self.batch_size, self.batches = batch_size, list[Tensor]()
        self.margin, self.learning_rate = margin, learning_rate
        # Random numbers come from the CPU, so every device starts alike and gets the same draws.
        self.generator = torch.Generator().manual_seed(seed)
        self.encoders = nn.ModuleList(Encoder(a, dim, self.generator) for a in attributes)
        # Numeric attributes all weigh their neighbours alike, so they share one operator.
        distinct = {a.label_counts.tobytes(): a for a in attributes}
        shared = {key: Reconstruction(links, a.label_counts) for key, a in distinct.items()}
        self.reconstructions = nn.ModuleList(shared[a.label_counts.tobytes()] for a in attributes)

    def arrays(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Return the list of each attribute's W1 and the list of each one's W2, as NumPy arrays."""
        learned = [parameter.detach().cpu().numpy() for parameter in self.encoders.parameters()]
        return learned[::2], learned[1::2]

    def loss(self, negatives: Tensor, batch: Tensor | None = None) -> Tensor:
        """Return Eq. 3, added over the attributes and averaged over the nodes v of the batch:

            max(0, margin + |rebuilt(v) - h(v)| - |rebuilt(v) - h(u)|), where u = negatives[v]

        Without a `batch`, all nodes count. A node whose neighbours have no labels has no
        reconstruction, and adds nothing.
        """
        terms = []
        for rebuilt, own, others, possible in self._comparisons(negatives, batch):
            near = torch.linalg.vector_norm(rebuilt - own, dim=1)
            far = torch.linalg.vector_norm(rebuilt - others, dim=1)
            terms.append(torch.relu(self.margin + near - far) @ possible)
        return torch.stack(terms).sum() / len(possible)

    def _comparisons(self, negatives: Tensor, batch: Tensor | None) -> Iterator[tuple[Tensor, ...]]:
        picks: dict[Reconstruction, Pick] = {}
        pairs: Any = zip(self.encoders, self.reconstructions, strict=True)
        for encoder, reconstruct in pairs:
            if batch is None:
                own = encoder()
                yield reconstruct(own), own, own.index_select(0, negatives), reconstruct.possible
                continue
            if reconstruct not in picks:
                picks[reconstruct] = reconstruct.of_batch(batch, negatives)
            yield *encoder.picked(picks[reconstruct]), reconstruct.possible[batch]

    def draw_negatives(self) -> Tensor:
        """Draw another node for each node: its successor on a random cycle through all nodes."""
        cycle = torch.randperm(self.n_nodes, generator=self.generator)
        return cycle.roll(-1)[cycle.argsort()].to(self.device)

    def training_step(self, _: int) -> Tensor:
        """Return the loss on all nodes, or on the next batch of a shuffled pass over them."""
        if self.batch_size is None:
            return self.loss(self.draw_negatives())
        if not self.batches:
            order = torch.randperm(self.n_nodes, generator=self.generator).to(self.device)
            self.batches = list(order.split(self.batch_size))
        return self.loss(self.draw_negatives(), self.batches.pop())

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.learning_rate, fused=True)


def _without_loops(pooled: Tensor, loops: Tensor | None, own: Tensor) -> Tensor:
    return pooled if loops is None else pooled - loops * own


def _tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array, np.float32))


def _glorot(rows: int, dim: int, generator: torch.Generator) -> Tensor:
    bound = (6 / (rows + dim)) ** 0.5
    return torch.empty(rows, dim).uniform_(-bound, bound, generator=generator)
