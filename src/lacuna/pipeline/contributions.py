"""How far each variable moves a prediction, for any model."""

import warnings

import numpy as np
import pandas as pd

from lacuna.core.blocks import Blocks
from lacuna.models.imputing import ImputingHead
from lacuna.pipeline.pipeline import Pipeline

_CELLS_AT_ONCE, _ROWS_TO_AVERAGE = 10_000_000, 1000


def contributions(pipeline: Pipeline, training: Blocks, blocks: Blocks) -> pd.DataFrame:
    """For each row and variable, the size of the change when it is set to its training mean.

    That is in probability, or in the label's unit. The variable's part of an embedding changes
    with it. Among several classes it is the probability that moves from one to another.
    """
    some = training.take(training.ids[:: 1 + len(training) // _ROWS_TO_AVERAGE])
    X, known = blocks.matrix(dense=True), some.matrix(dense=True)
    if isinstance(pipeline.head_, ImputingHead):
        X = pipeline.head_.cells(X.astype(float)).mean  # or each change would move the other gaps
    with warnings.catch_warnings(action="ignore"):  # of an empty column
        means = np.nan_to_num(np.nanmean(known, axis=0))
    codes, names = pd.factorize(np.array(pipeline.representation.variables(blocks), object))
    usual, changes = pipeline.output(X).reshape(len(X), -1), []
    size = max(1, _CELLS_AT_ONCE // X.size)
    for start in range(0, len(names), size):
        replaced = np.arange(len(names))[start : start + size, None, None] == codes
        changed = pipeline.output(np.where(replaced, means, X).reshape(-1, X.shape[1]))
        changes.append(np.abs(changed.reshape(-1, *usual.shape) - usual).sum(axis=2))
    return pd.DataFrame(np.vstack(changes).T / min(usual.shape[1], 2), blocks.ids, names)
