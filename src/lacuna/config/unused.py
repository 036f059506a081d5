"""Overrides that are valid settings, but that the command at hand would ignore."""

from collections.abc import Mapping, Sequence

from lacuna.config.overrides import group_of, key_of
from lacuna.core.errors import LacunaError

_OF_A_RUN = ("scaling", "model", "protocol", "tracking", "report", "save_model")
_OF_FITTING = ("features", "imputer", "trainer", "seed")
_ALREADY_SO = ("report=false", "save_model=false", "out=null", "draws=null")
_ONE_DATA_SET = dict.fromkeys(["dataset@external", "external"], "it reads one data set")

_NOT_FOR_DESCRIBE = {
    **dict.fromkeys(["out", "hydra"], "it only prints; to keep the text, add > FILE.txt"),
    **dict.fromkeys(["draws", "use_label"], "that is for lacuna impute"),
    **_ONE_DATA_SET,
}
_NOT_FOR_IMPUTE = {
    **dict.fromkeys(_OF_A_RUN, "it trains no model and logs no run"),
    "model": "choose how it fills gaps with imputer=NAME",
    "protocol": "it learns from all rows; to test an imputer, run lacuna protocol=imputation",
    "hydra": "it writes only to out=FILE.csv",
    **_ONE_DATA_SET,
}
_NOT_FOR_ONE_RUN = {
    "hydra.sweep": "its folder is hydra.run.dir; for a sweep, add -m",
    **dict.fromkeys(["hydra.launcher", "hydra.sweeper"], "for a sweep, add -m"),
}


def check_for_describe(overrides: Sequence[str]) -> None:
    """Refuse an override that `lacuna describe` could be expected to follow, but would not."""
    _refuse("lacuna describe", overrides, _NOT_FOR_DESCRIBE)


def without_effect_on_describe(overrides: Sequence[str]) -> list[str]:
    """The keys that `describe` lets pass, so that a run's command can be described as it is."""
    return [key_of(each) for each in overrides if group_of(each) in (*_OF_A_RUN, *_OF_FITTING)]


def check_for_impute(overrides: Sequence[str]) -> None:
    """Refuse an override that `lacuna impute` would ignore."""
    _refuse("lacuna impute", overrides, _NOT_FOR_IMPUTE)


def check_for_one_run(overrides: Sequence[str]) -> None:
    """Refuse an override that only a sweep would use."""
    _refuse("a single run", overrides, _NOT_FOR_ONE_RUN)


def check_for_python(overrides: Sequence[str]) -> None:
    """Refuse an override of Hydra's own settings, which a call from Python does not use."""
    _refuse("run_experiment", overrides, {"hydra": "name the run's folder with folder="})


def _refuse(command: str, overrides: Sequence[str], reasons: Mapping[str, str]) -> None:
    """`reasons` has the keys to refuse. Each stands for the settings within it too."""
    for override in overrides:
        key = key_of(override)
        if override in _ALREADY_SO or key == "hydra.searchpath":  # every command follows that
            continue
        for refused, reason in reasons.items():
            if f"{key.replace('/', '.')}.".startswith(f"{refused}."):
                raise LacunaError(f"{command} does not use {key}: {reason}")
