"""Turns arrays and data frames into `Blocks`, reading new rows as the training rows were read."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from lacuna.core.blocks import Block, Blocks
from lacuna.core.errors import LacunaError
from lacuna.core.limits import refuse_extremes

DESCRIPTOR_BLOCKS = NUMBERS, CATEGORIES = "numbers", "categories"


@dataclass(frozen=True)
class Schema:
    """Which columns of a table are numbers, categories, or (in a sparse matrix) word counts.

    A data frame's columns are found by name, and an array's by position.
    """

    numbers: list[str]
    categories: list[str]
    words: list[str]

    @classmethod
    def of(cls, table: Any) -> Self:
        """The schema that the types of this table's columns imply."""
        if sparse.issparse(table):
            return cls([], [], [str(column) for column in range(table.shape[1])])
        frame = _frame(table).infer_objects()
        numbers = list(frame.select_dtypes(["number", "bool"]))
        return cls(numbers, list(frame.columns.drop(numbers)), [])

    def blocks(self, table: Any) -> Blocks:
        """This table as blocks, or a refusal if it lacks one of the schema's columns."""
        names = [*self.numbers, *self.categories, *self.words]
        if not isinstance(table, pd.DataFrame) and np.shape(table)[1:] != (len(names),):
            raise LacunaError(f"expected {len(names)} columns, not the shape {np.shape(table)}")
        if self.words:
            words = Block("words", self.words, sparse.csr_array(table, dtype=np.float32))
            refuse_extremes(words.values, "the input")
            return Blocks(pd.RangeIndex(words.values.shape[0]), {"words": words})
        frame = _frame(table)
        if absent := [name for name in names if name not in frame]:
            raise LacunaError(f"the column {absent[0]!r} is missing")
        by_name = {}
        if self.numbers:
            by_name[NUMBERS] = Block.numeric(frame[self.numbers])
        if self.categories:
            by_name[CATEGORIES] = Block.categorical(frame[self.categories])
        return Blocks(frame.index, by_name)


def as_blocks(data: Any, schema: Schema | None = None) -> Blocks:
    """`Blocks` as they are; a table read by `schema`, or else by its own column types."""
    return data if isinstance(data, Blocks) else (schema or Schema.of(data)).blocks(data)


def _frame(table: Any) -> pd.DataFrame:
    return pd.DataFrame(table).rename(columns=str)
