"""Lacuna's sweepers, which Hydra runs as plugins. Their settings are in `conf/hydra/sweeper`.

They stand in for Hydra's own, which end a sweep at a failed job and cannot resume it. Each branch
below refuses a wrong key or path before it makes its slow imports.
"""

from dataclasses import dataclass
from typing import Any

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from lacuna.config.compose import compose, grid, is_sweep
from lacuna.config.experiment import check_one_sweeper, experiment_config, is_study
from lacuna.config.overrides import group_of, key_of, split_off
from lacuna.config.search import Search
from lacuna.core.errors import LacunaError
from lacuna.core.nested import leaves
from lacuna.core.parameters import Count, check_parameters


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
                raise LacunaError("an experiment has its paper's settings; it cannot take a search")
            source, _ = split_off("dataset", [each for each in overrides if not is_sweep(each)])
            compose(source := source if "dataset" in map(key_of, source) else [])

            from lacuna.cli.study import run_study

            run_study(overrides, self._launcher(source))
        elif searches:
            search = Search.of(overrides, stated)

            from lacuna.cli.search import run_search

            run_search(search, self._launcher(search.example))
        else:
            jobs = grid(overrides)
            configs = list(map(compose, jobs))
            check_one_sweeper(jobs)

            from lacuna.cli.grid import run_grid

            run_grid(overrides, jobs, configs, self._launcher(jobs[0]))

    def _search_settings(self) -> dict[str, Any]:
        """What this sweeper states about a search, by the names of `Search`'s fields."""
        return {}

    def _launcher(self, example: list[str]) -> Any:
        from lacuna.cli.launcher import Launcher

        own: Any = OmegaConf.to_container(self._config.hydra.overrides.hydra)
        launcher = Launcher(self._context, [*own, *example], self._command.config_dir)
        launcher.workers = min(launcher.workers, self.max_batch_size or launcher.workers)
        return launcher


@dataclass(kw_only=True)
class OptunaSweeper(BasicSweeper):
    """`hydra/sweeper=optuna`: runs a search, and takes the keys of Hydra's Optuna plugin."""

    n_trials: Count | None
    n_jobs: Count | None
    sampler: Any
    metric: Any
    direction: Any
    storage: Any
    study_name: Any
    max_failure_rate: Any

    def _search_settings(self) -> dict[str, Any]:
        if self.max_failure_rate != 1:
            raise LacunaError(
                "a failed trial never ends a search; leave out hydra.sweeper.max_failure_rate"
            )
        stated = {"trials": self.n_trials, "parallel": self.n_jobs}
        stated["seed"] = self.sampler.pop("seed", None)
        for name in ("sampler", "metric", "direction", "storage", "study_name"):
            stated[name] = getattr(self, name)
        return {name: value for name, value in stated.items() if value is not None}
