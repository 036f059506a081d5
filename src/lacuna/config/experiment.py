"""Tells the two kinds of file in the group `experiment` apart.

A paper's study lists its jobs under `parts`. Any other file is Hydra's usual experiment file,
which starts with `# @package _global_` and holds plain settings.
"""

from collections.abc import Sequence

from omegaconf import DictConfig

from lacuna.config.compose import load
from lacuna.config.overrides import key_of
from lacuna.core.errors import LacunaError


def experiment_config(overrides: Sequence[str], config_dir: str | None = None) -> DictConfig:
    """Return the config that the chosen experiment file gives by itself, with Hydra's settings."""
    own = [each for each in overrides if key_of(each) in ("experiment", "hydra.searchpath")]
    config = load(own, config_dir)
    if "experiment" in config and not is_study(config):
        raise LacunaError(
            "an experiment file must begin with the line '# @package _global_', and have no "
            "setting called experiment"
        )
    if "search" in config:
        raise LacunaError("give search=NAME and its settings as arguments, not in an experiment")
    return config


def check_one_sweeper(jobs: Sequence[Sequence[str]]) -> None:
    """Refuse a grid over several experiment files, if one of them sets a sweeper or launcher."""
    chosen = {each for job in jobs for each in job if key_of(each) == "experiment"}
    if len(chosen) > 1:
        plain = experiment_config([]).hydra
        for job in jobs:
            own = experiment_config(job).hydra
            if (own.sweeper, own.launcher) != (plain.sweeper, plain.launcher):
                raise LacunaError(
                    f"experiment={own.runtime.choices.experiment} sets a sweeper or launcher of "
                    "its own, so it needs a command of its own"
                )


def is_study(config: DictConfig) -> bool:
    """Return whether the config's experiment is a study with jobs of its own, like a paper's."""
    return isinstance(config.get("experiment"), DictConfig) and "parts" in config.experiment
