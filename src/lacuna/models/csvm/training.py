"""What the tuner and the final fit share: the data of one binary problem, and its settings."""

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
    """`gamma` has a value for each column. `lam` weighs the penalty's mean over the draws."""

    C: float
    gamma: np.ndarray
    lam: float

    def averaged(self, several: Sequence[Self], names: Sequence[str]) -> Self:
        """With the geometric mean of `several` for each of these settings."""
        return replace(self, **{n: gmean([getattr(each, n) for each in several]) for n in names})


@dataclass(frozen=True)
class Training:
    rows: Rows
    labels: np.ndarray
    draws: Draws | None
    method: Method
    loss: Loss
    balanced: bool

    def signs(self, rows: np.ndarray) -> Tensor:
        return torch.from_numpy(2.0 * self.labels[rows] - 1)

    def class_weights(self, rows: np.ndarray) -> np.ndarray:
        """The factors on C, without the label and with it."""
        return len(rows) / (2 * np.bincount(self.labels[rows])) if self.balanced else np.ones(2)

    def versions(
        self, rows: np.ndarray, most: int | None, rng: np.random.Generator
    ) -> Iterable[Tensor]:
        """A fresh draw of these rows, and up to `most` others."""
        if self.draws is None:
            return ()
        return self.draws.of(rows, rng.permutation(len(self.draws))[: most and most + 1])
