"""What a model, an imputer or an embedding may offer, whichever package it is from."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

from sklearn.utils import Tags


@runtime_checkable
class Estimator(Protocol):
    """Anything that follows scikit-learn's interface."""

    def __sklearn_tags__(self) -> Tags: ...


@runtime_checkable
class TakesRoles(Protocol):
    """A model that is told each column's role, as its parameter `roles`."""

    roles: Sequence[str] | None

    def set_params(self, **params: Any) -> Any: ...


@runtime_checkable
class GivesPosterior(Protocol):
    """An imputer that says how sure it is, as `GPLVMImputer` does."""

    def posterior(self, X: Any) -> Any: ...


@runtime_checkable
class HasLossCurve(Protocol):
    """A fitted estimator that kept its loss at each step of training."""

    curve_: list[float]
