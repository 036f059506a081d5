"""Commands that take a run's overrides and do something else with them."""

import argparse
from collections.abc import Sequence

from omegaconf import DictConfig

from lacuna.config.compose import compose
from lacuna.config.experiment import experiment_config
from lacuna.config.overrides import key_of
from lacuna.config.quoting import quote_path
from lacuna.config.unused import check_for_describe, check_for_impute, without_effect_on_describe
from lacuna.core.outputs import csv_path


def describe(arguments: list[str]) -> None:
    """`lacuna describe`: print the cohort that a run with these arguments would study."""
    options = _options("describe", "Show a cohort and its gaps.", arguments)
    check_for_describe(options.overrides)
    config = _config(options)

    from lacuna import api
    from lacuna.cli.terminal import print_description, progress_bars
    from lacuna.config.build import build

    experiment = build(config)
    with progress_bars():
        description = api.describe(experiment)
    print_description(description, experiment.source.episode_noun)
    if unused := without_effect_on_describe(options.overrides):
        print(f"Only dataset and task shape this description, not {', '.join(unused)}.")


def impute(arguments: list[str]) -> None:
    """`lacuna impute`: write the data set's table with its gaps filled."""
    purpose = "Fill a table's gaps: dataset=... out=FILE.csv [imputer=...] [draws=M]"
    options = _options("impute", purpose, arguments)
    check_for_impute(options.overrides)
    config = _config(options, "hydra/command=impute")
    csv_path(config.out, "impute")

    from lacuna import api
    from lacuna.cli.terminal import progress_bars
    from lacuna.config.build import build

    experiment = build(config)
    with progress_bars():
        notices = api.impute(experiment)
    print(*notices, sep="\n")


def _options(command: str, purpose: str, arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(f"lacuna {command}", description=purpose)
    parser.add_argument("overrides", nargs="*", help="key=value, as for a run")
    parser.add_argument("--config-dir", "-cd", help="a folder with config files of your own")
    return parser.parse_intermixed_args(arguments)


def _config(options: argparse.Namespace, *defaults: str) -> DictConfig:
    if "experiment" in map(key_of, options.overrides):
        experiment_config(options.overrides, options.config_dir)  # refuses a file of the wrong form
    return compose([*defaults, *map(quote_path, options.overrides)], options.config_dir)
