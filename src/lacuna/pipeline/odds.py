"""A logistic regression's odds ratios, in the predictors' own names and units."""

import numpy as np
import pandas as pd

from lacuna.core.blocks import Blocks
from lacuna.core.schema import CATEGORIES, DESCRIPTOR_BLOCKS
from lacuna.pipeline.parts import GivesOddsRatios
from lacuna.pipeline.pipeline import Pipeline


def odds_ratios(pipeline: Pipeline, blocks: Blocks) -> pd.DataFrame | None:
    """`per` is the rise in the predictor that the ratio is for. None if the head has no ratios."""
    if not isinstance(pipeline.head_, GivesOddsRatios):
        return None
    stage, table = pipeline.representation, pipeline.head_.odds_ratios()
    variables, names, units = stage.variables(blocks), stage.names(blocks), list[float]()
    gaps: list[str] = []
    for block, columns in blocks.layout.items():
        state = "missing" if block in DESCRIPTOR_BLOCKS else "never measured"
        gaps += [f"{name} {state}" for name in variables[len(gaps) : len(gaps) + len(columns)]]
        if block == CATEGORIES:
            names[len(units) : len(units) + len(columns)] = columns
        inverse_sds = stage.standardiser_.inverse_sds_.get(block, np.zeros(len(columns)))
        units += list(np.sqrt(len(columns)) / np.where(inverse_sds > 0, inverse_sds, np.nan))
    terms, pers = [], []
    for columns, step in zip(table.pop("columns"), table.pop("step"), strict=True):
        if np.isnan(step):
            terms.append(" and ".join(dict.fromkeys(gaps[at] for at in columns)))
        else:
            terms.append(names[columns[0]])
        pers.append(step * units[columns[0]])
    table.insert(1, "term", terms)
    table.insert(2, "per", pers)
    table.insert(3, "versus", [names[at] if at >= 0 else None for at in table.pop("reference")])
    return table.reset_index(drop=True).drop(columns=[] if pipeline.classes else "class")
