"""EP-md: graph embeddings that represent missing data (Malone et al. 2018)."""

from typing import Any, Literal

from lacuna.models.embedded import EmbeddedModel
from lacuna.models.epmd.estimator import EPMD
from lacuna.models.epmd.graphs import GivenEdges, NearestNeighbours
from lacuna.models.epmd.text_graph import AdmissionText

__all__ = ["EPMD", "AdmissionText", "GivenEdges", "NearestNeighbours", "with_head"]


def with_head(
    head: Any, representation: Literal["embedded", "combined"], **settings: Any
) -> EmbeddedModel:
    """`model=epmd`, whose config has EP-md's settings at its top level."""
    return EmbeddedModel(EPMD(**settings), head, representation)
