"""A search: trials that see only the training data, then one run of the best on held-out data."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from optuna import Study
from optuna.trial import FrozenTrial, TrialState

from lacuna import api
from lacuna.cli import trials
from lacuna.cli.identity import search_identity
from lacuna.cli.job import JobSummary
from lacuna.cli.launcher import FOLDER_KEY, Launcher
from lacuna.cli.sweep import Sweep, check_sweep_files, open_sweep, sweep_record
from lacuna.cli.terminal import progress_bars
from lacuna.config.build import Experiment, build_run
from lacuna.config.compose import compose
from lacuna.config.overrides import key_of
from lacuna.config.search import Search
from lacuna.core.cohort import Cohort
from lacuna.core.errors import LacunaError
from lacuna.core.files import alone_in, write_json
from lacuna.core.progress import activity
from lacuna.evaluation.metrics import LOWER_IS_BETTER
from lacuna.inspection.description import SIMULATED
from lacuna.pipeline.state import data_fingerprint
from lacuna.pipeline.version import code_version
from lacuna.protocols.folder import check_run_folder

_SEARCH_FILE = "search.json"
_MOST_AT_ONCE = 8  # by default; trials that run together cannot learn from each other
_BEST = -1  # the number of the job that scores the best trial


def run_search(search: Search, launcher: Launcher) -> None:
    """Run the trials that the search still lacks, then score the best one on held-out data."""
    config = compose(search.example)
    with search.offering_searches():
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
    metric = _settle_objective(search, experiment, data["cohort"])
    identity = search_identity(search, [config, *files], metric, data_fingerprint(data.values()))
    trials.check_sampler(search)
    if not launcher.folder_is_given:
        launcher.folder = Path("multirun", identity).absolute()
    title = f"search: {experiment.tracking.run_name}"
    with (
        trials.storage_errors(),
        _claimed_study(search, launcher, identity) as study,
        open_sweep(launcher, title, experiment, search.fixed, identity) as sweep,
    ):
        space = " ".join(search.space)
        sweep.run.log_tags({"study": study.study_name, "space": space, "metric": metric})
        if data["cohort"].simulated:
            print(SIMULATED)
        last_error = _run_trials(search, study, sweep, metric)
        if (best := trials.best_trial(study)) is None:
            raise LacunaError(f"all {len(study.trials)} trials failed; {last_error}")
        _score_once(sweep, best.number, *_job(search, best))


def _settle_objective(search: Search, experiment: Experiment, cohort: Cohort) -> str:
    """Return the metric to optimise, and set the search's direction to suit it."""
    task = experiment.pipeline.task
    offered = list(task.target(task.labels(task.eligible(cohort))).metrics())
    if (metric := search.metric or offered[0]) not in offered:
        raise LacunaError(f"the search's metric must be {' or '.join(offered)} for this task")
    stated = search.direction
    search.direction = "minimize" if metric in LOWER_IS_BETTER else "maximize"
    if stated not in (None, search.direction):
        raise LacunaError(
            f"hydra.sweeper.direction={stated} would look for the worst {metric}; "
            f"use {search.direction}, or leave it out"
        )
    return metric


