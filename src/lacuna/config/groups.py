"""The choices of each group in `conf/`, and their settings, read without composing."""

from collections.abc import Iterator
from importlib.resources import files
from typing import Any

from omegaconf import OmegaConf

from lacuna.core.nested import leaves

CONFIG_MODULE, CONFIG_NAME = "lacuna.conf", "config"


def choices(group: str) -> list[str]:
    """Return the names of Lacuna's config files in a group; none if there is no such group."""
    folder = files(CONFIG_MODULE) / group
    names = [file.name for file in folder.iterdir()] if folder.is_dir() else []
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


def choice_building(group: str, class_name: str | None) -> str | None:
    """Return the group's choice that builds this class; of several, the one named after it."""
    matches = []
    for choice in choices(group):
        own = _file_of(group, choice)
        if (own.get(group) or own).get("_target_", "").endswith(f".{class_name}"):
            matches.append(choice)
    return max(matches, key=lambda choice: choice in str(class_name).lower(), default=None)


def default_sweep_folder() -> str:
    """Return the default of `hydra.sweep.dir`, as it is written, with its interpolations."""
    return _file_of(".", CONFIG_NAME)["hydra"]["sweep"]["dir"]


def keys_of(group: str, choice: str) -> Iterator[str]:
    """Yield the dotted keys of a choice. They are read from its files, as composing is slow."""
    own = _file_of(group, choice)
    for default in own.pop("defaults", []):
        if isinstance(default, str) and default.endswith("@_here_"):  # a path from conf/ itself
            yield from keys_of(".", default.removesuffix("@_here_").lstrip("/"))
        elif isinstance(default, str):
            yield from keys_of(group, default) if default in choices(group) else ()
        elif not (inner := next(iter(default))).startswith("override"):
            yield inner
            if default[inner] in choices(folder := f"{group}/{inner}"):
                yield from (f"{inner}.{key}" for key in keys_of(folder, default[inner]))
    yield from (name for name, _ in leaves(own.get(group) or own))


def _file_of(group: str, choice: str) -> Any:
    text = (files(CONFIG_MODULE) / group / f"{choice}.yaml").read_text()
    return OmegaConf.to_container(OmegaConf.create(text))
