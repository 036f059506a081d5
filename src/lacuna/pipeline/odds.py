"""A logistic regression's odds ratios, in the predictors' own names and units."""

import numpy as np
import pandas as pd

from lacuna.core.blocks import Blocks
from lacuna.core.schema import CATEGORIES, DESCRIPTOR_BLOCKS
from lacuna.pipeline.parts import GivesOddsRatios
from lacuna.pipeline.pipeline import Pipeline


def odds_ratios(pipeline: Pipeline, blocks: Blocks) -> pd.DataFrame | None:
    """The model's odds ratios, if it has any. Each is for a rise of `per` in its term."""
    if not isinstance(pipeline.model_, GivesOddsRatios):
        return None
    table, about = pipeline.model_.odds_ratios(), blocks.describe()
    names = about["name"].mask(about["block"] == CATEGORIES, about["column"]).tolist()
    states = np.where(about["block"].isin(DESCRIPTOR_BLOCKS), " missing", " never measured")
    gaps, units = (about["variable"] + states).tolist(), about["unit"].tolist()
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
    names_classes = table["class"].dtype == "str"
    return table.reset_index(drop=True).drop(columns=[] if names_classes else "class")
