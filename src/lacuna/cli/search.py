"""A search: trials that see only the training data, then one run of the best on held-out data."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from lacuna import api
from lacuna.cli.identity import search_identity
from lacuna.cli.job import JobSummary
from lacuna.cli.launcher import Launcher
from lacuna.cli.old_search import old_trials
from lacuna.cli.sweep import Sweep, open_sweep, sweep_record
from lacuna.cli.sweep_folder import BEST_FILE, SEARCH_FILE, check_search_files
from lacuna.cli.terminal import progress_bars
from lacuna.cli.trials import Proposer, Trials, open_storage, storage_errors
from lacuna.config.build import Experiment, build_run
from lacuna.config.compose import compose
from lacuna.config.overrides import key_of
from lacuna.config.search import Search, offering_searches
from lacuna.core.cohort import Cohort
from lacuna.core.errors import LacunaError
from lacuna.core.files import alone_in, write_json
from lacuna.core.progress import activity
from lacuna.evaluation.metrics import LOWER_IS_BETTER
from lacuna.inspection.description import SIMULATED
from lacuna.pipeline.version import code_version

_MOST_AT_ONCE = 8  # by default; trials that run together cannot learn from each other
_FORMAT_VERSION = 2  # `old_search` reads format 1
_BEST = -1  # the number of the job that scores the best trial


def run_search(search: Search, launcher: Launcher) -> None:
    """Run the trials that the search still lacks, then score the best one on held-out data."""
    config = compose(search.example)
    with offering_searches() if search.name else nullcontext():
        experiment = build_run(config)
    experiment.holdout()
    launcher.check_device(experiment)
    # A choice within a group stands for a file, which may have been edited.
    files = [
        compose([*search.example, f"{key}={choice}"])
        for key, each in search.distributions().items()
        if "." not in key
        for choice in getattr(each, "choices", [])
    ]
    with progress_bars(), activity("Cohort"):
        data = api.cohorts(experiment)
    metric = _metric(search, experiment, data["cohort"])
    propose = Proposer(search, _direction(search, metric))
    identity = search_identity(search, [config, *files], metric, data)
    if not launcher.folder_is_given:
        launcher.folder = Path("multirun", identity).absolute()
    with storage_errors(), _open_trials(search, launcher, identity, propose) as trials:
        name, title = trials.study.study_name, f"search: {experiment.tracking.run_name}"
        with open_sweep(launcher, title, experiment, search.fixed, identity) as sweep:
            sweep.run.log_tags({"study": name, "space": " ".join(search.space), "metric": metric})
            if data["cohort"].simulated:
                print(SIMULATED)
            last_error = _run_trials(search, trials, sweep, metric)
            if (best := trials.best()) is None:
                raise LacunaError(f"all {len(trials)} trials failed; {last_error}")
            label, job = _name(best.number, best.params), _overrides(search, best.params)
            sweep.keep_best(label, job, _score_once(sweep, best.number, label, job))


@contextmanager
def _open_trials(
    search: Search, launcher: Launcher, identity: str, propose: Proposer
) -> Iterator[Trials]:
    """Open the search's study, and keep other commands out of its folder meanwhile."""
    folder = launcher.folder
    check_search_files(folder, search.trials, search.storage is not None, launcher.hydra_files)
    record = sweep_record(folder, SEARCH_FILE)
    if record.get("study") != identity:
        if record and old_trials(folder, search) is None:
            raise LacunaError(
                f"{folder} holds a search of other settings or data; choose another hydra.sweep.dir"
            )
        record = {"format_version": _FORMAT_VERSION, "study": identity, "code": code_version()}
        places = [folder] if launcher.folder_is_given else sorted(folder.parent.glob("search-*"))
        record["queued"] = _carried_on(search, places)
    with alone_in(folder, "this search is already running"):
        if record["code"] != code_version():
            print(
                f"Other versions of the code began this search; to start afresh, delete {folder}."
            )
        if not search.storage:  # first, since it marks the database beside it as Lacuna's
            write_json(folder / SEARCH_FILE, record)
        storage, name = open_storage(search.storage, folder), search.study_name or identity
        trials = Trials(storage, name, identity, propose, record["queued"])
        if search.storage:  # last, so that a study that is refused leaves the folder free
            write_json(folder / SEARCH_FILE, record)
        yield trials


