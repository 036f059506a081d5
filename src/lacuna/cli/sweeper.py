"""Lacuna's sweepers, which Hydra runs as plugins. Their settings are in `conf/hydra/sweeper`.

They stand in for Hydra's own, which end a sweep at a failed job and cannot resume it. Each branch
below refuses a wrong key or path before it makes its slow imports.
"""

from dataclasses import dataclass
from typing import Any, Literal

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from lacuna.cli.launcher import Launcher
from lacuna.config.compose import compose, grid, is_sweep
from lacuna.config.experiment import experiment_config, is_study
from lacuna.config.overrides import group_of, key_of, split_off
from lacuna.config.search import Search
from lacuna.core.errors import LacunaError
from lacuna.core.nested import leaves
from lacuna.core.parameters import Count, Text, check_parameters


@dataclass(kw_only=True)
class BasicSweeper(Sweeper):
    """`hydra/sweeper=basic`, the default: runs a grid, a `search=NAME` or a paper's study."""

    params: Any
    max_batch_size: Count | None = None

    def setup(self, *, hydra_context: HydraContext, task_function: Any, config: DictConfig) -> None:
        """Keep what Hydra hands over. The task function is the `Command` that was typed."""
        check_parameters(self)
        if not isinstance(self.params or {}, dict):
            raise LacunaError("hydra.sweeper.params must map settings to their values")
        self._context, self._command, self._config = hydra_context, task_function, config

    def sweep(self, arguments: list[str]) -> None:
        """Run the sweep. `arguments` hold the choice of experiment file, if one was made."""
        typed = self._command.overrides
        overrides = [
            f"{key}={'null' if value is None else value}"
            for key, value in leaves(self.params or {})
            if key_of(key) not in map(key_of, typed)
        ] + typed
        stated = self._search_settings()
        searches = stated or "search" in map(group_of, overrides)
        if arguments and is_study(experiment_config(overrides)):
            if searches:
                raise LacunaError(
                    "an experiment uses its paper's settings, so it cannot take a search"
                )
            self._study(overrides)
        elif searches:
            self._search(Search.of(overrides, stated))
        else:
            self._grid(overrides)

    def _search_settings(self) -> dict[str, Any]:
        """What this sweeper states about a search, by the names of `Search`'s fields."""
        return {}

    def _grid(self, overrides: list[str]) -> None:
        jobs = grid(overrides)
        configs = [compose(job) for job in jobs]
        if any(key_of(each) == "experiment" and is_sweep(each) for each in overrides):
            plain = experiment_config([]).hydra
            for own in (experiment_config(job).hydra for job in jobs):
                if (own.sweeper, own.launcher) != (plain.sweeper, plain.launcher):
                    raise LacunaError(
                        f"experiment={own.runtime.choices.experiment} sets a sweeper or launcher "
                        "of its own, so it needs a command of its own"
                    )
        launcher = self._launcher(jobs[0])

        from lacuna.cli.grid import run_grid

        run_grid(overrides, jobs, configs, launcher)

    def _search(self, search: Search) -> None:
        launcher = self._launcher(search.example)

        from lacuna.cli.search import run_search

        run_search(search, launcher)

    def _study(self, overrides: list[str]) -> None:
        source, _ = split_off("dataset", [each for each in overrides if not is_sweep(each)])
        source = source if "dataset" in map(key_of, source) else []
        compose(source)
        launcher = self._launcher(source)

        from lacuna.cli.study import run_study

        run_study(overrides, launcher)

    def _launcher(self, example: list[str]) -> Launcher:
        own: Any = OmegaConf.to_container(self._config.hydra.overrides.hydra)
        launcher = Launcher(self._context, [*own, *example], self._command.config_dir)
        launcher.workers = min(launcher.workers, self.max_batch_size or launcher.workers)
        return launcher


@dataclass(kw_only=True)
class OptunaSweeper(BasicSweeper):
    """`hydra/sweeper=optuna`: runs a search, and takes the keys of Hydra's Optuna plugin."""

    sampler: Any
    n_trials: Count | None
    n_jobs: Count | None
    metric: Text | None
    direction: Literal["minimize", "maximize"] | None
    storage: Text | None
    study_name: Text | None
    max_failure_rate: Any
    custom_search_space: Any

    def _search_settings(self) -> dict[str, Any]:
        if self.max_failure_rate != 1:
            raise LacunaError(
                "a failed trial never ends a search; leave out hydra.sweeper.max_failure_rate"
            )
        if self.custom_search_space is not None:
            raise LacunaError(
                "a search cannot use hydra.sweeper.custom_search_space; give its space in "
                "hydra.sweeper.params"
            )
        sampler = dict(self.sampler)
        stated = {
            "seed": sampler.pop("seed", None),
            "sampler": sampler,
            "trials": self.n_trials,
            "parallel": self.n_jobs,
            "metric": self.metric,
            "direction": self.direction,
            "storage": self.storage,
            "study_name": self.study_name,
        }
        return {name: value for name, value in stated.items() if value is not None}
