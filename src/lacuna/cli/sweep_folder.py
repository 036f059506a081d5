"""Refuses a sweep that would replace the user's own files, before it writes any."""

from collections.abc import Iterable
from pathlib import Path

from lacuna.cli.hydra_files import HydraFiles
from lacuna.cli.job import JobSummary
from lacuna.core.files import LAST_SWEEP
from lacuna.core.outputs import check_replaceable
from lacuna.protocols.folder import check_comparison_files, check_run_folder
from lacuna.protocols.result import FIGURES, REPORT_FILE

SWEEP_FILE, BEST_SCRIPT = "sweep.json", "best.sh"
SEARCH_FILE, BEST_FILE, STUDY_FILE = "search.json", "best.json", "study.json"
_KEY = "hydra.sweep.dir"


def check_sweep_files(folder: Path) -> None:
    """Check the files that every kind of sweep writes."""
    check_replaceable([folder / SWEEP_FILE, folder / BEST_SCRIPT], _KEY)
    check_replaceable([LAST_SWEEP], "working directory")


def check_jobs(
    folder: Path, numbers: Iterable[int], hydra_files: HydraFiles, subdir: str | None = None
) -> None:
    """Check the files of these jobs, each in `subdir` or else in the folder with its number."""
    for number in numbers:
        job = folder / (subdir or str(number))
        check_run_folder(job, _KEY)
        check_replaceable([job / "error.txt", JobSummary.path(folder, number)], _KEY)
        hydra_files.check(job)


def check_search_files(
    folder: Path, trials: int, has_own_storage: bool, hydra_files: HydraFiles
) -> None:
    """Check the files that a search with this many trials writes."""
    check_sweep_files(folder)
    check_replaceable([folder / SEARCH_FILE, folder / BEST_FILE], _KEY)
    if (folder / SEARCH_FILE).exists():
        return  # the search resumes, with its database, and leaves its finished trials alone
    if not has_own_storage:
        check_replaceable([folder / "study.db"], _KEY)
    check_jobs(folder, range(trials), hydra_files)
    for best in folder.glob("best-[0-9]*"):
        check_run_folder(best, _KEY)


def check_study_files(folder: Path) -> None:
    """Check the files that a paper's study writes, apart from those of its jobs."""
    check_sweep_files(folder)
    summary = folder / STUDY_FILE
    check_replaceable([folder / REPORT_FILE, summary], _KEY, last_file=summary)
    for part in folder.glob("comparisons/*-*/"):  # each is named TASK-PART
        check_comparison_files(part / REPORT_FILE, part / FIGURES, _KEY)
