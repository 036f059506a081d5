"""`search=NAME`: its settings, its space, and the job that every trial starts from."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, Self

from hydra.errors import HydraException
from omegaconf import OmegaConf

from lacuna.config.compose import compose, is_sweep
from lacuna.config.groups import choices
from lacuna.config.overrides import applicable, group_of, key_of, split_off
from lacuna.core.errors import LacunaError
from lacuna.core.parameters import Count, Seed, Text, check_parameters

_SEARCHABLE = ("model", "imputer", "features", "scaling")


@dataclass
class Search:
    """`space` has overrides in Hydra's sweep grammar; `fixed` go to every trial as they are."""

    fixed: list[Text]
    space: list[Text]
    trials: Count
    metric: Literal["auroc", "auprc", "brier", "mc_auroc", "mae"] | None
    parallel: Count | None
    storage: Text | None
    seed: Seed

    @classmethod
    def of(cls, overrides: Sequence[str], config_dir: str | None) -> Self:
        """A range on the command line joins the space, and a single value leaves it."""
        own, others = split_off("search", overrides)
        if any(map(is_sweep, own)):
            raise LacunaError(
                "one command runs one search; give search and its keys a single value"
            )
        ranges = [override for override in others if is_sweep(override)]
        settings: Any = OmegaConf.to_container(
            compose([o.lstrip("+") for o in own], config_dir).search
        )
        search, given = cls(**settings), set(map(key_of, others))
        check_parameters(search)
        own_model = [o for o in search.fixed if key_of(o) == "model"]
        search.fixed = [o for o in search.fixed if key_of(o) not in given]
        search.fixed += [override for override in others if override not in ranges]
        usual = [each for each in search.space if key_of(each) not in given]
        with offering_searches():
            suited = applicable(usual, compose(search.fixed, config_dir))
        if "model" in given and set(own_model).isdisjoint(others) and suited != usual:
            lacking = key_of(min(set(usual) - set(suited)))
            searches = [f"search={name}" for name in choices("search") if f"model={name}" in others]
            instead = " or ".join(searches + own_model) or "its own search"
            raise LacunaError(f"that model has no {lacking}; use {instead}")
        search.space = suited + ranges
        if odd := [each for each in search.space if group_of(each) not in _SEARCHABLE]:
            raise LacunaError(
                f"a search varies only {', '.join(_SEARCHABLE)}, not {key_of(odd[0])}"
            )
        if not search.space:
            raise LacunaError("every setting of this search is given, so nothing is left to search")
        return search

    def distributions(self) -> dict[str, Any]:
        from hydra_plugins.hydra_optuna_sweeper._impl import create_params_from_overrides

        try:
            found, single, _ = create_params_from_overrides(self.space)
        except (ValueError, AssertionError, NotImplementedError, HydraException) as error:
            raise LacunaError(f"search.space: {str(error).splitlines()[0]}") from None
        if single:
            raise LacunaError(f"search.space gives {min(single)} only one value")
        return found


@contextmanager
def offering_searches() -> Iterator[None]:
    """A search brings its model, so a refusal that offers other models offers their searches."""
    try:
        yield
    except LacunaError as error:
        cause, *models = re.split(r"(?: or)? model=", str(error))
        if not (searches := [f"search={name}" for name in models if name in choices("search")]):
            raise
        raise LacunaError(f"{cause} {' or '.join(searches)}") from None
