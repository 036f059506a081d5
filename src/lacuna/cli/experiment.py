"""`lacuna [overrides]` and `lacuna -m [overrides]`: check every job, then let Hydra run them."""

import os
import sys
from pathlib import Path
from typing import NoReturn

import hydra
from hydra._internal.utils import get_args_parser
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from lacuna.config.compose import CONFIG_MODULE, CONFIG_NAME, compose, grid, quote_path
from lacuna.core.errors import LacunaError


def refuse(error: Exception) -> NoReturn:
    print(f"lacuna: {error}", file=sys.stderr)
    sys.exit(2)


def run_experiments(arguments: list[str]) -> None:
    options = get_args_parser().parse_intermixed_args(arguments)
    quoted = {typed: quote_path(typed, options.multirun) for typed in options.overrides}
    only_shows = options.help or options.hydra_help or options.cfg or options.info
    if not (only_shows or options.shell_completion):
        overrides = [quoted[typed] for typed in options.overrides]
        _check(grid(overrides) if options.multirun else [overrides], options.config_dir)
        os.environ["HYDRA_FULL_ERROR"] = "1"  # errors reach `main`, which words them
    sys.argv[1:] = [quoted.get(argument, argument) for argument in arguments]
    hydra.main(f"pkg://{CONFIG_MODULE}", CONFIG_NAME, execution_whitelist=["lacuna.*"])(_job)()


def _check(jobs: list[list[str]], config_dir: str | None) -> None:
    configs = [compose(overrides, config_dir) for overrides in jobs]

    from lacuna.config.build import build
    from lacuna.pipeline.completion import Completion

    for config in configs:
        if build(config).completion != Completion():
            raise LacunaError("out, draws and use_label are for the command lacuna impute")


def _job(config: DictConfig) -> None:
    from lacuna import api
    from lacuna.cli.terminal import print_result, progress_bars
    from lacuna.config.build import build

    job = HydraConfig.get()
    folder = Path(job.runtime.output_dir)
    experiment = build(config)
    try:
        with progress_bars():
            result = api.run(experiment, folder)
    except (LacunaError, OSError) as error:
        if job.mode == RunMode.MULTIRUN:
            raise  # Hydra adds a line that says which job it was
        refuse(error)
    title = experiment.tracking.run_name
    if job.mode == RunMode.MULTIRUN:
        title = f"Job {job.job.num}: {title} ({' '.join(job.overrides.task)})"
    print_result(result, title, folder)
