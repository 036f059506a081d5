"""What makes a sweep the same as an earlier one, so that its results can be kept."""

import hashlib
import json
from collections.abc import Collection, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from lacuna.config.overrides import group_of
from lacuna.config.search import Search
from lacuna.core.files import content_digest, file_digest
from lacuna.core.nested import leaves
from lacuna.pipeline.version import code_version


def grid_identity(jobs: Sequence[Sequence[str]], configs: Sequence[DictConfig]) -> str:
    """Return a hash of the jobs' settings and of the code that runs them, the user's own included.

    The data are left out, so that a new grid does not have to read them before its first job.

    Args:
        jobs: The overrides of each job.
        configs: The config of each job.
    """
    settings = [_settings(config, ignored=["tracking", "cache_dir"]) for config in configs]
    targets = {value for own in settings for key, value in own.items() if key.endswith("_target_")}
    packages = sorted({target.partition(".")[0] for target in targets} - {"lacuna"})
    return _digest([jobs, settings, code_version(), list(map(_source_digests, packages))])


def search_identity(search: Search, configs: Sequence[DictConfig], metric: str, data: str) -> str:
    """Return a name for a search, which changes with all that can move its trials or their scores.

    The number of trials and the code are left out, so that a search can be extended and can
    outlast an upgrade.

    Args:
        configs: The config that the trials start from, and one for each config file in the space.
        data: The fingerprint of the data.
    """
    ignored = ["tracking", "cache_dir", "report", "save_model"]
    settings = [_settings(config, ignored) for config in configs]
    method = [sorted(search.space), metric, search.sampler, search.seed, search.study_name]
    return f"search-{_digest([settings, method, data])[:12]}"


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def _settings(config: DictConfig, ignored: Collection[str]) -> dict[str, Any]:
    """The settings by their dotted keys. A model's file, such as its edges, counts by content."""
    settings = dict(leaves(OmegaConf.to_container(config, resolve=True)))
    for key, value in settings.items():
        is_of_the_data = group_of(key) in ("dataset", "external")
        if key.endswith((".path", "_path")) and value and not is_of_the_data:
            settings[key] = content_digest(Path(str(value)).expanduser())
    return {key: value for key, value in settings.items() if group_of(key) not in ignored}


def _source_digests(package: str) -> list[str]:
    if (spec := find_spec(package)) is None:
        return []
    folders = spec.submodule_search_locations or []
    files = [file for folder in folders for file in sorted(Path(folder).rglob("*.py"))]
    return list(map(file_digest, files or [Path(str(spec.origin))]))
