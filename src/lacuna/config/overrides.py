"""Overrides as text: their keys, and which of them suit a job."""

from collections.abc import Iterable, Sequence

from omegaconf import DictConfig, OmegaConf

from lacuna.core.nested import leaves


def key_of(override: str) -> str:
    """Return the key that an override sets, without a prefix such as `+`."""
    return override.partition("=")[0].lstrip("+~")


def group_of(override: str) -> str:
    """Return the first part of the key: `model` for both `model.C=1` and `model/graph=edges`."""
    return key_of(override).replace("/", ".").partition(".")[0]


def without_needless_plus(override: str) -> str:
    """Turn `+experiment=NAME`, as Hydra's users type it, into `experiment=NAME`.

    Hydra refuses the plus here, because Lacuna's defaults list already has that group.
    """
    return override.lstrip("+") if key_of(override) == "experiment" else override


def split_off(group: str, overrides: Iterable[str]) -> tuple[list[str], list[str]]:
    """Divide the overrides into those of this group and the others."""
    own = [override for override in overrides if group_of(override) == group]
    return own, [override for override in overrides if override not in own]


def applicable(overrides: Iterable[str], config: DictConfig) -> list[str]:
    """Return the overrides whose setting this config has, and those that add a setting."""
    known = [f"{name}." for name, _ in leaves(OmegaConf.to_container(config))]
    return [
        override
        for override in overrides
        if override.startswith("+")
        or any(name.startswith(key_of(override).replace("/", ".") + ".") for name in known)
    ]


def distinct_names(jobs: Sequence[Sequence[str]]) -> list[str]:
    """Name each job by the overrides that set it apart, as in `epmd, dim=16`."""
    varying = [[own for own in job if not all(own in other for other in jobs)] for job in jobs]
    keys = {key_of(override) for job in varying for override in job}
    ends = [key.rpartition(".")[2] for key in keys]

    def short(override: str) -> str:
        key, value = key_of(override), override.partition("=")[2].strip("'")
        if key in ("dataset", "task", "model", "experiment"):
            return value
        end = key.rpartition(".")[2]
        return f"{end if ends.count(end) == 1 else key}={value}"

    return [", ".join(map(short, job)) for job in varying]
