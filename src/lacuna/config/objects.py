"""How the objects that a Python user passes take the place of a config's groups."""

import copy
from collections.abc import Collection
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from omegaconf import DictConfig, OmegaConf
from sklearn.base import BaseEstimator, clone

from lacuna.config.groups import choice_building
from lacuna.sources.base import Source


def nearest_choice(group: str, part: Any) -> str | None:
    """The choice that builds this object's class or one of its bases, and so sets its defaults."""
    own = (kind for kind in type(part).__mro__ if kind.__module__.startswith("lacuna."))
    return next(filter(None, (choice_building(group, kind.__name__) for kind in own)), None)


def with_settings(source: Source, config: DictConfig, stated: Collection[str]) -> Source:
    """A copy of a source with the config's value for each setting that its maker left out.

    That is how a task's own defaults reach it. The `stated` settings win in any case.
    """
    source = copy.copy(source)
    configured: Any = OmegaConf.to_container(config, resolve=True)
    for name, value in configured.items():
        if name in stated or (name != "_target_" and name not in source.given):
            setattr(source, name, value)
        elif name in source.given:
            setattr(source, name, _plain(getattr(source, name)))
    return source


def seeded(estimator: Any, seed: int) -> Any:
    """A copy of an estimator in which each `random_state` that was left open is `seed`."""
    if not isinstance(estimator, BaseEstimator):
        return estimator
    settings = estimator.get_params().items()
    unset = [key for key, value in settings if key.endswith("random_state") and value is None]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed))


def as_config(part: Any) -> Any:
    """An object's class and settings as plain values, to be recorded. Data are never copied."""
    match part := _plain(part):
        case None | bool() | int() | float() | str():
            return part
        case list():
            return list(map(as_config, part))
        case dict():
            return {str(key): as_config(value) for key, value in part.items()}
        case BaseEstimator():
            settings = part.get_params(deep=False)
        case _ if is_dataclass(part) and type(part).__module__.startswith("lacuna."):
            settings = {field.name: getattr(part, field.name) for field in fields(part)}
        case _:  # it may hold patients' records, so only its scalar settings are recorded
            attributes = getattr(part, "__dict__", {}).items()
            settings = {k: v for k, v in attributes if np.isscalar(v) and not k.startswith("_")}
    return {"_target_": f"{type(part).__module__}.{type(part).__name__}", **as_config(settings)}


def _plain(value: Any) -> Any:
    """Paths as text and sequences as lists, as a config would give them."""
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, tuple | set | range | pd.Index | np.ndarray | np.generic):
        return value.tolist() if hasattr(value, "tolist") else list(value)
    return value
