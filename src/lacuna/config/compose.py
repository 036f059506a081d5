"""From overrides to the config of a job, or to the jobs of a grid."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import MISSING, DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from lacuna.config.groups import CONFIG_MODULE, CONFIG_NAME, choices, keys_of
from lacuna.config.mistakes import explain, suggestion
from lacuna.config.quoting import literal, quoted
from lacuna.core.errors import LacunaError
from lacuna.core.nested import leaves


def compose(
    overrides: Sequence[str], config_dir: str | None = None, complete: bool = True
) -> DictConfig:
    """The resolved config of one job. `config_dir` holds the user's own config files."""
    overrides = with_config_dir(overrides, config_dir)
    with hydra_context():
        try:
            config = _resolved(
                hydra.compose(CONFIG_NAME, list(overrides), return_hydra_config=True)
            )
        except (HydraException, OmegaConfBaseException) as error:
            raise LacunaError(explain(error, overrides)) from error
    return completed(config) if complete else config


def completed(config: DictConfig) -> DictConfig:
    """The same config, if nothing in it is left to set and its paths exist."""
    if unset := sorted(OmegaConf.missing_keys(config)):
        raise LacunaError(f"{unset[0]} must be set")
    for key, value in leaves(OmegaConf.to_container(config, resolve=True)):
        if (
            key.endswith((".path", "_path"))
            and value is not None
            and not Path(str(value)).expanduser().exists()
        ):
            raise LacunaError(f"{key}: {value} does not exist")
    return config


def check_for_any_dataset(overrides: Sequence[str]) -> None:
    """Refuse the `dataset.*` overrides that no choice of data set would take."""
    known = {f"dataset.{key}" for n in choices("dataset") for key in keys_of("dataset", n)}
    for key in (override.partition("=")[0] for override in overrides):
        if key not in known and not key.startswith(("+", "~")):
            raise LacunaError(f"there is no setting {key!r}{suggestion(key, known)}")
    compose([f"++{each.lstrip('+')}" for each in overrides if not each.startswith("~")])


def grid(overrides: Sequence[str]) -> list[list[str]]:
    """The overrides of each job in a sweep."""
    from hydra._internal.core_plugins.basic_sweeper import BasicSweeper

    with hydra_context():
        try:
            parser = OverridesParser.create(GlobalHydra.instance().config_loader())
            return BasicSweeper.split_arguments(parser.parse_overrides(list(overrides)), None)[0]
        except HydraException as error:
            raise LacunaError(explain(error, overrides)) from error


def is_sweep(override: str) -> bool:
    with hydra_context():
        try:
            parser = OverridesParser.create(GlobalHydra.instance().config_loader())
            return parser.parse_override(override).is_sweep_override()
        except HydraException as error:
            raise LacunaError(f"cannot read {override!r} as key=value") from error


def with_config_dir(overrides: Sequence[str], config_dir: str | None) -> list[str]:
    if not config_dir:
        return list(overrides)
    if not Path(config_dir).is_dir():
        raise LacunaError(f"--config-dir: {config_dir} is not a folder")
    return [*overrides, f"hydra.searchpath=[{quoted(f'file://{Path(config_dir).absolute()}')}]"]


@contextmanager
def hydra_context() -> Iterator[None]:
    """The caller's own Hydra, if it has one, is set aside meanwhile."""
    current = GlobalHydra.instance().hydra
    if current and any(CONFIG_MODULE in each.path for each in current.config_loader.get_sources()):
        yield
        return
    GlobalHydra.instance().clear()
    try:
        with hydra.initialize_config_module(CONFIG_MODULE, "lacuna"):
            yield
    finally:
        GlobalHydra.instance().hydra = current


def _resolved(config: DictConfig) -> DictConfig:
    """The job's own settings, with `${hydra:...}` read as it would be inside the job."""
    if config.hydra.job.chdir:
        raise LacunaError("hydra.job.chdir would part each run from the store and relative paths")
    context = HydraConfig.instance()
    outer = context.cfg
    context.set_config(config)
    try:
        job = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        # Resolved in place, a user's text that looks like an interpolation would be read again.
        resolved = OmegaConf.create(literal(OmegaConf.to_container(job, resolve=True)))
        for key in OmegaConf.missing_keys(job):
            OmegaConf.update(resolved, key, MISSING)
        return resolved
    finally:
        context.cfg = outer
