"""Features as a data frame, for a scikit-learn pipeline that does its own preprocessing."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from lacuna.core.blocks import Blocks
from lacuna.core.schema import CATEGORIES
from lacuna.features.step import Step


@dataclass(repr=False, eq=False)
class NamedColumns(Step):
    """The last step before such a pipeline. It changes nothing, and learns the columns' names.

    Args:
        categories_as_text: Whether a category is one column of text, and not one-hot columns.
    """

    categories_as_text: bool

    def fit(self, blocks: Blocks) -> Self:
        about = blocks.describe()
        self.is_level_ = (about["block"] == CATEGORIES).to_numpy()
        self.names_ = about["name"].mask(self.is_level_, about["column"]).tolist()
        self.variables_ = about["variable"].tolist()
        return self

    def transform(self, blocks: Blocks) -> Blocks:
        return blocks

    def frame(self, X: np.ndarray) -> pd.DataFrame:
        """The dense matrix of these blocks as a data frame."""
        frame = pd.DataFrame(X, columns=self.names_, dtype=float)
        if not self.categories_as_text:
            return frame
        one_hot, fields = frame.loc[:, self.is_level_], np.array(self.variables_)[self.is_level_]
        categories = {}
        for field in map(str, dict.fromkeys(fields)):
            own = one_hot.loc[:, fields == field]
            levels = own.idxmax(axis="columns").str.removeprefix(f"{field}=")
            categories[field] = levels.where(own.any(axis="columns"))
        return pd.concat([frame.loc[:, ~self.is_level_], pd.DataFrame(categories)], axis="columns")

    def typical(self, X: np.ndarray) -> np.ndarray:
        """A typical row. Its numbers occur in `X`, since the pipeline may take them for codes."""
        return np.where(self.is_level_, X.mean(axis=0), np.nanquantile(X, 0.5, 0, method="lower"))
