"""Multiple imputation: a Gibbs sampler of chained Bayesian regressions, with a model of the label.

docs/imputation.md describes the method, and what it was measured to do.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.random import Generator

from lacuna.core.limits import JOINT_COLUMNS
from lacuna.core.progress import track
from lacuna.imputers.coding import Category, Number, coded
from lacuna.imputers.column_samplers import CategorySampler, ColumnSampler, Design, NumberSampler
from lacuna.imputers.label_models import LabelModel, label_model

DRAWING = "Drawing tables"  # the activity that has one step for each draw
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

    rng = np.random.default_rng(seed)
    for name, own in columns.items():
        if label and isinstance(own, Number):
            columns[name] = replace(own, terms=np.c_[own.terms, label.square_term(own, rng)])
    # The generator is a function of its own, so that the check above runs at the call.
    return _gibbs_sample(table, columns, label, count, rng)


def _gibbs_sample(
    table: pd.DataFrame,
    columns: dict[str, Category | Number],
    label: LabelModel | None,
    count: int,
    rng: Generator,
) -> Iterator[pd.DataFrame]:
    """Draw coefficients and gaps in turn. Each gap starts as a random observed value."""
    codes = {
        name: np.where(own.codes < 0, rng.choice(own.codes[own.codes >= 0], len(table)), own.codes)
        for name, own in columns.items()
    }
    design = Design(len(table), [own.terms[codes[name]] for name, own in columns.items()])
    samplers: list[ColumnSampler] = [
        NumberSampler(own, codes[name], design, place)
        if isinstance(own, Number)
        else CategorySampler(own, codes[name], design, place)
        for (name, own), place in zip(columns.items(), design.places, strict=True)
        if (own.codes < 0).any() and len(own.values) > 1
    ]
    for _ in track(range(_WARM_UP), "Warming up for the draws"):
        _choose_visits(samplers)
        _run_round(samplers, label, design, rng)
    _choose_visits(samplers)
    for _ in track(range(count), DRAWING):
        _run_round(samplers, label, design, rng)
        drawn = {name: own.values[codes[name]] for name, own in columns.items()}
        yield table.fillna(pd.DataFrame(drawn, table.index))


def _choose_visits(samplers: list[ColumnSampler]) -> None:
    for sampler in samplers:
        if isinstance(sampler, NumberSampler):
            sampler.choose_visits()


def _run_round(
    samplers: list[ColumnSampler], label: LabelModel | None, design: Design, rng: Generator
) -> None:
    """Take enough steps that the table is nearly independent of the one before."""
    sweeps = max((sampler.visits for sampler in samplers), default=0)
    for sweep in range(sweeps):
        if label:
            label.draw(design.matrix, rng)
        for sampler in samplers:
            # This spreads each sampler's visits evenly over the sweeps.
            if sweep * sampler.visits % sweeps < sampler.visits:
                sampler.step(label, rng)
