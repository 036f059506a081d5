"""Commands that take a run's overrides and do something else with them."""

import argparse

from omegaconf import DictConfig

from lacuna.config.compose import compose
from lacuna.config.quoting import quote_path
from lacuna.core.outputs import csv_path


def describe(arguments: list[str]) -> None:
    config = _config("describe", "Show a cohort and its gaps.", arguments)

    from lacuna import api
    from lacuna.cli.terminal import print_description, progress_bars
    from lacuna.config.build import build

    experiment = build(config)
    with progress_bars():
        description = api.describe(experiment)
    print_description(description)


def impute(arguments: list[str]) -> None:
    purpose = "Fill a table's gaps: dataset=... out=FILE.csv [imputer=...] [draws=M]"
    config = _config("impute", purpose, arguments, imputer="gplvm", features="summary")
    csv_path(config.out, "impute")

    from lacuna import api
    from lacuna.cli.terminal import progress_bars
    from lacuna.config.build import build

    experiment = build(config)
    with progress_bars():
        notices = api.impute(experiment)
    print(*notices, sep="\n")


def _config(command: str, purpose: str, arguments: list[str], **defaults: str) -> DictConfig:
    parser = argparse.ArgumentParser(f"lacuna {command}", description=purpose)
    parser.add_argument("overrides", nargs="*", help="key=value, as for a run")
    parser.add_argument("--config-dir", help="a folder with config files of your own")
    options = parser.parse_intermixed_args(arguments)
    given = {typed.partition("=")[0] for typed in options.overrides}
    overrides = [f"{key}={value}" for key, value in defaults.items() if key not in given]
    return compose([*overrides, *map(quote_path, options.overrides)], options.config_dir)
