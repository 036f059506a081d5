"""What grids, searches and experiments share: one parent run, and the best job's command."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lacuna.cli.job import Outcome, SweepJob
from lacuna.cli.launcher import Launcher
from lacuna.cli.sweep_folder import BEST_SCRIPT, SWEEP_FILE, check_sweep_files
from lacuna.config.build import Experiment
from lacuna.config.overrides import key_of
from lacuna.config.quoting import literal, quoted
from lacuna.core.files import LAST_SWEEP, write_json, write_text
from lacuna.protocols.folder import CONFIG_FILE
from lacuna.tracking.lifecycle import end_abandoned_runs, tracked_run
from lacuna.tracking.runs import FOLDER_TAG, Run


@dataclass
class Sweep:
    launcher: Launcher
    run: Run

    def launch(
        self,
        jobs: Mapping[int, tuple[str, Sequence[str]]],
        mode: Literal["printed", "quiet", "trial"],
        subdir: str | None = None,
    ) -> dict[int, Outcome]:
        """`jobs` has each one's name and overrides, by its number."""
        named = {
            number: [*without_name(overrides), f"tracking.run_name={quoted(literal(name))}"]
            for number, (name, overrides) in jobs.items()
        }
        job = SweepJob(self.launcher.folder, self.run.id, mode)
        outcomes = self.launcher.launch(job, named, subdir)
        self.run.log_marks(outcome.marks for outcome in outcomes.values())
        return outcomes

    def keep_best(
        self, name: str, overrides: Sequence[str], outcome: Outcome, config_dir: str | None
    ) -> None:
        own = ["--config-dir", str(Path(config_dir).absolute())] if config_dir else []
        command, script = (
            shlex.join(["lacuna", *own, *without_name(overrides)]),
            self.launcher.folder / BEST_SCRIPT,
        )
        write_text(script, f'#!/bin/sh\nexec {command} "$@"\n')
        script.chmod(0o755)
        self.run.log_files(script.parent, [script.name], "best")
        self.run.log_files(Path(outcome.folder), [CONFIG_FILE], "best")
        self.run.log_tags({"best": name, "best_run_id": outcome.run_id})
        self.run.log_metrics(best_val=outcome.validation, best_test=outcome.metrics)
        main = [*outcome.metrics.items()][:1]
        found = "".join(f"; held-out {metric} {value:.3f}" for metric, value in main)
        print(f"Best by validation: {name}{found}\nTo rerun it: {script}")


@contextmanager
def open_sweep(
    launcher: Launcher,
    name: str,
    sample: Experiment,
    overrides: Sequence[str],
    resume: bool = False,
) -> Iterator[Sweep]:
    """A run name among the `overrides` names the sweep. `resume` carries on its folder's run."""
    check_sweep_files(launcher.folder)
    launcher.folder.mkdir(parents=True, exist_ok=True)
    record, settings = launcher.folder / SWEEP_FILE, sample.tracking
    earlier = json.loads(record.read_text())["run_id"] if resume and record.exists() else None
    name = name if without_name(overrides) == list(overrides) else settings.run_name
    with tracked_run(name, settings.experiment, "sweep", resume=earlier) as run:
        run.log_tags({FOLDER_TAG: launcher.folder, "overrides": shlex.join(overrides)})
        LAST_SWEEP.parent.mkdir(exist_ok=True)
        for path in (record, LAST_SWEEP):
            write_json(path, {"format_version": 1, "run_id": run.id})
        try:
            yield Sweep(launcher, run)
        finally:
            print(f"Sweep:  {run.id}\nFolder: {launcher.folder}")
            end_abandoned_runs(run.store)


def without_name(overrides: Sequence[str]) -> list[str]:
    return [override for override in overrides if key_of(override) != "tracking.run_name"]
