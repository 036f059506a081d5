"""Marks of which numeric descriptors are missing, which filling the gaps would hide."""

from dataclasses import replace
from typing import Self

import numpy as np

from lacuna.core.blocks import Blocks
from lacuna.core.schema import NUMBERS
from lacuna.features.step import Step

_MARKS = "gaps in numbers"  # the name of the new block


class GapMarks(Step):
    """Adds a mark for each numeric descriptor that has gaps in training.

    The others get a column of zeros, so that a mark is scaled as its number is.
    """

    def fit(self, blocks: Blocks) -> Self:
        numbers = blocks.by_name.get(NUMBERS)
        self.marked_ = np.flatnonzero(np.isnan(numbers.values).any(axis=0) if numbers else [])
        return self

    def transform(self, blocks: Blocks) -> Blocks:
        if not self.shows_gaps:
            return blocks
        numbers = blocks.by_name[NUMBERS]
        marks = np.zeros_like(numbers.values)
        marks[:, self.marked_] = 2 * np.isnan(numbers.values[:, self.marked_])  # an SD of up to 1
        block = replace(numbers, values=marks, role="mark", naming="{variable} missing", units=None)
        return replace(blocks, by_name=blocks.by_name | {_MARKS: block})

    @property
    def shows_gaps(self) -> bool:
        return len(self.marked_) > 0
