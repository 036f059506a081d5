"""`lacuna [-m] [overrides]`: checks the arguments, then hands a run or a sweep to Hydra."""

import argparse
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from lacuna.cli.hydra_files import HYDRA_WRITES_NOTHING, HydraFiles
from lacuna.cli.sweeper import BasicSweeper, OptunaSweeper
from lacuna.config.compose import completed, is_sweep, load, resolved
from lacuna.config.experiment import experiment_config, is_study
from lacuna.config.groups import CONFIG_MODULE, CONFIG_NAME, choices, keys_of
from lacuna.config.overrides import group_of, key_of, split_off, without_needless_plus
from lacuna.config.quoting import quote_path
from lacuna.config.unused import refuse_unused
from lacuna.core.errors import ChoiceError, LacunaError

_SWEEPER = "hydra/sweeper"


def refuse(error: Exception) -> NoReturn:
    """Print the error as one line, and exit with status 2."""
    print(f"lacuna: {error}", file=sys.stderr)
    sys.exit(2)


@dataclass
class Command:
    """Lacuna as Hydra's task function. Hydra calls it for a single run, or gives it to a sweeper.

    Attributes:
        overrides: Those of a sweep's jobs. They bypass Hydra's first composition, which would
            refuse `model=linear,svm model.C=1` because the default model has no `C`.
        config_dir: The folder with the user's own config files.
        hydra_files: Where a single run's `.hydra` files go.
    """

    overrides: list[str] = field(default_factory=list)
    config_dir: str | None = None
    hydra_files: HydraFiles = field(default_factory=HydraFiles)

    def __call__(self, config: DictConfig) -> None:
        from lacuna import api
        from lacuna.cli.terminal import print_result, progress_bars
        from lacuna.config.build import build
        from lacuna.protocols.folder import check_run_folder

        experiment, folder = build(config), Path(HydraConfig.get().runtime.output_dir)
        try:
            check_run_folder(folder, "hydra.run.dir")
            self.hydra_files.write(config)
            with progress_bars():
                result = api.run(experiment, folder)
        except (LacunaError, OSError) as error:
            refuse(error)  # here, since Hydra would add a line of its own
        print_result(result, experiment.tracking.run_name, folder)


def run_experiments(arguments: list[str]) -> None:
    """Do what `lacuna ARGUMENTS` asks: a single run, a sweep, or one of Hydra's displays."""
    options, other_flags = _parser().parse_known_intermixed_args(arguments)
    shows = other_flags or options.cfg or options.info
    sweeps = not shows and _asks_for_a_sweep(options)
    typed = {
        each: quote_path(without_needless_plus(each), sweeps and group_of(each) != "hydra")
        for each in options.overrides
    }
    overrides = [typed[each] for each in options.overrides]
    arguments = [typed.get(each, each) for each in arguments]
    if shows:
        _start_hydra(Command(), arguments)
    elif not sweeps:
        _run_once(overrides, options.config_dir, arguments)
    elif options.config_name or options.config_path:
        raise LacunaError("a sweep takes its own config files from --config-dir only")
    else:
        _sweep(overrides, options.config_dir)


def _parser() -> argparse.ArgumentParser:
    """A parser for those of Hydra's flags that take a value or start a run."""
    parser = argparse.ArgumentParser("lacuna", add_help=False)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--multirun", "-m", action="store_true")
    parser.add_argument("--run", "-r", action="store_true")
    parser.add_argument("--info", "-i", nargs="?", const="all")
    parser.add_argument("--cfg", "-c")
    parser.add_argument("--package", "-p")
    parser.add_argument("--config-dir", "-cd")
    parser.add_argument("--config-name", "-cn")
    parser.add_argument("--config-path", "-cp")
    parser.add_argument("--experimental-rerun")
    return parser


def _asks_for_a_sweep(options: argparse.Namespace) -> bool:
    given = {key_of(each): each.partition("=")[2] for each in options.overrides}
    if options.multirun or given.get("hydra.mode") == "MULTIRUN" or "search" in given:
        return True
    if "experiment" not in given:
        return False
    config = experiment_config(options.overrides, options.config_dir)
    file_decides = not options.run and "hydra.mode" not in given
    return is_study(config) or (file_decides and config.hydra.mode == RunMode.MULTIRUN)


def _run_once(overrides: list[str], config_dir: str | None, arguments: list[str]) -> None:
    refuse_unused("a single run", overrides)
    config = load(overrides, config_dir)
    job = completed(resolved(config))

    from lacuna.config.build import build_run

    build_run(job)
    if config.hydra.sweeper.get("params") and "hydra.mode=RUN" not in overrides:
        print("This is a single run, which does not use hydra.sweeper.params; add -m to sweep.")
    command = Command(hydra_files=HydraFiles(config.hydra.output_subdir))
    _start_hydra(command, [*arguments, "hydra.mode=RUN", HYDRA_WRITES_NOTHING])


def _sweep(overrides: list[str], config_dir: str | None) -> None:
    own, overrides = split_off("hydra", overrides)
    if {"hydra.run.dir", "hydra.sweep.dir"} <= set(map(key_of, own)):
        raise LacunaError("hydra.run.dir and hydra.sweep.dir both name a sweep's folder; give one")
    own = [re.sub(r"^\+*hydra\.run\.dir=", "hydra.sweep.dir=", each) for each in own]
    overrides += [each for each in own if key_of(each) == "hydra.searchpath"]
    # An experiment file may choose the sweeper and the launcher.
    own += [each for each in overrides if key_of(each) == "experiment" and not is_sweep(each)]
    _check_sweeper(load(own, config_dir).hydra)
    for sweeper in (BasicSweeper, OptunaSweeper):
        Plugins.instance().register(sweeper)
    flags = ["--multirun", *(["--config-dir", config_dir] if config_dir else [])]
    _start_hydra(Command(overrides, config_dir), [*flags, *own, "hydra.mode=MULTIRUN"])


def _check_sweeper(settings: DictConfig) -> None:
    """Refuse a sweeper that is not Lacuna's, and a key that the chosen one does not have."""
    chosen = settings.runtime.choices[_SWEEPER]
    if chosen not in choices(_SWEEPER):
        cause = f"{_SWEEPER}={chosen} would get no scores from Lacuna's jobs"
        raise ChoiceError(cause, [f"{_SWEEPER}={name}" for name in choices(_SWEEPER)])
    for key in set(settings.sweeper) - set(keys_of(_SWEEPER, chosen)):
        owners = [f"{_SWEEPER}={n}" for n in choices(_SWEEPER) if key in keys_of(_SWEEPER, n)]
        raise ChoiceError(f"{_SWEEPER}={chosen} has no setting hydra.sweeper.{key!s}", owners)


def _start_hydra(command: Command, arguments: Sequence[str]) -> None:
    """Run Hydra on these arguments, and let its errors reach `main` as one line."""
    main = hydra.main(f"pkg://{CONFIG_MODULE}", CONFIG_NAME, execution_whitelist=["lacuna.*"])
    as_typed, sys.argv = sys.argv, ["lacuna", *arguments]
    try:
        with env_override({"HYDRA_FULL_ERROR": "1"}):
            main(command)()
    except (HydraException, OmegaConfBaseException) as error:
        raise LacunaError(str(error.__cause__ or error).strip().partition("\n")[0]) from error
    finally:
        sys.argv = as_typed
