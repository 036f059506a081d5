"""EP-md: graph embeddings that represent missing data (Malone et al. 2018)."""

from typing import Any, Literal

from lacuna.core.errors import LacunaError
from lacuna.core.parameters import check_parameters
from lacuna.models.embedded import EmbeddedModel
from lacuna.models.epmd.estimator import EPMD
from lacuna.models.epmd.graphs import GivenEdges, NearestNeighbours
from lacuna.models.epmd.text_graph import AdmissionText

__all__ = ["EPMD", "AdmissionText", "GivenEdges", "NearestNeighbours", "with_head"]


def with_head(
    head: Any, representation: Literal["embedded", "combined"], C: Any = None, **settings: Any
) -> EmbeddedModel:
    """`model=epmd`, whose config has EP-md's settings at its top level. `C` is the head's."""
    if C is not None:
        if getattr(head, "C", "absent") is not None:
            raise LacunaError("C stands for head.C, which is already set or does not exist")
        check_parameters(head.set_params(C=C))
    return EmbeddedModel(EPMD(**settings), head, representation)
