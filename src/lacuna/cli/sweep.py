"""What grids, searches and studies share: one parent run, and the best job's command."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lacuna.cli.job import JobSummary, Mode
from lacuna.cli.launcher import FOLDER_KEY, Launcher
from lacuna.config.build import Experiment
from lacuna.config.overrides import key_of
from lacuna.config.quoting import as_override
from lacuna.core.files import LAST_SWEEP, write_json, write_text
from lacuna.core.outputs import check_replaceable
from lacuna.evaluation.metrics import metric_name
from lacuna.protocols.folder import CONFIG_FILE
from lacuna.tracking.lifecycle import end_abandoned_runs, tracked_run
from lacuna.tracking.runs import FOLDER_TAG, Run

SWEEP_FILE, _BEST_SCRIPT = "sweep.json", "best.sh"


@dataclass
class Sweep:
    """An open sweep: its launcher, and the run in MLflow that its jobs go beneath.

    Attributes:
        is_resumed: Whether `run` is an earlier command's, and so has that command's jobs.
    """

    launcher: Launcher
    run: Run
    is_resumed: bool

    def launch(
        self, jobs: Mapping[int, tuple[str, Sequence[str]]], mode: Mode, subdir: str | None = None
    ) -> dict[int, JobSummary]:
        """Run jobs, given each one's name and overrides by its number; return how each ended."""
        named = {
            number: [*_without_name(overrides), as_override("tracking.run_name", name)]
            for number, (name, overrides) in jobs.items()
        }
        return self.launcher.launch(named, self.run.id, mode, subdir)

    def keep_best(self, name: str, overrides: Sequence[str], summary: JobSummary) -> None:
        """Write `best.sh`, log this job as the sweep's best, and say so."""
        command = ["lacuna", *_without_name(overrides)]
        if self.launcher.config_dir:
            command[1:1] = ["--config-dir", str(Path(self.launcher.config_dir).absolute())]
        if "experiment" in map(key_of, overrides):  # its file may ask for a sweep
            command.append("hydra.mode=RUN")
        script = self.launcher.folder / _BEST_SCRIPT
        write_text(script, f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        script.chmod(0o755)
        self.run.log_files(script.parent, [script.name], "best")
        self.run.log_files(Path(summary.folder), [CONFIG_FILE], "best")
        self.run.log_tags({"best": name, "best_run_id": summary.run_id})
        self.run.log_metrics(best_val=summary.validation, best_test=summary.metrics)
        main = [*summary.metrics.items()][:1]
        found = "".join(f"; held-out {metric_name(metric)} {value:.3f}" for metric, value in main)
        print(f"Best by tuning score: {name}{found}\nTo rerun it: {script}")


@contextmanager
def open_sweep(
    launcher: Launcher,
    name: str,
    sample: Experiment,
    overrides: Sequence[str],
    identity: str,
    resume: bool = True,
) -> Iterator[Sweep]:
    """Open the sweep's run in MLflow, and print its id and folder when the block ends.

    The caller has checked the folder with `check_sweep_files`, and holds its lock.

    Args:
        name: The run's name, unless `overrides` set `tracking.run_name`.
        sample: Any one of the jobs, for its tracking settings.
        identity: What tells this sweep from others. If the folder holds a sweep with the same
            identity, and `resume` is true, that sweep's run is carried on.
    """
    record, settings = sweep_record(launcher.folder), sample.tracking
    earlier = record["run_id"] if resume and record.get("identity") == identity else None
    if "tracking.run_name" in map(key_of, overrides):
        name = settings.run_name
    with tracked_run(name, settings.experiment, "sweep", resume=earlier) as run:
        run.log_tags({FOLDER_TAG: launcher.folder, "overrides": shlex.join(overrides)})
        LAST_SWEEP.parent.mkdir(exist_ok=True)
        for path in (launcher.folder / SWEEP_FILE, LAST_SWEEP):
            write_json(path, {"format_version": 1, "run_id": run.id, "identity": identity})
        try:
            yield Sweep(launcher, run, run.id == earlier)
        finally:
            print(f"Sweep:  {run.id}\nFolder: {launcher.folder}")
            end_abandoned_runs(run.store)


def check_sweep_files(folder: Path, *names: str) -> None:
    """Refuse a folder where any sweep's files, or those with these `names`, are the user's own."""
    check_replaceable([folder / name for name in (SWEEP_FILE, _BEST_SCRIPT, *names)], FOLDER_KEY)
    check_replaceable([LAST_SWEEP], "working directory")


def sweep_record(folder: Path, name: str = SWEEP_FILE) -> dict[str, Any]:
    """Read one of a sweep's JSON files. One that is absent or is not JSON counts as empty."""
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / name).read_text()))
    return {}


def _without_name(overrides: Sequence[str]) -> list[str]:
    return [override for override in overrides if key_of(override) != "tracking.run_name"]
