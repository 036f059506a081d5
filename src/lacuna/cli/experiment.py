"""`lacuna [-m] [overrides]`: a single run, a grid, a search or a paper's study."""

import os
import re
import sys
from pathlib import Path
from typing import NoReturn

import hydra
from hydra._internal.utils import get_args_parser
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from lacuna.cli.hydra_files import HYDRA_WRITES_NOTHING, HydraFiles
from lacuna.config.compose import compose, hydra_context, is_sweep
from lacuna.config.groups import CONFIG_MODULE, CONFIG_NAME
from lacuna.config.overrides import group_of, key_of, split_off
from lacuna.config.quoting import quote_path
from lacuna.config.search import Search
from lacuna.config.unused import check_for_one_run
from lacuna.core.errors import LacunaError


def refuse(error: Exception) -> NoReturn:
    print(f"lacuna: {error}", file=sys.stderr)
    sys.exit(2)


def run_experiments(arguments: list[str]) -> None:
    options = get_args_parser().parse_intermixed_args(arguments)
    multirun = options.multirun or "hydra.mode=MULTIRUN" in options.overrides
    quoted = {
        typed: quote_path(typed, multirun and group_of(typed) != "hydra")
        for typed in options.overrides
    }
    shows = options.help or options.hydra_help or options.cfg or options.info
    runs = not (shows or options.shell_completion)
    if runs:
        overrides = [quoted[typed] for typed in options.overrides]
        if multirun or {"search", "experiment"} & set(map(group_of, overrides)):
            if options.config_name or options.config_path:
                raise LacunaError("a sweep takes its own config files from --config-dir only")
            return _sweep(overrides, options.config_dir)
        check_for_one_run(overrides)
        config = compose(overrides, options.config_dir)

        from lacuna.config.build import build_run

        build_run(config)
        os.environ["HYDRA_FULL_ERROR"] = "1"  # errors reach `main`, which words them
    sys.argv[1:] = [quoted.get(argument, argument) for argument in arguments]
    if runs:
        sys.argv.append(HYDRA_WRITES_NOTHING)

    def job(config: DictConfig) -> None:
        _job(config, HydraFiles.of(options.overrides))

    return hydra.main(f"pkg://{CONFIG_MODULE}", CONFIG_NAME, execution_whitelist=["lacuna.*"])(
        job
    )()


def _sweep(overrides: list[str], config_dir: str | None) -> None:
    from lacuna.cli.grid import run_grid
    from lacuna.cli.launcher import Launcher

    own, overrides = split_off("hydra", overrides)
    if {"hydra.run.dir", "hydra.sweep.dir"} <= set(map(key_of, own)):
        raise LacunaError("hydra.run.dir and hydra.sweep.dir both name a sweep's folder; give one")
    own = [re.sub(r"^\+*hydra\.run\.dir=", "hydra.sweep.dir=", override) for override in own]
    groups = set(map(group_of, overrides))
    if {"search", "experiment"} <= groups:
        raise LacunaError("an experiment uses its paper's settings, so it cannot take a search")
    with hydra_context():  # each branch refuses a wrong key or path before its slow imports
        if "search" in groups:
            search = Search.of(overrides, config_dir)
            launcher = Launcher(own, config_dir)

            from lacuna.cli.search import run_search
            from lacuna.cli.sweep_folder import check_search_files

            has_own_storage = search.storage is not None
            check_search_files(
                launcher.folder, search.trials, has_own_storage, launcher.hydra_files
            )
            run_search(search, launcher, config_dir)
        elif "experiment" in groups:
            source, _ = split_off("dataset", [o for o in overrides if not is_sweep(o)])
            if "dataset" in map(key_of, source):
                compose(source, config_dir)
            launcher = Launcher(own, config_dir)

            from lacuna.cli.study import run_study
            from lacuna.cli.sweep_folder import check_study_files

            check_study_files(launcher.folder)
            run_study(overrides, launcher, config_dir)
        else:
            run_grid(overrides, own, config_dir)


def _job(config: DictConfig, hydra_files: HydraFiles) -> None:
    from lacuna import api
    from lacuna.cli.terminal import print_result, progress_bars
    from lacuna.config.build import build
    from lacuna.protocols.folder import check_run_folder

    experiment, folder = build(config), Path(HydraConfig.get().runtime.output_dir)
    try:
        check_run_folder(folder, "hydra.run.dir")
        hydra_files.write(config)
        with progress_bars():
            result = api.run(experiment, folder)
    except (LacunaError, OSError) as error:
        refuse(error)
    print_result(result, experiment.tracking.run_name, folder)
