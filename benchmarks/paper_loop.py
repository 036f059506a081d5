"""EP-md trained as Malone et al. describe it: the peer for Lacuna's whole-graph steps."""

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

from lacuna.models.epmd import EPMD
from lacuna.models.epmd.attributes import Attribute
from lacuna.models.epmd.links import Links

EPOCHS, BATCH, LEARNING_RATE = 200, 256, 1e-3


class PaperLoop(EPMD):
    """One attribute at a time, in batches of 256, for 200 epochs of Adam at 1e-3.

    Only the training differs from `EPMD`. The loop is as quick as plain PyTorch allows: no
    framework, fused Adam, and each batch's neighbours pooled by one `embedding_bag`.
    """

    def _train(self, attributes: list[Attribute], links: Links) -> None:
        [adjacency] = links.factors
        torch.manual_seed(self.random_state)
        neighbours = torch.from_numpy(adjacency.indices.reshape(adjacency.shape[0], -1)).long()
        learned = [self._train_one(attribute, neighbours) for attribute in attributes]
        self.weights_, self.tables_, losses = map(list, zip(*learned, strict=True))
        self.curve_ = [sum(losses)]

    def _train_one(self, attribute: Attribute, neighbours: torch.Tensor):
        dense = (
            attribute.inputs.toarray() if sparse.issparse(attribute.inputs) else attribute.inputs
        )
        inputs = torch.tensor(dense, dtype=torch.float32).contiguous()
        has_row = torch.tensor(attribute.has_row, dtype=torch.float32)
        shares = torch.tensor(attribute.label_counts, dtype=torch.float32)[neighbours]
        shares /= shares.sum(dim=1, keepdim=True)
        n, width = inputs.shape
        weight = torch.nn.init.xavier_uniform_(torch.empty(width, self.dim)).requires_grad_()
        table = torch.nn.init.xavier_uniform_(torch.empty(n, self.dim)) * has_row[:, None]
        optimiser = torch.optim.Adam([weight, table.requires_grad_()], LEARNING_RATE, fused=True)

        def encode(nodes):
            return inputs[nodes] @ weight + has_row[nodes, None] * table.index_select(0, nodes)

        def pool(values, nodes, weights):
            return functional.embedding_bag(nodes, values, per_sample_weights=weights, mode="sum")

        for _ in range(EPOCHS):
            total = 0.0
            for nodes in torch.randperm(n).split(BATCH):
                others = (nodes + torch.randint(1, n, nodes.shape)) % n
                around, share = neighbours[nodes], shares[nodes]
                rebuilt = pool(table, around, share * has_row[around])
                if width:
                    rebuilt = rebuilt + pool(inputs, around, share) @ weight
                near = (rebuilt - encode(nodes)).norm(dim=1)
                far = (rebuilt - encode(others)).norm(dim=1)
                loss = torch.relu(self.margin + near - far).mean()
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                total += loss.item() * len(nodes) / n
        return np.array(weight.detach()), np.array(table.detach()), total
