"""What a paper needs beside a model's scores. docs/publishing.md is the guide to it."""

from typing import Any

import numpy as np

from lacuna.pipeline.pipeline import Pipeline
from lacuna.protocols.pooling import Design


def sample_size(pipeline: Pipeline, design: Design, tuning: dict[str, float]) -> dict[str, Any]:
    """Return the least sample size for this fitted pipeline, or nothing where no rule applies.

    The actual size is that of the model which the run saves: after folds, it has every patient.
    """
    [first, *others] = design.divisions
    labels = design.labels if others else design.labels.loc[first.labelled]
    patients = design.cohort.patients.loc[labels.index].to_numpy()
    found = design.target.sample_size(labels.to_numpy(), patients, parameters(pipeline), tuning)
    return found and found | {"is_regression": pipeline.is_regression}


def parameters(pipeline: Pipeline) -> int:
    """Return the number of a regression's coefficients, or of any other model's input columns."""
    if pipeline.is_regression:
        return int(np.any(pipeline.model_.coef_, axis=0).sum())
    return pipeline.preprocessing.width_
