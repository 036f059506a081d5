"""What makes a job or a search the same as an earlier one, so that its results can be kept."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from lacuna.config.overrides import group_of
from lacuna.config.search import Search
from lacuna.core.cohort import Cohort
from lacuna.core.files import content_digest, file_digest
from lacuna.core.nested import leaves
from lacuna.pipeline.state import data_fingerprint
from lacuna.pipeline.version import code_version

# No score depends on these groups of settings.
NEUTRAL = ("tracking", "cache_dir", "report", "save_model")


def data_identity(cohorts: Mapping[str, Cohort]) -> str:
    """A hash of what `api.cohorts` returned. It equals a result's `data_fingerprint`."""
    return data_fingerprint(cohorts.values())


def job_identity(config: DictConfig) -> str:
    """A hash of a job's settings and of the code that runs it, the user's own included."""
    settings = _settings(config)
    del settings["tracking.run_name"], settings["cache_dir"]
    targets = [value for key, value in settings.items() if key.endswith("_target_")]
    packages = sorted({target.partition(".")[0] for target in targets} - {"lacuna"})
    return digest([settings, code_version(), list(map(_source_digests, packages))])


def search_identity(
    search: Search, configs: Iterable[DictConfig], metric: str, cohorts: Mapping[str, Cohort]
) -> str:
    """The name of a search, which changes with all that can move its trials or their scores.

    The number of trials and the code are left out, so that a search can be extended and can
    outlast an upgrade.

    Args:
        configs: The config that the trials start from, and one for each config file in the space.
    """
    settings = [
        {key: value for key, value in _settings(config).items() if group_of(key) not in NEUTRAL}
        for config in configs
    ]
    method = [sorted(search.space), metric, search.sampler, search.seed, search.study_name]
    return f"search-{digest([settings, method, data_identity(cohorts)])[:12]}"


def digest(value: Any) -> str:
    """A hash of plain values, whatever the order of a dictionary's keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def _settings(config: DictConfig) -> dict[str, Any]:
    """The settings by their dotted keys. A model's file, such as its edges, counts by content."""
    settings = dict(leaves(OmegaConf.to_container(config, resolve=True)))
    for key, value in settings.items():
        is_of_the_data = group_of(key) in ("dataset", "external")
        if key.endswith((".path", "_path")) and value and not is_of_the_data:
            settings[key] = content_digest(Path(str(value)).expanduser())
    return settings


def _source_digests(package: str) -> list[str]:
    if (spec := find_spec(package)) is None:
        return []
    folders = spec.submodule_search_locations or []
    files = [file for folder in folders for file in sorted(Path(folder).rglob("*.py"))]
    return list(map(file_digest, files or [Path(str(spec.origin))]))
