"""What a search varies and how, whether `search=NAME` or `hydra/sweeper=optuna` asked for it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

from hydra.core.override_parser.types import IntervalSweep, Override, Transformer
from hydra.utils import instantiate
from omegaconf import OmegaConf

from lacuna.config.compose import compose, is_sweep, parse
from lacuna.config.groups import choices
from lacuna.config.overrides import applicable, group_of, key_of, split_off
from lacuna.core.errors import ChoiceError, LacunaError
from lacuna.core.parameters import Count, Seed, Text, check_parameters

_SEARCHABLE = ("model", "imputer", "features", "scaling")
# These need nothing but the earlier trials, which is what lets a search resume exactly.
_SAMPLERS = {
    f"optuna.samplers.{kind}Sampler": f"hydra/sweeper/sampler={kind.lower()}"
    for kind in ("TPE", "Random", "GP")
}


@dataclass
class Search:
    """The settings of one search.

    Attributes:
        fixed: The overrides that every trial gets.
        space: The overrides that vary, in Hydra's sweep grammar.
        trials: How many trials the study has in the end, failed ones included.
        metric: The tuning score to optimise. None is the task's main metric.
        parallel: How many trials run at once. None leaves it to the launcher.
        storage: The URL of Optuna's database. None is a file in the search's folder.
        seed: The sampler's seed.
        sampler: The config of Optuna's sampler, without its seed.
        study_name: The study's name in the database. None names it by what it searches.
        direction: The direction that the user stated, which must agree with the metric.
        is_named: Whether `search=NAME` gave its model and space.
    """

    fixed: list[Text] = field(default_factory=list)
    space: list[Text] = field(default_factory=list)
    trials: Count = 20
    metric: Text | None = None
    parallel: Count | None = None
    storage: Text | None = None
    seed: Seed = 0
    sampler: Any = field(default_factory=lambda: {"_target_": "optuna.samplers.TPESampler"})
    study_name: Text | None = None
    direction: Literal["minimize", "maximize"] | None = None
    is_named: bool = False

    @classmethod
    def of(cls, overrides: Sequence[str], stated: Mapping[str, Any] | None = None) -> Self:
        """Read a search from a command's overrides, and refuse one that cannot work.

        A range among the overrides joins the space of `search=NAME`, and a single value leaves it.

        Args:
            stated: Values for this class's fields that come from `hydra.sweeper`.
        """
        own, others = split_off("search", overrides)
        search = cls(**_settings(own, stated or {}))
        check_parameters(search)
        if search.sampler["_target_"] not in _SAMPLERS:
            raise ChoiceError("a search cannot resume with that sampler", [*_SAMPLERS.values()])
        given, ranges = set(map(key_of, others)), list(filter(is_sweep, others))
        own_model = [each for each in search.fixed if key_of(each) == "model"]
        usual = [each for each in search.space if key_of(each) not in given]
        search.fixed = [each for each in search.fixed if key_of(each) not in given]
        search.fixed += [each for each in others if each not in ranges]
        search.space = ranges
        with search.offering_searches():
            suited = applicable(usual, compose(search.example))
        if "model" in given and set(own_model).isdisjoint(others) and suited != usual:
            lacking = key_of(min(set(usual) - set(suited)))
            instead = _searches_for(others) + own_model or ["its own search"]
            raise ChoiceError(f"that model has no {lacking}", instead)
        search.space = suited + ranges
        search._check_space()
        return search

    @property
    def example(self) -> list[str]:
        """The overrides of one job that stands for all trials in the checks before the first."""
        return [*self.fixed, *(_first(each) for each in self.space if key_of(each) == "model")]

    def distributions(self) -> dict[str, Any]:
        """Return Optuna's distribution for each key of the space."""
        try:
            return {each.get_key_element(): _distribution(each) for each in map(parse, self.space)}
        except ValueError as error:
            raise LacunaError(f"cannot search that range: {error}") from None

    def new_sampler(self, seed: int) -> Any:
        """Return a new Optuna sampler with this seed."""
        return instantiate(self.sampler, seed=seed, _execution_whitelist_=list(_SAMPLERS))

    @contextmanager
    def offering_searches(self) -> Iterator[None]:
        """Where a refusal of `search=NAME` offers other models, offer their searches instead."""
        try:
            yield
        except ChoiceError as error:
            if self.is_named and (instead := _searches_for(error.choices)):
                raise ChoiceError(error.cause, instead) from None
            raise

    def _check_space(self) -> None:
        """Refuse a space that is empty, or has a key that does not exist or must not vary."""
        if not self.space:
            raise LacunaError(
                "no setting has a range, so nothing is left to search; give one such as "
                "'model.C=tag(log,interval(0.01,10))'"
            )
        for each in self.space:
            if group_of(each) not in _SEARCHABLE:
                groups = ", ".join(_SEARCHABLE)
                raise LacunaError(f"a search varies only {groups}, not {key_of(each)}")
            if not is_sweep(each):
                raise LacunaError(f"search.space gives {key_of(each)} only one value")
        compose([*self.fixed, *map(_first, self.space)], complete=False)  # finds a mistyped key


def _searches_for(overrides: Sequence[str]) -> list[str]:
    return [f"search={name}" for name in choices("search") if f"model={name}" in overrides]


def _settings(own: Sequence[str], stated: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of `search=NAME`, if it is given, and over them those of the sweeper."""
    if not own:
        return dict(stated)
    if any(map(is_sweep, own)):
        raise LacunaError("one command runs one search; give search and its keys a single value")
    if twice := [name for name in stated if f"search.{name}" in map(key_of, own)]:
        raise LacunaError(f"search.{twice[0]} is also set under hydra.sweeper; keep one of them")
    from_file: Any = OmegaConf.to_container(compose([each.lstrip("+") for each in own]).search)
    if unknown := set(from_file) - {each.name for each in fields(Search)}:
        raise LacunaError(f"there is no setting 'search.{min(unknown)}'")
    return {**from_file, **stated, "is_named": True}


def _first(override: str) -> str:
    """The override with the first value of its range in place of the range."""
    parsed = parse(override)
    sweep = parsed.value()
    values = [sweep.start] if isinstance(sweep, IntervalSweep) else parsed.sweep_string_iterator()
    return f"{parsed.get_key_element()}={next(iter(values))}"


def _distribution(override: Override) -> Any:
    from optuna import distributions  # it imports NumPy, which a mistyped key should not wait for

    sweep: Any = override.value()
    tags: set[str] = getattr(sweep, "tags", set())
    if unused := tags - ({"log"} if override.is_interval_sweep() else set()):
        raise ValueError(f"the tag {min(unused)} has no effect; only an interval takes one, log")
    if override.is_interval_sweep():
        is_whole = isinstance(sweep.start, int)
        kind = distributions.IntDistribution if is_whole else distributions.FloatDistribution
        return kind(sweep.start, sweep.end, log="log" in tags)
    values: Any = list(override.sweep_iterator(Transformer.encode))
    if override.is_range_sweep() and not sweep.transformers:  # a sampler can use their order
        low, high, step = min(values), max(values), abs(sweep.step)
        if isinstance(low, int):
            return distributions.IntDistribution(low, high, step=int(step))
        return distributions.FloatDistribution(low, high, step=float(step))
    return distributions.CategoricalDistribution(values)
