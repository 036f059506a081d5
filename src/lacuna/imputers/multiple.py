"""Multiple imputation: a Gibbs sampler of chained Bayesian regressions, with a model of the label.

docs/imputation.md describes the method, and what it was measured to do.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from lacuna.core.limits import JOINT_COLUMNS
from lacuna.core.progress import track
from lacuna.imputers.coding import Category, Number, coded
from lacuna.imputers.column_samplers import CategorySampler, ColumnSampler, Design, NumberSampler
from lacuna.imputers.label_models import LabelModel, label_model

_WARM_UP = 3  # rounds that are thrown away


def draw_tables(
    table: pd.DataFrame, labels: pd.Series | None, count: int, seed: int
) -> Iterator[pd.DataFrame]:
    """`count` random completions of `table`, for Rubin's rules. An empty column stays empty.

    Args:
        table: Numbers and categories, with gaps.
        labels: Each row's outcome, by the table's index; it may have gaps too. Give classes as
            text, since over five numbers are taken as a quantity. Without labels, the drawn
            values have no relation to the outcome but through the other columns.
    """
    label = None
    if labels is not None and labels.nunique() > 1:
        label = label_model(labels.reindex(table.index), table)
    columns = {
        name: coded(column, with_tails=label is not None and label.locates(column))
        for name, column in table.items()
        if column.notna().any()
    }
    varying = sum(len(column.values) > 1 for column in columns.values())
    JOINT_COLUMNS.check(varying, "draws", "drop the columns that your analysis does not need")

    def tables() -> Iterator[pd.DataFrame]:  # apart, so that a refusal comes before any work
        chain = _Chain(list(columns.values()), label, len(table), np.random.default_rng(seed))
        for number in track(range(-_WARM_UP, count), "Drawing tables"):
            chain.advance()
            if number < 0:
                chain.set_pace()
            else:
                drawn = dict(zip(columns, chain.values(), strict=True))
                yield table.fillna(pd.DataFrame(drawn, table.index))

    return tables()


class _Chain:
    """Draws coefficients and gaps in turn, starting from observed values taken at random."""

    def __init__(
        self,
        columns: list[Category | Number],
        label: LabelModel | None,
        n_rows: int,
        rng: np.random.Generator,
    ) -> None:
        self.label, self.rng = label, rng
        self.columns = [
            replace(column, terms=np.c_[column.terms, label.bend(column, rng)])
            if label and isinstance(column, Number)
            else column
            for column in columns
        ]
        self.codes = [
            np.where(own.codes < 0, rng.choice(own.codes[own.codes >= 0], n_rows), own.codes)
            for own in columns
        ]
        pairs = list(zip(self.columns, self.codes, strict=True))
        self.design = Design(n_rows, [column.terms[codes] for column, codes in pairs])
        self.samplers: list[ColumnSampler] = [
            NumberSampler(column, codes, self.design, place)
            if isinstance(column, Number)
            else CategorySampler(column, codes, self.design, place)
            for (column, codes), place in zip(pairs, self.design.places, strict=True)
            if (column.codes < 0).any() and len(column.values) > 1
        ]
        self.set_pace()

    def values(self) -> list[np.ndarray]:
        return [own.values[codes] for own, codes in zip(self.columns, self.codes, strict=True)]

    def set_pace(self) -> None:
        for sampler in self.samplers:
            if isinstance(sampler, NumberSampler):
                sampler.set_pace()

    def advance(self) -> None:
        """One round, after which the table is nearly independent of the one before."""
        sweeps = max((sampler.visits for sampler in self.samplers), default=0)
        for sweep in range(sweeps):
            if self.label:
                self.label.draw(self.design.matrix, self.rng)
            for sampler in self.samplers:
                if sweep * sampler.visits % sweeps < sampler.visits:  # spreads its visits evenly
                    sampler.step(self.label, self.rng)
