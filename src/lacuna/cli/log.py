"""`lacuna log FOLDER... [tracking.upload_rows=true] [tracking.experiment=NAME]`."""

import argparse
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from lacuna.cli.settings import own_settings
from lacuna.core.errors import LacunaError

_UPLOAD_ROWS, _EXPERIMENT = "tracking.upload_rows", "tracking.experiment"


def log(arguments: list[str]) -> None:
    """Log the folders of finished runs to the MLflow store, adding only what it lacks."""
    parser = argparse.ArgumentParser("lacuna log", description=log.__doc__)
    parser.add_argument(
        "folders",
        nargs="+",
        help=f"each run's folder; {_UPLOAD_ROWS}=true, to send patient data to a server; "
        f"{_EXPERIMENT}=NAME, for runs that are new to the store",
    )
    typed = parser.parse_args(arguments).folders
    settings = [each for each in typed if "=" in each and not Path(each).is_dir()]
    folders = [Path(each).expanduser() for each in typed if each not in settings]
    given = own_settings("log", settings, [_UPLOAD_ROWS, _EXPERIMENT])
    # The run's own upload_rows is not used, since it may have been meant for another server.
    if (upload_rows := given.get(_UPLOAD_ROWS, "false").lower()) not in ("true", "false"):
        raise LacunaError(f"{_UPLOAD_ROWS} must be true or false, not {upload_rows!r}")
    if given.get(_EXPERIMENT) == "":
        raise LacunaError(f"{_EXPERIMENT} must name an experiment")
    if not folders:
        raise LacunaError("lacuna log needs the folder of a finished run")

    from lacuna.protocols.folder import CONFIG_FILE
    from lacuna.tracking.lifecycle import open_store
    from lacuna.tracking.relog import FinishedRun

    runs = [FinishedRun.read(folder) for folder in folders]  # all are checked before any is logged
    with open_store() as store:
        for run in runs:
            config: Any = OmegaConf.to_object(OmegaConf.load(run.folder / CONFIG_FILE))
            experiment = given.get(_EXPERIMENT, config["tracking"]["experiment"])
            run_id = run.log(store, config, experiment, upload_rows == "true")
            print(f"Logged {run.folder} as run {run_id}")
