"""`lacuna log FOLDER... [tracking.upload_rows=true] [tracking.experiment=NAME]`."""

from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from lacuna.cli.arguments import is_on, own_settings, parse_arguments
from lacuna.core.errors import LacunaError

_UPLOAD_ROWS, _EXPERIMENT = "tracking.upload_rows", "tracking.experiment"


def log(arguments: list[str]) -> None:
    """Log the folders of finished runs to the MLflow store, adding only what it lacks."""
    usage = f"each run's folder; {_UPLOAD_ROWS}=true, to send patient data to a server; "
    usage += f"{_EXPERIMENT}=NAME, for runs that are new to the store"
    typed = parse_arguments("log", arguments, "Log finished runs to MLflow again.", usage).settings
    settings = [each for each in typed if "=" in each and not Path(each).is_dir()]
    folders = [Path(each).expanduser() for each in typed if each not in settings]
    given = own_settings("log", settings, [_UPLOAD_ROWS, _EXPERIMENT])
    # The run's own upload_rows is not used, since it may have been meant for another server.
    upload_rows = is_on(given, _UPLOAD_ROWS, False)
    if given.get(_EXPERIMENT) == "":
        raise LacunaError(f"{_EXPERIMENT} must name an experiment")

    from lacuna.protocols.folder import CONFIG_FILE
    from lacuna.protocols.result import RESULT_FILE
    from lacuna.tracking.lifecycle import open_store
    from lacuna.tracking.relog import FinishedRun

    runs = []  # all are checked before any is logged
    for folder in folders:
        was_begun = (folder / CONFIG_FILE).exists() or (folder / ".hydra").exists()
        if was_begun and not (folder / RESULT_FILE).exists():
            print(f"Skipped {folder}, which has no {RESULT_FILE}")  # a failed run, or a trial
        else:
            runs.append(FinishedRun.read(folder))
    if not runs:
        raise LacunaError("lacuna log needs the folder of a finished run")
    with open_store() as store:
        for run in runs:
            config: Any = OmegaConf.to_object(OmegaConf.load(run.folder / CONFIG_FILE))
            experiment = given.get(_EXPERIMENT, config["tracking"]["experiment"])
            run_id = run.log(store, config, experiment, upload_rows)
            print(f"Logged {run.folder} as run {run_id}")
