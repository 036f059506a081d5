"""`search=NAME`: trials that only validate, then one scoring of the best on held-out data."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from omegaconf import DictConfig, OmegaConf

from lacuna import api
from lacuna.cli.job import Outcome
from lacuna.cli.launcher import Launcher
from lacuna.cli.sweep import Sweep, open_sweep
from lacuna.cli.terminal import progress_bars
from lacuna.cli.trials import Trials, propose, storage_errors
from lacuna.config.build import Experiment, build_run
from lacuna.config.compose import compose
from lacuna.config.overrides import group_of, key_of
from lacuna.config.search import Search, offering_searches
from lacuna.core.cohort import Cohort
from lacuna.core.errors import LacunaError
from lacuna.core.files import alone_in, write_json
from lacuna.core.nested import leaves
from lacuna.core.progress import activity
from lacuna.evaluation.metrics import LOWER_IS_BETTER
from lacuna.inspection.description import SIMULATED
from lacuna.pipeline.state import data_fingerprint, fingerprint
from lacuna.pipeline.version import code_version
from lacuna.protocols.result import WITHIN_FOLDS

_MOST_AT_ONCE = 8  # by default; trials that run together cannot learn from each other
_NEUTRAL = ("tracking", "cache_dir", "report", "save_model")
_FORMAT_VERSION = 2  # in format 1, a trial's score pooled the predictions of its folds
_BEST = -1  # the job's number


def run_search(search: Search, launcher: Launcher, config_dir: str | None) -> None:
    config = compose(search.fixed, config_dir)
    with offering_searches():
        experiment, distributions = build_run(config), search.distributions()
    experiment.holdout()
    launcher.check_device(experiment)
    compose(_overrides(search, propose(distributions, [], None, search.seed) or {}), config_dir)
    with progress_bars(), activity("Cohort"):
        data = api.cohorts(experiment)
    metric = _metric(search, experiment, data["cohort"])
    # A choice within a group stands for a file, which may have been edited.
    choices = [
        f"{key}={choice}"
        for key, each in distributions.items()
        if "." not in key
        for choice in each.choices
    ]
    others = [compose([*search.fixed, choice], config_dir) for choice in choices]
    settings = list(map(_settings, [config, *others]))
    edges = experiment.pipeline.preprocessing.given_edges
    identity = [settings, sorted(search.space), metric, WITHIN_FOLDS, search.seed]
    name = f"search-{fingerprint([identity, data_fingerprint(data.values()), edges])[:12]}"
    if not launcher.folder_is_given:
        launcher.folder = Path("multirun", name).absolute()
    folder = launcher.folder
    with _claimed(folder, name), storage_errors():
        storage = search.storage or f"sqlite:///{quote(str(folder), safe='/:')}/study.db"
        trials = Trials(storage, name, distributions, metric in LOWER_IS_BETTER, search.seed)
        title = f"search: {experiment.tracking.run_name}"
        with open_sweep(launcher, title, experiment, search.fixed, resume=True) as sweep:
            sweep.run.log_tags({"study": name, "space": " ".join(search.space), "metric": metric})
            if data["cohort"].simulated:
                print(SIMULATED)
            last_error = _run_trials(search, trials, sweep, metric)
            if (best := trials.best()) is None:
                raise LacunaError(f"all {len(trials)} trials failed; {last_error}")
            label, job = _name(best.number, best.params), _overrides(search, best.params)
            sweep.keep_best(label, job, _score_once(sweep, best.number, label, job), config_dir)


def _settings(config: DictConfig) -> str:
    """All that can move a trial's score."""
    settings = leaves(OmegaConf.to_container(config))
    return json.dumps({k: v for k, v in settings if group_of(k) not in _NEUTRAL}, sort_keys=True)


def _run_trials(search: Search, trials: Trials, sweep: Sweep, metric: str) -> str:
    folder, error = sweep.launcher.folder, f"see {sweep.launcher.folder}"
    at_once = search.parallel or min(sweep.launcher.workers, _MOST_AT_ONCE)
    if len(trials):
        print(f"Resuming after {len(trials) - len(trials.running())} finished trials.")
    while True:
        if not trials.running():
            for number in range(len(trials), min(len(trials) + at_once, search.trials)):
                Outcome.path(folder, number).unlink(missing_ok=True)  # of a study since deleted
                if not trials.add():
                    print("Every setting in the space has been tried.")
                    break
        if not (running := {trial.number: trial.params for trial in trials.running()}):
            return error
        # A trial may have finished just before the search was killed.
        outcomes = {
            n: found
            for n in running
            if (found := Outcome.read(folder, n)) and found.cause != "system"
        }
        if jobs := {
            n: (_name(n, p), _overrides(search, p)) for n, p in running.items() if n not in outcomes
        }:
            outcomes |= sweep.launch(jobs, "trial")
        for number, outcome in sorted(outcomes.items()):
            if outcome.cause == "system":  # a full disk must not use up the remaining trials
                raise LacunaError(f"{outcome.error}; repeat the command to resume the search")
            value = outcome.validation.get(metric, math.nan)
            trials.finish(number, None if math.isnan(value) else value)
            error = outcome.error or error
            text = f"failed: {outcome.error}" if outcome.error else f"val_{metric} {value:.4f}"
            print(f"{_name(number, running[number])}: {text}", flush=True)


def _score_once(sweep: Sweep, number: int, label: str, job: Sequence[str]) -> Outcome:
    record = sweep.launcher.folder / "best.json"
    scored = json.loads(record.read_text())["trial"] if record.exists() else None
    outcome = Outcome.read(sweep.launcher.folder, _BEST)
    if scored != number or outcome is None or outcome.error:
        Outcome.path(sweep.launcher.folder, _BEST).unlink(missing_ok=True)
        write_json(record, {"trial": number})
        outcome = sweep.launch({_BEST: (f"best, {label}", job)}, "printed", f"best-{number}")[_BEST]
    if outcome.error:
        raise LacunaError(f"the best trial could not be scored: {outcome.error}")
    return outcome


def _claimed(folder: Path, name: str) -> Any:
    record = folder / "search.json"
    own = {"format_version": _FORMAT_VERSION, "study": name, "code": code_version()}
    first = json.loads(record.read_text()) if record.exists() else own
    if first["format_version"] == 1:
        raise LacunaError(
            f"{folder} holds a search of an earlier Lacuna, whose trials pooled their folds and "
            "cannot be compared with new ones; search in another folder"
        )
    if first["study"] != name:
        raise LacunaError(f"{folder} holds a search of other settings or data")
    lock = alone_in(folder, "this search is already running")
    if first["code"] != own["code"]:
        print(f"Other versions of the code began this search; to start afresh, delete {folder}.")
    write_json(record, first)
    return lock


def _metric(search: Search, experiment: Experiment, cohort: Cohort) -> str:
    task = experiment.pipeline.task
    offered = list(task.target(task.labels(task.eligible(cohort))).metrics())
    if search.metric not in (None, *offered):
        raise LacunaError(f"search.metric must be {' or '.join(offered)} for this task")
    return search.metric or offered[0]


def _overrides(search: Search, params: dict[str, Any]) -> list[str]:
    return [
        *search.fixed,
        *(f"{k}={'null' if v is None else v}" for k, v in sorted(params.items())),
    ]


def _name(number: int, params: dict[str, Any]) -> str:
    settings = (
        f"{key_of(key).rpartition('.')[2]}={value}" for key, value in sorted(params.items())
    )
    return f"trial {number}, {' '.join(settings)}"
