"""Commands that take a run's overrides and do something else with them."""

import argparse
from typing import TYPE_CHECKING

from lacuna.config.compose import compose
from lacuna.config.quoting import quote_path
from lacuna.core.outputs import csv_path

if TYPE_CHECKING:
    from lacuna.config.build import Experiment


def describe(arguments: list[str]) -> None:
    experiment = _experiment("describe", "Show a cohort and its gaps.", arguments)

    from lacuna import api
    from lacuna.cli.terminal import print_description, progress_bars

    with progress_bars():
        description = api.describe(experiment)
    print_description(description)


def impute(arguments: list[str]) -> None:
    purpose = "Fill a table's gaps: dataset=... out=FILE.csv [imputer=...] [draws=M]"
    experiment = _experiment(
        "impute", purpose, arguments, ("imputer", "gplvm"), ("features", "summary")
    )

    from lacuna import api
    from lacuna.cli.terminal import progress_bars

    with progress_bars():
        notices = api.impute(experiment)
    print(*notices, sep="\n")


def _experiment(
    command: str, purpose: str, arguments: list[str], *defaults: tuple[str, str]
) -> "Experiment":
    parser = argparse.ArgumentParser(f"lacuna {command}", description=purpose)
    parser.add_argument("overrides", nargs="*", help="key=value, as for a run")
    parser.add_argument("--config-dir", help="a folder with config files of your own")
    options = parser.parse_intermixed_args(arguments)
    given = {typed.partition("=")[0] for typed in options.overrides}
    overrides = [f"{key}={value}" for key, value in defaults if key not in given]
    config = compose([*overrides, *map(quote_path, options.overrides)], options.config_dir)
    if command == "impute":
        csv_path(config.out, command)

    from lacuna.config.build import build

    return build(config)
