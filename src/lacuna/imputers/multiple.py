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

_WARM_UP = 3  # The tables of this many first rounds are thrown away.


def draw_tables(
    table: pd.DataFrame, labels: pd.Series | None, count: int, seed: int
) -> Iterator[pd.DataFrame]:
    """Yield `count` random completions of `table`, to be analysed and pooled by Rubin's rules.

    Observed cells are kept, and a column without any value stays empty.

    Args:
        table: A data frame of numbers and categories, with gaps.
        labels: Each row's outcome, matched by the table's index; it may have gaps too. Give
            classes as text, since over five distinct numbers are taken as a quantity. With None,
            the drawn values are related to the outcome only through the other columns, which
            biases their coefficients towards zero.
        count: The number of completed tables.
        seed: The seed of all random draws.

    Example:
        >>> table = pd.DataFrame({"age": [50, 61, 72, 83], "sex": ["f", None, "m", "m"]})
        >>> died = pd.Series(["no", "no", "yes", "yes"])
        >>> [int(drawn["sex"].count()) for drawn in draw_tables(table, died, count=3, seed=0)]
        [4, 4, 4]
    """
    label = None
    if labels is not None and labels.nunique() > 1:
        label = label_model(labels.reindex(table.index), table)
    columns = {
        name: coded(column, with_tails=label is not None and label.reveals_tails_of(column))
        for name, column in table.items()
        if column.notna().any()
    }
    varying = sum(len(column.values) > 1 for column in columns.values())
    JOINT_COLUMNS.check(varying, "draws", "drop the columns that your analysis does not need")

    # An inner generator lets the checks above run at the call, before any iteration.
    def tables() -> Iterator[pd.DataFrame]:
        chain = _GibbsSampler(
            list(columns.values()), label, len(table), np.random.default_rng(seed)
        )
        for number in track(range(-_WARM_UP, count), "Drawing tables"):
            chain.advance()
            if number < 0:
                chain.choose_visits()
            else:
                drawn = dict(zip(columns, chain.values(), strict=True))
                yield table.fillna(pd.DataFrame(drawn, table.index))

    return tables()


class _GibbsSampler:
    """Draws coefficients and gaps in turn. Each gap starts as a random observed value."""

    def __init__(
        self,
        columns: list[Category | Number],
        label: LabelModel | None,
        n_rows: int,
        rng: np.random.Generator,
    ) -> None:
        self.label, self.rng = label, rng
        self.columns = [
            replace(column, terms=np.c_[column.terms, label.square_term(column, rng)])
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
        self.choose_visits()

    def values(self) -> list[np.ndarray]:
        """Return each column's values as they are currently completed."""
        return [own.values[codes] for own, codes in zip(self.columns, self.codes, strict=True)]

    def choose_visits(self) -> None:
        """Let each column's sampler decide how many steps it needs in a round."""
        for sampler in self.samplers:
            if isinstance(sampler, NumberSampler):
                sampler.choose_visits()

    def advance(self) -> None:
        """Run one round, after which the table is nearly independent of the one before."""
        sweeps = max((sampler.visits for sampler in self.samplers), default=0)
        for sweep in range(sweeps):
            if self.label:
                self.label.draw(self.design.matrix, self.rng)
            for sampler in self.samplers:
                # This spreads each sampler's visits evenly over the sweeps.
                if sweep * sampler.visits % sweeps < sampler.visits:
                    sampler.step(self.label, self.rng)