@contextmanager
def _claimed_study(search: Search, launcher: Launcher, identity: str) -> Iterator[Study]:
    """Open the search's study, and keep other commands out of its folder meanwhile."""
    folder = launcher.folder
    record = sweep_record(folder, _SEARCH_FILE)
    check_sweep_files(
        folder, _SEARCH_FILE, *([] if record or search.storage else [trials.DATABASE])
    )
    scored = list(folder.glob("best-[0-9]*"))
    if record.get("format_version") == 1 and not scored:  # so no held-out result is at stake
        print(
            "An earlier Lacuna began a search here. Its scores pooled their folds and cannot be "
            "ranked with new ones, so a new study starts. The old one stays in its database."
        )
    elif record and record.get("study") != identity:
        raise LacunaError(
            f"{folder} holds a search of other settings or data, or of an earlier Lacuna; "
            f"choose another {FOLDER_KEY}"
        )
    if record.get("study") != identity:
        record = {"format_version": 2, "study": identity, "code": code_version()}
        launcher.check_jobs(range(search.trials))
        for best in scored:
            check_run_folder(best, FOLDER_KEY)
    with alone_in(folder, "this search is already running"):
        if record["code"] != code_version():
            print(
                f"Other versions of the code began this search; to start afresh, delete {folder}."
            )
        if not search.storage:  # first, since it marks the database beside it as Lacuna's
            write_json(folder / _SEARCH_FILE, record)
        study = trials.open_study(search, identity, folder)
        if search.storage:  # last, so that a study that is refused leaves the folder free
            write_json(folder / _SEARCH_FILE, record)
        yield study


def _run_trials(search: Search, study: Study, sweep: Sweep, metric: str) -> str:
    """Run trials until the study has enough, and return the error of the last that failed."""
    folder, error = sweep.launcher.folder, f"see {sweep.launcher.folder}"
    at_once = search.parallel or min(sweep.launcher.workers, _MOST_AT_ONCE)
    if study.trials:
        finished = sum(trial.state.is_finished() for trial in study.trials)
        print(f"Resuming after {finished} finished trials.")
    else:
        JobSummary.forget(folder, _BEST)  # that of an earlier study in this folder
    while running := _next_trials(search, study, folder, at_once):
        jobs = {trial.number: _job(search, trial) for trial in running}
        # A trial may have finished just before the search was killed.
        ended = {
            number: found
            for number in jobs
            if (found := JobSummary.read(folder, number)) and found.cause != "system"
        }
        ended |= sweep.launch({n: job for n, job in jobs.items() if n not in ended}, "trial")
        for number, summary in sorted(ended.items()):
            if summary.cause == "system":  # a full disk must not use up the remaining trials
                raise LacunaError(f"{summary.error}; repeat the command to resume the search")
            value = summary.validation.get(metric, math.nan)
            if math.isnan(value):
                study.tell(number, state=TrialState.FAIL)
            else:
                study.tell(number, value)
            error = summary.error or error
            text = f"failed: {summary.error}" if summary.error else f"tuning {metric} {value:.4f}"
            print(f"{jobs[number][0]}: {text}", flush=True)
    return error


def _next_trials(search: Search, study: Study, folder: Path, at_once: int) -> list[FrozenTrial]:
    """The trials that were cut off or, if there are none, up to `at_once` new ones."""
    if not study.get_trials(states=[TrialState.RUNNING]):
        for number in range(len(study.trials), search.trials)[:at_once]:
            JobSummary.forget(folder, number)  # that of an earlier study in this folder
            if not trials.add_trial(study, search):
                print("Every setting in the space has been tried.")
                break
    return study.get_trials(states=[TrialState.RUNNING])


def _score_once(sweep: Sweep, number: int, name: str, job: list[str]) -> None:
    """Run the best trial's settings on held-out data, unless this sweep has done so already."""
    summary, subdir = JobSummary.read(sweep.launcher.folder, _BEST), f"best-{number}"
    if summary is None or summary.error or Path(summary.folder).name != subdir:
        summary = sweep.launch({_BEST: (f"best, {name}", job)}, "printed", subdir)[_BEST]
    if summary.error:
        raise LacunaError(f"the best trial could not be scored: {summary.error}")
    sweep.run.log_marks([summary.marks])
    sweep.keep_best(name, job, summary)


def _job(search: Search, trial: FrozenTrial) -> tuple[str, list[str]]:
    """The trial's name and overrides."""
    params = sorted(trial.params.items())
    short = " ".join(f"{key_of(key).rpartition('.')[2]}={value}" for key, value in params)
    return f"trial {trial.number}, {short}", [*search.fixed, *(f"{k}={v}" for k, v in params)]
