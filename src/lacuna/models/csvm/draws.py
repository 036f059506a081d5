"""Data sets drawn from an imputer's posterior."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lacuna.core.limits import MATRIX
from lacuna.core.progress import track

_CELLS_AT_ONCE = 30_000_000


class Draws:
    """`count` random completions of a table. To save memory, only the gaps' values are stored.

    Args:
        imputer: A fitted imputer with a `posterior`. It covers the first columns of `X`, and the
            other columns must have no gaps.
        X: `[rows, columns]` numbers, with NaN for a gap.
        count: The number of completions.
        seed: The seed of the draws.
    """

    def __init__(self, imputer: Any, X: np.ndarray, count: int, seed: int) -> None:
        self._X, self._missing = X, np.isnan(X)
        gappy, gaps = np.flatnonzero(self._missing.any(axis=1)), self._missing.sum()
        MATRIX.check(count * int(gaps), f"{count:,} draws of {gaps:,} gaps", "lower model.draws")
        self._values, done = np.empty((count, gaps), np.float32), 0
        self._places = self._missing.cumsum().reshape(X.shape) - 1
        size = max(1, _CELLS_AT_ONCE // (count * X.shape[1]))
        for start in track(range(0, len(gappy), size), "Drawing data sets"):
            rows, width = gappy[start : start + size], imputer.n_features_in_
            drawn = imputer.posterior(X[rows, :width]).sample(count, seed, keys=rows)
            values = drawn[:, self._missing[rows, :width]]
            self._values[:, done : done + values.shape[1]] = values
            done += values.shape[1]

    def __len__(self) -> int:
        return len(self._values)

    def of(self, rows: np.ndarray, numbers: Iterable[int]) -> Iterator[Tensor]:
        """Yield these `rows` of each completion in `numbers`, as `[rows, columns]` tensors."""
        given, missing = self._X[rows], self._missing[rows]
        places, gaps = self._places[rows][missing], np.flatnonzero(missing)
        for number in numbers:
            draw = given.copy()
            draw.ravel()[gaps] = self._values[number, places]
            yield torch.from_numpy(draw)
