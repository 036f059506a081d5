"""`experiment=NAME`: a paper's whole study, compared and set beside its claims."""

import os
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from lacuna import api
from lacuna.cli.grid import finished_jobs
from lacuna.cli.job import JobSummary
from lacuna.cli.launcher import FOLDER_KEY, Launcher
from lacuna.cli.sweep import Sweep
from lacuna.cli.terminal import print_study, progress_bars
from lacuna.config.build import Experiment
from lacuna.config.study import Plan
from lacuna.core.cohort import Cohort
from lacuna.core.errors import LacunaError
from lacuna.core.files import write_json
from lacuna.core.outputs import check_replaceable
from lacuna.core.progress import activity
from lacuna.protocols.comparison import Comparison, compare
from lacuna.protocols.folder import check_comparison_files, comparison_files
from lacuna.protocols.result import FIGURES, REPORT_FILE, WITHIN_FOLDS, Result
from lacuna.report.overview import data
from lacuna.report.page import report_comparison, write_page

_STUDY_FILE = "study.json"


def run_study(overrides: Sequence[str], launcher: Launcher) -> None:
    """Run the jobs of the study that the overrides choose, and judge the paper's claims."""
    record = launcher.folder / _STUDY_FILE
    check_replaceable([launcher.folder / REPORT_FILE, record], FOLDER_KEY, last_file=record)
    for part_folder in launcher.folder.glob("comparisons/*-*/"):  # each is named TASK-PART
        check_comparison_files(part_folder / REPORT_FILE, part_folder / FIGURES, FOLDER_KEY)

    def load(experiment: Experiment) -> Cohort:
        launcher.check_device(experiment)
        return api.cohorts(experiment)["cohort"]

    with progress_bars(), activity("Planning"):
        plan = Plan(overrides, load)
    names: dict[tuple[str, ...], str] = {}  # parts may share a job
    for (task, part), jobs in plan.parts.items():
        for label, job in jobs.items():
            names.setdefault(job, f"{label}; {part}; {task}")
    named, configs = [(name, job) for job, name in names.items()], list(map(plan.config, names))
    print(f"{plan.title}: {len(names)} jobs.", flush=True)
    with finished_jobs(launcher, plan.title, overrides, named, configs, "quiet") as (sweep, done):
        ended = dict(zip(names, done, strict=True))
        failed = {names[job]: summary for job, summary in ended.items() if summary.error}
        for name, summary in failed.items():  # its error may quote a cell, so no file gets it
            print(f"{name}: {summary.error}")
            plan.left_out.append(f"'{name}' could not run.")
        _conclude(plan, ended, sweep)
        if len(failed) == len(ended) or not all(each.cause == "input" for each in failed.values()):
            raise LacunaError(f"{len(failed)} of {len(ended)} jobs failed")


def _conclude(plan: Plan, ended: dict[tuple[str, ...], JobSummary], sweep: Sweep) -> None:
    """Compare the jobs of each part, judge the claims, and write and log the study's report."""
    folder, pages = sweep.launcher.folder, {}
    written = [folder / REPORT_FILE, folder / _STUDY_FILE]
    metrics: dict[tuple[str, str], dict[str, dict[str, float]]] = {}
    comparisons: dict[tuple[str, str], Comparison] = {}
    for key, jobs in plan.parts.items():
        done = {label: ended[job] for label, job in jobs.items() if not ended[job].error}
        if not done:
            continue
        title, page = "{}, {}".format(*key), Path(next(iter(done.values())).folder, REPORT_FILE)
        metrics[key] = {label: summary.metrics for label, summary in done.items()}
        if len(done) > 1:
            comparisons[key] = compare({k: Result.read(Path(o.folder)) for k, o in done.items()})
            page = folder / "comparisons" / re.sub(r"\W+", "-", title) / REPORT_FILE
            report_comparison(
                comparisons[key], f"{plan.title}: {title}", page, page.parent / FIGURES
            )
            written += comparison_files(page, page.parent / FIGURES)
        pages[title] = os.path.relpath(page, folder), metrics[key]
    first_task, verdicts = next(iter(plan.parts))[0], []
    for claim in plan.claims:
        key = claim.task or first_task, claim.part
        verdicts.append(claim.judge(comparisons.get(key), metrics.get(key, {})))
    marks = list(dict.fromkeys(mark for summary in ended.values() for mark in summary.cautions))
    runs = [run for each in comparisons.values() for run in each.runs.values()]
    write_page(
        "study",
        folder / REPORT_FILE,
        f"The study of {plan.title}, repeated" + (f" on {data(runs[0])}" if runs else ""),
        marks,
        claims=verdicts,
        left_out=plan.left_out,
        parts=pages,
    )
    found = {"cautions": marks, "claims": list(map(asdict, verdicts)), "left_out": plan.left_out}
    found_metrics = {"{}, {}".format(*key): own for key, own in metrics.items()}
    kind = {"format_version": 2, "ranking": WITHIN_FOLDS}
    write_json(folder / _STUDY_FILE, {**kind, **found, "metrics": found_metrics})
    sweep.run.log_files(folder, [file.relative_to(folder).as_posix() for file in written])
    print_study(marks, verdicts, plan.left_out)
    print(f"Report: {folder / REPORT_FILE}")
