"""The constrained SVM as a torch module, whose settings learn by gradient descent."""

from collections.abc import Sequence

import torch
from torch import Tensor

from lacuna.models.csvm.kernel import Rows
from lacuna.models.csvm.layer import SVMLayer
from lacuna.models.csvm.machine import Loss, Machine, Method


class ConstrainedSVM(torch.nn.Module):
    """A torch module that trains an SVM on some rows and scores others, in one forward pass.

    The scores are differentiable in the module's settings and in all the rows.

    Args:
        layer: An `SVMLayer` for as many rows as each call trains on. Modules can share one.
        gamma: The starting inverse squared width of each column.
        C: The starting cost of a margin error.
        lam: The starting weight of the penalty's mean over the sampled SVMs.
        penalty, loss: As in `ConstrainedSVC`.

    Attributes:
        log_C, log_lam: The learnable logarithms of C and lam.
        log_gamma: The learnable logarithm of a factor on every column's gamma.
        log_relevance: The learnable logarithm of a further factor for each column.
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
        """The current inverse squared width of each column."""
        return self.get_buffer("first_gamma") * (self.log_gamma + self.log_relevance).exp()

    def forward(
        self,
        rows: Rows,
        signs: Tensor,
        new: Rows,
        draws: Sequence[Tensor] = (),
        weights: Tensor | float = 1.0,
    ) -> Tensor:
        """Train on `rows`, and return the decision for each row of `new`.

        Args:
            rows: The training rows.
            signs: Each training row's class, as 1 or -1.
            new: The rows to score.
            draws: For a penalty, completions of `rows`: one for the constrained SVM, and then one
                for each sampled SVM.
            weights: Each training row's factor on C.
        """
        costs = self.log_C.exp() * weights * self.log_C.new_ones(len(rows))
        machine = Machine(signs.double(), costs, self.gamma, self.loss, layer=self.layer)
        expansion, bias = machine.train(self.penalty, rows, draws, self.log_lam.exp())
        return expansion.at(new, machine.gamma) + bias
