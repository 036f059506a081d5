"""From overrides to a config, with one clear line for whatever is wrong with them."""

import difflib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from omegaconf import MISSING, DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from lacuna.core.errors import LacunaError
from lacuna.core.nested import leaves

CONFIG_MODULE, CONFIG_NAME = "lacuna.conf", "config"
_PATH_OVERRIDE = re.compile(
    r"(?P<key>out|[^=]*(?:path|dir|tracking\.run_name|tracking\.experiment|protocol\.by"
    r"|(?:dataset|external)\.(?:label|id|patient|time|end|\w*sheet|event_\w+)))=(?P<value>[^'\"].*)",
    re.DOTALL,
)


def quote_path(override: str, sweep: bool = False) -> str:
    """Quote a path or name: Hydra's grammar refuses bare spaces, accents and brackets."""
    match = _PATH_OVERRIDE.fullmatch(override)
    if not match or match["value"] == "null" or override.startswith("-"):
        return override
    path = match["value"]
    paths = path.split(",") if sweep else [path]
    if os.path.exists(os.path.expanduser(path)):
        paths = [literal(path)]
    return f"{match['key']}={','.join(map(quoted, paths))}"


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def literal(text: Any) -> Any:
    """So that OmegaConf reads no text in it as an interpolation, or as a value yet to be set."""
    if isinstance(text, dict):
        return {key: literal(each) for key, each in text.items()}
    if not isinstance(text, str):
        return list(map(literal, text)) if isinstance(text, list) else text
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", re.sub(r"^(\\*\?\?\?)$", r"\\\1", text))


def as_override(key: str, value: Any) -> str:
    def written(value: Any) -> str:
        if isinstance(value, str | Path):
            return quoted(literal(str(value)))
        if isinstance(value, Mapping):
            return f"{{{','.join(f'{name}:{written(each)}' for name, each in value.items())}}}"
        if isinstance(value, Iterable):
            return f"[{','.join(map(written, value))}]"
        return "null" if value is None else str(value)

    return f"{key}={written(value)}"


def dataset_named(target: str | None) -> str | None:
    """The choice of `dataset` that builds this class."""
    return next(
        (n for n in choices("dataset") if _file_of("dataset", n)["_target_"] == target), None
    )


def check_for_any_dataset(overrides: Sequence[str]) -> None:
    """Refuse the `dataset.*` overrides that no choice of data set would take."""
    known = {f"dataset.{key}" for n in choices("dataset") for key in _keys_of("dataset", n)}
    for key in (override.partition("=")[0] for override in overrides):
        if key not in known and not key.startswith(("+", "~")):
            raise LacunaError(f"there is no setting {key!r}{suggestion(key, known)}")
    compose([f"++{each.lstrip('+')}" for each in overrides if not each.startswith("~")])


def choices(group: str) -> list[str]:
    names = (file.name for file in (files(CONFIG_MODULE) / group).iterdir())
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


def suggestion(typed: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(typed, list(known), n=1)
    return f"; did you mean {close[0]}?" if close else ""


def with_config_dir(overrides: Sequence[str], config_dir: str | None) -> list[str]:
    if not config_dir:
        return list(overrides)
    if not Path(config_dir).is_dir():
        raise LacunaError(f"--config-dir: {config_dir} is not a folder")
    return [*overrides, f"hydra.searchpath=[{quoted(f'file://{Path(config_dir).absolute()}')}]"]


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
            raise LacunaError(_explain(error, overrides)) from error
    if not complete:
        return config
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


def grid(overrides: Sequence[str]) -> list[list[str]]:
    """The overrides of each job in a sweep."""
    from hydra._internal.core_plugins.basic_sweeper import BasicSweeper

    with hydra_context():
        try:
            parser = OverridesParser.create(GlobalHydra.instance().config_loader())
            return BasicSweeper.split_arguments(parser.parse_overrides(list(overrides)), None)[0]
        except HydraException as error:
            raise LacunaError(_explain(error, overrides)) from error


def is_sweep(override: str) -> bool:
    with hydra_context():
        try:
            parser = OverridesParser.create(GlobalHydra.instance().config_loader())
            return parser.parse_override(override).is_sweep_override()
        except HydraException as error:
            raise LacunaError(f"cannot read {override!r} as key=value") from error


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


def _explain(error: Exception, overrides: Sequence[str]) -> str:
    message = str(error).strip()
    if isinstance(error, MissingConfigException) and error.options:
        group, _, typed = str(error.missing_cfg_file).rpartition("/")
        known = ", ".join(error.options)
        return (
            f"no {group} is called {typed!r} (choices: {known}){suggestion(typed, error.options)}"
        )
    if match := re.match(r"Could not override '(.+?)'", message):
        key = match[1]
        own = (f"{key}=", f"{key.replace('/', '.')}.")  # the key, and the settings within it
        others = [override for override in overrides if not override.startswith(own)]
        if len(others) < len(overrides):
            try:
                return f"there is no setting {key!r}{_where_instead(key, others)}"
            except HydraException as another:
                return _explain(another, others)
    if match := re.match(r"Ambiguous value for argument '(.+)'", message):
        return f"{match[1]} gives several values; add -m to run each, or write a list as [a,b]"
    if typed_override := getattr(error, "override", None):
        return f"cannot read {typed_override!r} as key=value"
    return message.splitlines()[0]


def _where_instead(key: str, overrides: list[str]) -> str:
    """Point to the same name elsewhere, to the choices that have it, or to a similar key."""

    def keys(*extra: str) -> list[str]:
        config = hydra.compose(CONFIG_NAME, [*overrides, *extra])
        return [name for name, _ in leaves(OmegaConf.to_container(config))]

    known, (group, *rest) = keys(), re.split("[./]", key)
    if group == "external" and not any(name.startswith("external.") for name in known):
        return "; choose the external data set with dataset@external=NAME"
    if not rest:
        return suggestion(key, {name.split(".")[0] for name in known})
    if nested := [k for k in known if k.startswith(f"{group}.") and k.endswith(f".{rest[-1]}")]:
        return f"; did you mean {nested[0]}?"
    wanted, is_group = ".".join([*rest, ""]), (files(CONFIG_MODULE) / group).is_dir()
    owners = [
        f"{group}={choice}"
        for choice in (choices(group) if is_group else [])
        if any(f"{name}.".startswith(wanted) for name in _keys_of(group, choice))
    ]
    return f"; it belongs to {' or '.join(owners)}" if owners else suggestion(key, known)


def _file_of(group: str, choice: str) -> Any:
    text = (files(CONFIG_MODULE) / group / f"{choice}.yaml").read_text()
    return OmegaConf.to_container(OmegaConf.create(text))


def _keys_of(group: str, choice: str) -> Iterator[str]:
    """Its settings, from its files: composing every choice would take over a second."""
    own = _file_of(group, choice)
    for default in own.pop("defaults", []):
        if isinstance(default, str):
            yield from _keys_of(group, default) if default in choices(group) else ()
        elif not (inner := next(iter(default))).startswith("override"):
            yield from (f"{inner}.{key}" for key in _keys_of(f"{group}/{inner}", default[inner]))
    yield from (name for name, _ in leaves(own.get(group) or own))
