"""The steps after training: the final decoder, and its errors on hidden training cells."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from lacuna.core.progress import track
from lacuna.imputers.gplvm.bound import Statistics
from lacuna.imputers.gplvm.decoder import Decoder, chunks
from lacuna.imputers.gplvm.module import BayesianGPLVM

_FOLDS = 5
_ROUNDS = [4, 7, 12]  # A row loses a quarter, a seventh or a twelfth of its cells at a time.
_CELLS_HIDDEN = 150_000


@dataclass
class HiddenCells:
    """The training cells of one column that were hidden and then filled, as scores.

    Attributes:
        truth: Each cell's true score.
        centre, spread: The mean and the SD that the model gave each cell.
        filled: The `[cells, columns]` rows of those cells, as the model filled them.
    """

    truth: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    filled: np.ndarray


class DecoderFit:
    """Fits a decoder to all the training rows, with the kernel of a trained module.

    The module may have seen only minibatches. The rows are taken a chunk at a time.

    Args:
        module: The trained model, which holds the training scores.
        correlated: Whether to learn a full covariance for the noise.
        map_chunks: A function like `map`, which may spread the chunks over threads.

    Attributes:
        decoder: The fitted decoder.
    """

    def __init__(self, module: BayesianGPLVM, correlated: bool, map_chunks: Callable) -> None:
        self.module, self.scores, self.correlated = module, module.table, correlated
        self.map_chunks = map_chunks
        rough = module.decoder()
        found = (rough.infer(self.scores[rows]) for rows in chunks(*self.scores.shape))
        self.mean, self.variance = np.hstack([[own.mean, own.variance] for own in found])
        self.sums = self._statistics(np.arange(len(self.scores)))
        self.decoder = self._decoder(self.sums, np.arange(len(self.scores)))

    def covariance(self) -> np.ndarray:
        """Return the `[columns, columns]` covariance of the scores under the model."""
        rows = slice(None, None, 1 + len(self.scores) // 5000)
        psi1 = self.decoder.kernel.psi1(self.mean[rows], self.variance[rows])
        return np.cov((psi1 @ self.decoder.weights.T).T, bias=True) + self.decoder.covariance

    def hidden_cells(self, groups: np.ndarray, rng: np.random.Generator) -> list[HiddenCells]:
        """Hide each observed cell of some rows once, fill it, and return the results by column.

        The decoder that fills a cell was fitted without the cell's row. Columns with the same
        number in `groups` are hidden together.
        """
        n_rows, width = self.scores.shape
        order = rng.permutation(n_rows)
        tried = order[: max(1000, _CELLS_HIDDEN // width)]
        # In a large table the tried rows are under a fifth of all, so one fold is enough.
        folds = np.array_split(tried, int(np.ceil(_FOLDS * len(tried) / n_rows)))
        found = []
        for fold in track([fold for fold in folds if len(fold)], "Calibrating"):
            others = order[~np.isin(order, fold)][: 4 * len(tried)]
            decoder = self._decoder(self.sums.plus(self._statistics(fold), -1), others)
            rounds = rng.choice(_ROUNDS, (len(fold), 1))
            turns = rng.integers(rounds, size=(len(fold), groups.max() + 1))[:, groups]
            turns[np.isnan(self.scores[fold])] = -1
            each_turn = turns == np.arange(max(_ROUNDS))[:, None, None]
            turn, row = np.nonzero(each_turn.any(axis=2))
            masks = each_turn[turn, row]
            shown = np.where(masks, np.nan, self.scores[fold[row]])
            parts = [shown[part] for part in chunks(*shown.shape)]
            filled = np.hstack(list(self.map_chunks(partial(_filled, decoder), parts)))
            found.append((masks, self.scores[fold[row]], *filled))
        masks, truth, fills, spreads = map(np.concatenate, zip(*found, strict=True))
        cells = [rng.permutation(np.flatnonzero(mask)) for mask in masks.T]
        return [
            HiddenCells(truth[own, column], fills[own, column], spreads[own, column], fills[own])
            for column, own in enumerate(cells)
        ]

    def _statistics(self, rows: np.ndarray) -> Statistics:
        parts = (
            self.module.statistics(self.scores[part], self.mean[part], self.variance[part])
            for part in np.array_split(rows, 1 + len(rows) // 1024)
        )
        return reduce(Statistics.plus, parts)

    def _decoder(self, sums: Statistics, rows: np.ndarray) -> Decoder:
        decoder = self.module.decoder(sums)
        if not self.correlated:
            return decoder
        return decoder.with_correlated_noise(
            self.scores[rows], self.mean[rows], self.variance[rows], self.map_chunks
        )


def _filled(decoder: Decoder, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    found = decoder.infer(scores)
    return found.filled, found.spread(decoder.tail_degrees)
