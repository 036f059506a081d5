"""Runs a fixed list of jobs, such as the combinations of `lacuna -m`, and resumes it if cut off."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from omegaconf import DictConfig

from lacuna import api
from lacuna.cli.identity import grid_identity
from lacuna.cli.job import JobSummary, Mode
from lacuna.cli.launcher import Launcher
from lacuna.cli.sweep import SWEEP_FILE, Sweep, check_sweep_files, open_sweep, sweep_record
from lacuna.cli.terminal import print_jobs
from lacuna.config.build import build_run
from lacuna.config.compose import is_sweep
from lacuna.config.overrides import distinct_names
from lacuna.core.errors import LacunaError
from lacuna.core.files import alone_in
from lacuna.evaluation.metrics import LOWER_IS_BETTER, main_metric
from lacuna.pipeline.state import data_fingerprint
from lacuna.protocols.cross_validation import CrossValidation
from lacuna.protocols.folder import result_folder


def run_grid(
    overrides: Sequence[str],
    jobs: Sequence[Sequence[str]],
    configs: Sequence[DictConfig],
    launcher: Launcher,
) -> None:
    """Run the jobs of `lacuna -m`, print their scores, and record the one with the best.

    Args:
        overrides: The overrides of the whole grid, as they were typed.
        jobs: The overrides of each job.
        configs: The config of each job.
    """
    usual_names = (config.tracking.run_name for config in configs)
    names = [own or usual for own, usual in zip(distinct_names(jobs), usual_names, strict=True)]
    title = f"grid: {' '.join(filter(is_sweep, overrides)) or names[0]}"
    named = list(zip(names, jobs, strict=True))
    with finished_jobs(launcher, title, overrides, named, configs, "printed") as (sweep, ended):
        print_jobs(list(zip(names, ended, strict=True)))
        if (best := _best(ended)) is not None:
            if isinstance(build_run(configs[best]).protocol, CrossValidation):
                print("Under cv, every label helps to pick the best, which flatters its score.")
                ended[best] = replace(ended[best], metrics={})
            sweep.keep_best(*named[best], ended[best])
        if failed := [
            f"{n}: {job.error}" for n, job in zip(names, ended, strict=True) if job.error
        ]:
            raise LacunaError(
                f"{len(failed)} of {len(jobs)} jobs failed. The first was {failed[0]}"
            )


@contextmanager
def finished_jobs(
    launcher: Launcher,
    title: str,
    overrides: Sequence[str],
    jobs: Sequence[tuple[str, Sequence[str]]],
    configs: Sequence[DictConfig],
    mode: Mode,
) -> Iterator[tuple[Sweep, list[JobSummary]]]:
    """Check all jobs, run those that have no result yet, and yield the sweep and how each ended.

    Args:
        title: The name of the sweep's run in MLflow.
        overrides: The overrides of the whole sweep, as they were typed.
        jobs: The name and the overrides of each job.
        configs: The config of each job.
    """
    experiments = list(map(build_run, configs))
    for experiment in experiments:
        launcher.check_device(experiment)
    identity = grid_identity([job for _, job in jobs], configs)
    kept = _resume(launcher, identity, configs)
    check_sweep_files(launcher.folder)
    launcher.check_jobs(set(range(len(jobs))).difference(kept or ()))
    with (
        alone_in(launcher.folder, "this sweep is already running"),
        open_sweep(launcher, title, experiments[0], overrides, identity, kept is not None) as sweep,
    ):
        # A store that lacks the sweep's run lacks its jobs too, so they must run again.
        ended = kept if kept and sweep.is_resumed else {}
        if ended:
            print(f"Resuming: {len(ended)} of {len(jobs)} jobs already have a result.", flush=True)
        ended |= sweep.launch({n: job for n, job in enumerate(jobs) if n not in ended}, mode)
        sweep.run.log_marks(summary.marks for summary in ended.values())
        yield sweep, [ended[number] for number in range(len(jobs))]


def _resume(
    launcher: Launcher, identity: str, configs: Sequence[DictConfig]
) -> dict[int, JobSummary] | None:
    """Point the launcher at the last try of these jobs, and return its whole results by number.

    None means that they start afresh. They do so if the data of any result have changed, so that
    one sweep never holds results of both old and new data.
    """
    dated = [file.parent.absolute() for file in Path("multirun").glob(f"*/*/{SWEEP_FILE}")]
    folders = [launcher.folder] if launcher.folder_is_given else sorted(dated, reverse=True)
    folder = next((f for f in folders if sweep_record(f).get("identity") == identity), None)
    if folder is None:
        return None
    kept, fingerprints = {}, {}
    for number, config in enumerate(configs):
        if (summary := _whole_result(folder, number)) is None:
            continue
        source = repr([config.dataset, config.get("external"), config.task])
        if source not in fingerprints:
            with suppress(LacunaError):  # data that no longer load fail their own jobs only
                fingerprints[source] = data_fingerprint(api.cohorts(build_run(config)).values())
        if summary.data != fingerprints.get(source):
            return None
        kept[number] = summary
    launcher.folder = folder
    return kept


def _whole_result(sweep: Path, number: int) -> JobSummary | None:
    """The job's summary, if its result still lies where it wrote it, within this sweep's folder."""
    if (summary := JobSummary.read(sweep, number)) is None or summary.error:
        return None
    own = Path(summary.folder)
    is_here = own.resolve().is_relative_to(sweep.resolve())
    return summary if is_here and result_folder(own, summary.run_id) == own else None


def _best(ended: Sequence[JobSummary]) -> int | None:
    """The job with the best tuning score, or None if the jobs differ in their data or split."""
    scores = {number: job.validation for number, job in enumerate(ended) if job.validation}
    if len({ended[number].split for number in scores}) != 1:
        return None
    metric = main_metric(next(iter(scores.values())))
    choose = min if metric in LOWER_IS_BETTER else max
    return choose(scores, key=lambda number: scores[number][metric])
