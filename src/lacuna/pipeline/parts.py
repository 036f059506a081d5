"""What a head, an imputer or an embedding may offer, whichever package it is from."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import pandas as pd
from sklearn.utils import Tags


@runtime_checkable
class Estimator(Protocol):
    def __sklearn_tags__(self) -> Tags: ...


@runtime_checkable
class TakesRoles(Protocol):
    """A head that is told each column's role, as its parameter `roles`."""

    roles: Sequence[str] | None

    def set_params(self, **params: Any) -> Any: ...


@runtime_checkable
class GivesOddsRatios(Protocol):
    def odds_ratios(self) -> pd.DataFrame: ...


@runtime_checkable
class GivesPosterior(Protocol):
    def posterior(self, X: Any) -> Any: ...


@runtime_checkable
class HasLossCurve(Protocol):
    curve_: list[float]
