"""Message passing along fixed, weighted edges."""

from typing import Any, ClassVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag
from torch_geometric import EdgeIndex
from torch_geometric.nn import MessagePassing


class WeightedSum(MessagePassing):
    """A message-passing layer that multiplies vectors by a fixed sparse matrix.

    Args:
        matrix: The `[receivers, senders]` weights of the edges.
    """

    SUPPORTS_FUSED_EDGE_INDEX: ClassVar[bool] = True

    edges: EdgeIndex
    weights: Tensor
    reverse_weights: Tensor

    def __init__(self, matrix: sparse.csr_array) -> None:
        super().__init__(aggr="sum")
        entries = matrix.tocoo()
        pairs = torch.from_numpy(np.stack([entries.col, entries.row]).astype(np.int64))
        edges = EdgeIndex(pairs, sparse_size=matrix.shape[::-1], sort_order="col").fill_cache_()
        weights = torch.from_numpy(entries.data.astype(np.float32))
        self.register_buffer("edges", edges, persistent=False)
        self.register_buffer("weights", weights, persistent=False)
        self.register_buffer("reverse_weights", weights[edges.get_csr()[1]], persistent=False)

    def forward(self, vectors: Tensor) -> Tensor:
        """Return the `[receivers, dim]` product of the matrix and `[senders, dim]` vectors."""
        return self.propagate(self.edges, vectors=vectors)

    def propagate(self, *args: Any, **kwargs: Any) -> Tensor:
        # Unless this is overridden, PyG leaves a generated module in the temporary folder.
        return super().propagate(*args, **kwargs)

    def message_and_aggregate(self, edge_index: EdgeIndex, vectors: Tensor) -> Tensor:
        return _SparseProduct.apply(vectors, edge_index, self.weights, self.reverse_weights)


class _SparseProduct(torch.autograd.Function):
    """A sparse product whose gradient is the same product along the reversed edges.

    `embedding_bag` is several times faster on the CPU than torch's sparse matrices.
    """

    @staticmethod
    def forward(
        ctx: Any, vectors: Tensor, edges: EdgeIndex, weights: Tensor, reverse_weights: Tensor
    ) -> Tensor:
        ctx.reverse = (*edges.get_csr()[0], reverse_weights)
        (starts, senders), _ = edges.get_csc()
        return _gather_sum(vectors.detach(), starts, senders, weights)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return _gather_sum(gradient.contiguous(), *ctx.reverse), None, None, None


def _gather_sum(vectors: Tensor, starts: Tensor, senders: Tensor, weights: Tensor) -> Tensor:
    return embedding_bag(
        senders, vectors, starts, mode="sum", per_sample_weights=weights, include_last_offset=True
    )
