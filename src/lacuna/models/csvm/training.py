"""The data and the settings of one two-class SVM, which tuning and the final fit share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from scipy.stats import gmean
from torch import Tensor

from lacuna.models.csvm.draws import Draws
from lacuna.models.csvm.kernel import Rows
from lacuna.models.csvm.machine import Loss, Method


@dataclass(frozen=True)
class Settings:
    """The hyperparameters of an SVM.

    Attributes:
        C: The cost of a margin error.
        gamma: The `[columns]` inverse squared widths of the RBF kernel.
        lam: The weight of the penalty's mean over the sampled SVMs.
    """

    C: float
    gamma: np.ndarray
    lam: float

    def averaged(self, several: Sequence[Self], names: Sequence[str]) -> Self:
        """Return a copy in which each setting in `names` is its geometric mean over `several`."""
        return replace(self, **{n: gmean([getattr(each, n) for each in several]) for n in names})


@dataclass(frozen=True)
class BinaryProblem:
    """All the training data of one two-class problem. Its methods take row numbers into them.

    Attributes:
        rows: Each cell's mean and variance.
        labels: Each row's label, as a boolean.
        draws: Data sets drawn from the imputer's posterior; None if the method needs none.
        method: How the SVM takes the gaps' uncertainty into account.
        loss: The loss of a margin error.
        balanced: Whether both classes get the same total weight.
    """

    rows: Rows
    labels: np.ndarray
    draws: Draws | None
    method: Method
    loss: Loss
    balanced: bool

    def signs(self, rows: np.ndarray) -> Tensor:
        """Return these rows' labels as 1 and -1."""
        return torch.from_numpy(2.0 * self.labels[rows] - 1)

    def class_weights(self, rows: np.ndarray) -> np.ndarray:
        """Return the two factors on C among these rows: without the label, and with it."""
        return len(rows) / (2 * np.bincount(self.labels[rows])) if self.balanced else np.ones(2)

    def versions(
        self, rows: np.ndarray, most: int | None, rng: np.random.Generator
    ) -> Iterable[Tensor]:
        """Return these rows in randomly chosen draws, each `[rows, columns]`.

        The first is for the constrained SVM. Up to `most` others follow, or all if that is None,
        one for each sampled SVM.
        """
        if self.draws is None:
            return ()
        order = rng.permutation(len(self.draws))
        return self.draws.of(rows, order if most is None else order[: most + 1])
