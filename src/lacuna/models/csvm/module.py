"""The constrained SVM as a torch module, whose settings learn by gradient descent."""

from collections.abc import Sequence

import torch
from torch import Tensor

from lacuna.models.csvm.kernel import Rows
from lacuna.models.csvm.layer import SVMLayer
from lacuna.models.csvm.machine import Loss, Machine, Method


class ConstrainedSVM(torch.nn.Module):
    """Trains on some rows and scores others, differentiably in its settings and in all rows.

    Args:
        layer: For as many rows as each call trains on. Modules can share one.
        C, gamma, lam: The starting values; `gamma` has one for each column. `lam` weighs the
            mean of the penalty over the sampled SVMs.

    Attributes:
        log_C, log_lam, log_gamma: Parameters. `log_gamma` scales all the columns together.
        log_relevance: A parameter that scales each column's gamma by itself.
    """

    def __init__(
        self,
        layer: SVMLayer,
        gamma: Tensor,
        C: float = 1.0,
        lam: float = 1.0,
        penalty: Method = "expected_kernel",
        loss: Loss = "hinge",
    ) -> None:
        super().__init__()
        self.layer, self.penalty, self.loss = layer, penalty, loss
        gamma = gamma.double()
        self.register_buffer("first_gamma", gamma)
        self.log_C, self.log_lam, self.log_gamma = (
            torch.nn.Parameter(gamma.new_tensor(start).log()) for start in (C, lam, 1)
        )
        self.log_relevance = torch.nn.Parameter(gamma.new_zeros(len(gamma)))

    @property
    def gamma(self) -> Tensor:
        return self.get_buffer("first_gamma") * (self.log_gamma + self.log_relevance).exp()

    def forward(
        self,
        rows: Rows,
        signs: Tensor,
        new: Rows,
        draws: Sequence[Tensor] = (),
        weights: Tensor | float = 1.0,
    ) -> Tensor:
        """The decisions for `new`.

        Args:
            signs: Each training row's class, as 1 or -1.
            draws: For a penalty, versions of `rows`: the fresh one, then one for each sampled SVM.
            weights: Each row's factor on C.
        """
        costs = self.log_C.exp() * weights * self.log_C.new_ones(len(rows))
        machine = Machine(signs.double(), costs, self.gamma, self.loss, layer=self.layer)
        expansion, bias = machine.train(self.penalty, rows, draws, self.log_lam.exp())
        return expansion.at(new, machine.gamma) + bias
