"""What a prediction could be, over the values that an episode's gaps could hold."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri

from lacuna.core.blocks import Blocks
from lacuna.core.schema import CATEGORIES
from lacuna.pipeline.pipeline import Pipeline

# Of 199 draws, another falls below the 10th, or above the 190th, with a chance of exactly 5%.
_DRAWS, _RANK = 199, 10
_DRAWS_TO_RANK = 600
_CELLS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Ranges:
    """Each prediction's limits, and how far measuring each missing predictor should narrow them."""

    low: np.ndarray
    high: np.ndarray
    narrowing: pd.DataFrame


class GapDraws:
    """Draws values for some samples' gaps, to see how far each prediction could move.

    Numbers are drawn together from the imputer's posterior. A category, which the imputer does
    not model, is drawn by its shares in training.

    Args:
        blocks: Standardised, as `Preprocessing.standardised` gives them.
    """

    def __init__(self, pipeline: Pipeline, blocks: Blocks) -> None:
        self._pipeline, self._blocks, stage = pipeline, blocks, pipeline.preprocessing
        self._numbers = blocks.numbers()
        self._missing = getattr(stage.imputer_, "gaps", np.isnan)(self._numbers)
        numeric = Blocks(blocks.ids, blocks.of_kind("numeric"))
        self._owners = _positions(numeric.variables)
        categorical = Blocks(blocks.ids, blocks.of_kind("categorical"))
        self._fields = _positions(categorical.variables)
        self._unknown = {
            field: blocks.by_name[CATEGORIES].values[:, columns].sum(axis=1) == 0
            for field, columns in self._fields.items()
        }

    def ranges(self, predictions: np.ndarray, outputs: np.ndarray, ranked: bool) -> Ranges:
        """The 90% range of each prediction, whose column in the model's output is in `outputs`."""
        low, high = predictions.copy(), predictions.copy()
        names = [*self._owners, *self._fields]
        explained = np.full((len(low), len(names) * ranked), np.nan)
        count = _DRAWS_TO_RANK if ranked else _DRAWS
        levels = self._levels(count)
        imputer: Any = self._pipeline.preprocessing.imputer_
        for rows in self._gappy_rows(count):
            numbers = imputer.posterior(self._numbers[rows]).sample(count)
            drawn = self._outputs(rows, numbers, levels)[:, range(len(rows)), outputs[rows]]
            ordered = np.sort(drawn[:_DRAWS], axis=0)
            limits = ordered[[_RANK - 1, -_RANK]]
            if any(step.shows_gaps for step in self._pipeline.preprocessing.steps):
                # Such a model learns that the sick get more tests, which shifts every draw. A gap
                # that stays a gap brings no shift, so the range must hold without it too.
                centred = self._pipeline.target_.shifted(
                    limits, ordered[_DRAWS // 2], predictions[rows]
                )
                limits = np.vstack([limits, centred])
            low[rows] = np.minimum(low[rows], limits.min(axis=0))
            high[rows] = np.maximum(high[rows], limits.max(axis=0))
            for place, row in enumerate(rows if ranked else ()):
                explained[row] = self._explained(row, numbers[:, place], levels, drawn[:, place])
        narrowing = (high - low)[:, None] * (1 - np.sqrt(1 - explained))
        return Ranges(low, high, pd.DataFrame(narrowing, self._blocks.ids, names * ranked))

    def _gappy_rows(self, count: int) -> Iterator[np.ndarray]:
        rows = np.flatnonzero(np.any([self._missing.any(axis=1), *self._unknown.values()], axis=0))
        size = max(1, _CELLS_AT_ONCE // (count * self._pipeline.preprocessing.width_))
        return (rows[start : start + size] for start in range(0, len(rows), size))

    def _levels(self, count: int) -> dict[str, np.ndarray]:
        """For each category, the column that each draw gives a row without one."""
        shares, found = self._pipeline.preprocessing.level_shares_, {}
        for seed, (field, columns) in enumerate(self._fields.items()):
            if self._unknown[field].any():
                chances = shares[columns] / shares[columns].sum()
                found[field] = np.random.default_rng(seed).choice(columns, count, p=chances)
        return found

    def _outputs(
        self, rows: np.ndarray, numbers: np.ndarray, levels: dict[str, np.ndarray]
    ) -> np.ndarray:
        """`[draws, rows, outputs]` for these rows with their gaps filled."""
        count, every = len(numbers), np.tile(rows, len(numbers))
        blocks = self._blocks.rows(every).with_numbers(numbers.reshape(len(every), -1))
        if levels:
            known = blocks.by_name[CATEGORIES].values
            places, fields = np.nonzero(np.column_stack([self._unknown[f][every] for f in levels]))
            columns = np.array([*levels.values()])[fields, places // len(rows)]
            drawn = sparse.csr_array(
                (np.ones(len(places), known.dtype), (places, columns)), known.shape
            )
            blocks = blocks.with_values({CATEGORIES: known + drawn})
        pipeline = self._pipeline
        output = pipeline.output(pipeline.matrix(pipeline.preprocessing.finished(blocks)))
        return output.reshape(count, len(rows), -1)

    def _explained(
        self, row: int, numbers: np.ndarray, levels: dict[str, np.ndarray], drawn: np.ndarray
    ) -> list[float]:
        """The share of the draws' variance that each missing predictor accounts for.

        It includes what a measurement would tell about the other gaps.
        """
        # Ranks keep a few extreme draws of a small risk from deciding.
        scores, shares = ndtri(pd.Series(drawn).rank().to_numpy() / (len(drawn) + 1)), []
        for columns in self._owners.values():
            own = np.nan_to_num(numbers[:, columns[self._missing[row, columns]]].astype(float))
            shares.append(_r_squared(np.hstack([own, own**2]), scores) if own.size else np.nan)
        for field, unknown in self._unknown.items():
            flags = levels[field][:, None] == np.unique(levels[field]) if unknown[row] else None
            shares.append(np.nan if flags is None else _r_squared(flags, scores))
        return shares


def _positions(names: list[str]) -> dict[str, np.ndarray]:
    found: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        found.setdefault(name, []).append(position)
    return {name: np.array(positions) for name, positions in found.items()}


def _r_squared(X: np.ndarray, y: np.ndarray) -> float:
    """Adjusted, so that a predictor does not gain by its number of columns."""
    X, y = X - X.mean(axis=0), y - y.mean()
    weights, _, rank, _ = np.linalg.lstsq(X, y, rcond=1e-8)
    left = np.square(y - X @ weights).sum() / (len(y) - 1 - rank)
    return float(np.clip(1 - left / y.var(ddof=1), 0, 1)) if y.any() else 0.0
