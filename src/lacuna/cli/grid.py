"""`lacuna -m`: runs every combination of the listed values, or those that an earlier try left."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from omegaconf import DictConfig

from lacuna import api
from lacuna.cli.identity import data_identity, digest, job_identity
from lacuna.cli.job import JobSummary
from lacuna.cli.launcher import Launcher
from lacuna.cli.sweep import Sweep, open_sweep, sweep_record
from lacuna.cli.sweep_folder import SWEEP_FILE, check_sweep_files
from lacuna.cli.terminal import print_jobs
from lacuna.config.build import Experiment, build_run
from lacuna.config.compose import is_sweep
from lacuna.config.overrides import distinct_names
from lacuna.core.errors import LacunaError
from lacuna.core.files import alone_in
from lacuna.evaluation.metrics import LOWER_IS_BETTER, main_metric
from lacuna.protocols.cross_validation import CrossValidation
from lacuna.protocols.folder import result_folder


def run_grid(
    overrides: Sequence[str],
    jobs: Sequence[Sequence[str]],
    configs: Sequence[DictConfig],
    launcher: Launcher,
) -> None:
    """Run the jobs that have no result yet, print all scores, and keep the best job.

    Args:
        overrides: Those of the whole grid.
        jobs: The overrides of each job.
        configs: The config of each job.
    """
    experiments = list(map(build_run, configs))
    for experiment in experiments:
        launcher.check_device(experiment)
    identity = digest(jobs)
    kept = _resume(launcher, identity, configs, experiments)
    check_sweep_files(launcher.folder)
    launcher.check_jobs(number for number in range(len(jobs)) if number not in (kept or {}))
    names = [
        name or experiment.tracking.run_name
        for name, experiment in zip(distinct_names(jobs), experiments, strict=True)
    ]
    title = f"grid: {' '.join(filter(is_sweep, overrides)) or names[0]}"
    with (
        alone_in(launcher.folder, "this grid is already running"),
        open_sweep(launcher, title, experiments[0], overrides, identity, kept is not None) as sweep,
    ):
        # A store that lacks the sweep's run lacks its jobs too, so they must run again.
        kept = kept if kept and sweep.is_resumed else {}
        if kept:
            print(
                f"Resuming: {len(kept)} of {len(jobs)} jobs already have a result for these "
                "settings, data and code, and are not run again.",
                flush=True,
            )
            sweep.run.log_marks(summary.marks for summary in kept.values())
        left = {n: (names[n], job) for n, job in enumerate(jobs) if n not in kept}
        summaries = dict(sorted((kept | sweep.launch(left, "printed")).items()))
        print_jobs([(names[number], summary) for number, summary in summaries.items()])
        if (best := _best(summaries)) is not None:
            _keep_best(sweep, names[best], jobs[best], summaries[best], experiments[best])
        if failed := [number for number, summary in summaries.items() if summary.error]:
            first = f"{names[failed[0]]}: {summaries[failed[0]].error}"
            raise LacunaError(f"{len(failed)} of {len(jobs)} jobs failed. The first was {first}")


def _resume(
    launcher: Launcher,
    identity: str,
    configs: Sequence[DictConfig],
    experiments: Sequence[Experiment],
) -> dict[int, JobSummary] | None:
    """Point the launcher at the last try of this grid, and return its whole results by number.

    None means that the grid starts afresh. It does so if any result is out of date, so that one
    sweep never holds results of both old and new data or code.
    """
    dated = [file.parent.absolute() for file in Path("multirun").glob(f"*/*/{SWEEP_FILE}")]
    folders = [launcher.folder] if launcher.folder_is_given else sorted(dated, reverse=True)
    folder = next((f for f in folders if sweep_record(f).get("identity") == identity), None)
    if folder is None:
        return None
    kept, fingerprints = {}, {}
    for number, (config, experiment) in enumerate(zip(configs, experiments, strict=True)):
        summary = JobSummary.read(folder, number)
        if summary is None or not _is_whole(summary, folder):
            continue
        if summary.identity != job_identity(config):
            return None
        source = repr([config.dataset, config.get("external"), config.task])
        if source not in fingerprints:
            with suppress(LacunaError):  # data that no longer load fail their own jobs only
                fingerprints[source] = data_identity(api.cohorts(experiment))
        if summary.data != fingerprints.get(source):
            return None
        kept[number] = summary
    launcher.folder = folder
    return kept


def _is_whole(summary: JobSummary, sweep: Path) -> bool:
    """Whether the job's result still lies where the job wrote it, within this sweep's folder."""
    own = Path(summary.folder)
    is_here = own.resolve().is_relative_to(sweep.resolve())
    return is_here and not summary.error and result_folder(own, summary.run_id) == own


def _best(summaries: dict[int, JobSummary]) -> int | None:
    """The job with the best tuning score, or None if the jobs differ in their data or split."""
    scores = {number: each.validation for number, each in summaries.items() if each.validation}
    if len({summaries[number].split for number in scores}) != 1:
        return None
    metric = main_metric(next(iter(scores.values())))
    choose = min if metric in LOWER_IS_BETTER else max
    return choose(scores, key=lambda number: scores[number][metric])


def _keep_best(
    sweep: Sweep, name: str, job: Sequence[str], summary: JobSummary, experiment: Experiment
) -> None:
    if isinstance(experiment.protocol, CrossValidation):
        print("Under cv, every label helps to pick the best, which flatters its score.")
        summary = replace(summary, metrics={})
    sweep.keep_best(name, job, summary)