def _carried_on(search: Search, folders: Sequence[Path]) -> list[dict[str, Any]]:
    for folder in folders:
        if queued := old_trials(folder, search):
            print(
                f"An earlier Lacuna began this search in {folder}. Its scores pooled their folds "
                f"and cannot be ranked with new ones, so the settings of its {len(queued)} trials "
                "are scored again in a new study. The old study stays in its database."
            )
            return queued
    return []


def _run_trials(search: Search, trials: Trials, sweep: Sweep, metric: str) -> str:
    """Run trials until the study has enough, and return the error of the last that failed."""
    folder, error = sweep.launcher.folder, f"see {sweep.launcher.folder}"
    at_once = search.parallel or min(sweep.launcher.workers, _MOST_AT_ONCE)
    if len(trials):
        print(f"Resuming after {len(trials) - len(trials.running())} finished trials.")
    while True:
        if not trials.running():
            for number in range(len(trials), min(len(trials) + at_once, search.trials)):
                JobSummary.path(folder, number).unlink(missing_ok=True)  # of an earlier study
                if not trials.add():
                    print("Every setting in the space has been tried.")
                    break
        if not (running := {trial.number: trial.params for trial in trials.running()}):
            return error
        # A trial may have finished just before the search was killed.
        ended = {
            number: found
            for number in running
            if (found := JobSummary.read(folder, number)) and found.cause != "system"
        }
        jobs = {
            number: (_name(number, params), _overrides(search, params))
            for number, params in running.items()
            if number not in ended
        }
        for number, summary in sorted((ended | sweep.launch(jobs, "trial")).items()):
            if summary.cause == "system":  # a full disk must not use up the remaining trials
                raise LacunaError(f"{summary.error}; repeat the command to resume the search")
            value = summary.validation.get(metric, math.nan)
            trials.finish(number, None if math.isnan(value) else value)
            error = summary.error or error
            text = f"failed: {summary.error}" if summary.error else f"tuning {metric} {value:.4f}"
            print(f"{_name(number, running[number])}: {text}", flush=True)


def _score_once(sweep: Sweep, number: int, label: str, job: Sequence[str]) -> JobSummary:
    """Run the best trial's settings on held-out data, unless this sweep has done so already."""
    folder, record = sweep.launcher.folder, {"trial": number, "name": label}
    summary = JobSummary.read(folder, _BEST)
    if sweep_record(folder, BEST_FILE) != record or summary is None or summary.error:
        JobSummary.path(folder, _BEST).unlink(missing_ok=True)
        write_json(folder / BEST_FILE, record)
        summary = sweep.launch({_BEST: (f"best, {label}", job)}, "printed", f"best-{number}")[_BEST]
    if summary.error:
        raise LacunaError(f"the best trial could not be scored: {summary.error}")
    return summary


def _metric(search: Search, experiment: Experiment, cohort: Cohort) -> str:
    task = experiment.pipeline.task
    offered = list(task.target(task.labels(task.eligible(cohort))).metrics())
    if search.metric not in (None, *offered):
        raise LacunaError(f"the search's metric must be {' or '.join(offered)} for this task")
    return search.metric or offered[0]


def _direction(search: Search, metric: str) -> str:
    direction = "minimize" if metric in LOWER_IS_BETTER else "maximize"
    if search.direction not in (None, direction):
        raise LacunaError(
            f"hydra.sweeper.direction={search.direction} would look for the worst {metric}; "
            f"use {direction}, or leave it out"
        )
    return direction


def _overrides(search: Search, params: dict[str, Any]) -> list[str]:
    return [*search.fixed, *(f"{key}={value}" for key, value in sorted(params.items()))]


def _name(number: int, params: dict[str, Any]) -> str:
    settings = (
        f"{key_of(key).rpartition('.')[2]}={value}" for key, value in sorted(params.items())
    )
    return f"trial {number}, {' '.join(settings)}"
