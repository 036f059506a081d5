"""Reads the trials of a search in format 1, so that a new study can score their settings again.

In that format a trial's score pooled the predictions of its folds. Such scores cannot be ranked
with today's, so only the settings are carried on.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import optuna
from omegaconf import OmegaConf

from lacuna.cli.identity import NEUTRAL
from lacuna.cli.sweep import sweep_record
from lacuna.cli.sweep_folder import SEARCH_FILE
from lacuna.cli.trials import DATABASE, open_storage
from lacuna.config.overrides import group_of, key_of
from lacuna.config.search import Search


def old_trials(folder: Path, search: Search) -> list[dict[str, Any]] | None:
    """The settings of each trial, or None unless the folder holds this search in format 1."""
    record = sweep_record(folder, SEARCH_FILE)
    if record.get("format_version") != 1:
        return None
    if (first := folder / "0" / ".hydra" / "overrides.yaml").exists():
        typed: Any = OmegaConf.to_container(OmegaConf.load(first))
        if _fixed(typed, search) != _fixed(search.fixed, search):
            return None
    has_database = (folder / DATABASE).exists()
    if not (has_database or search.storage):
        return []
    storage = open_storage(None if has_database else search.storage, folder.absolute())
    if record["study"] not in optuna.get_all_study_names(storage):
        return []
    trials = optuna.load_study(study_name=record["study"], storage=storage).trials
    space = search.distributions()
    if any(trial.distributions != space for trial in trials):
        return None
    return [trial.params for trial in trials]


def _fixed(overrides: Iterable[str], search: Search) -> set[str]:
    """Those overrides that are the same in every trial and can move its score."""
    varied = set(map(key_of, search.space))
    return {o for o in overrides if key_of(o) not in varied and group_of(o) not in NEUTRAL}
