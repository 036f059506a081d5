"""`lacuna validate` and `lacuna update`, which take a saved model to another data set."""

import re
from pathlib import Path

from lacuna.cli.arguments import own_settings, parse_arguments
from lacuna.config.compose import check_for_any_dataset
from lacuna.config.overrides import group_of, key_of, split_off
from lacuna.config.quoting import quote_path
from lacuna.core.errors import LacunaError
from lacuna.core.files import saved_run
from lacuna.core.outputs import new_folder

_FOLDER = "hydra.run.dir"
_KEYS = ("run", "trusted", _FOLDER)
_USAGE = (
    "run=ID, best or FOLDER; dataset.path=... and any other key of the data set; task=NAME or "
    "task.positive, if the labels differ; protocol.*, tracking.*, report, hydra.run.dir"
)


def validate(arguments: list[str]) -> None:
    """Judge a frozen model on labelled patients from elsewhere."""
    _run("validate", str(validate.__doc__), arguments)


def update(arguments: list[str]) -> None:
    """Adapt a saved model to labelled patients from elsewhere, as a new run with its own model."""
    _run("update", str(update.__doc__), arguments)


def _run(command: str, purpose: str, arguments: list[str]) -> None:
    options = parse_arguments(command, arguments, purpose, _USAGE, config_dir=True)
    own = [each for each in options.settings if key_of(each) in _KEYS]
    given = own_settings(command, own, _KEYS)
    if not given.get("run"):
        raise LacunaError(f"lacuna {command} needs run=ID, run=best or run=FOLDER")
    run = saved_run(given["run"])
    dataset, others = split_off(
        "dataset", [quote_path(o) for o in options.settings if o not in own]
    )
    if not dataset:
        raise LacunaError(f"lacuna {command} needs the new data, as in dataset.path=FILE")
    if "dataset" not in map(key_of, dataset):
        check_for_any_dataset(dataset)
    if "out" in map(group_of, others):
        raise LacunaError(f"lacuna {command} writes a run's folder; name it with {_FOLDER}=FOLDER")

    from lacuna import api
    from lacuna.cli.terminal import print_result, progress_bars
    from lacuna.config.elsewhere import build_elsewhere, source_like_the_models
    from lacuna.protocols.folder import check_run_folder
    from lacuna.scoring.storage import check_model_is_kept

    folder = Path(given.get(_FOLDER) or new_folder()).expanduser().absolute()
    check_run_folder(folder, _FOLDER)
    model = api.load_model(run, re.findall(r"[\w.]+", given.get("trusted", "")))
    check_model_is_kept(model, folder, _FOLDER)
    source = source_like_the_models(model, dataset, options.config_dir)
    experiment = build_elsewhere(command, model, source, others, config_dir=options.config_dir)
    with progress_bars():
        result = api.run(experiment, folder)
    print_result(result, experiment.tracking.run_name, folder)
