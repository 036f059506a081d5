"""`lacuna describe [overrides]`: the cohort that a run with these overrides would study."""

import argparse

from lacuna.config.compose import compose, quote_path


def describe(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("lacuna describe", description="Show a cohort and its gaps.")
    parser.add_argument("overrides", nargs="*", help="key=value, as for a run")
    parser.add_argument("--config-dir", help="a folder with config files of your own")
    options = parser.parse_intermixed_args(arguments)
    config = compose([quote_path(typed) for typed in options.overrides], options.config_dir)

    from lacuna import api
    from lacuna.cli.terminal import print_description, progress_bars
    from lacuna.config.build import build

    with progress_bars():
        description = api.describe(build(config))
    print_description(description)
