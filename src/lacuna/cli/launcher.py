"""Hands jobs to the Hydra launcher that the user chose, and survives those that die."""

import os
from collections.abc import Iterable, Mapping, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.errors import HydraException
from hydra.types import HydraContext, RunMode
from joblib import cpu_count, effective_n_jobs
from omegaconf import DictConfig, OmegaConf

from lacuna.cli.hydra_files import HYDRA_WRITES_NOTHING, HydraFiles
from lacuna.cli.job import JobSummary, Mode, SweepJob
from lacuna.config.build import Experiment
from lacuna.config.groups import CONFIG_NAME, default_sweep_folder
from lacuna.config.quoting import as_override
from lacuna.core.errors import LacunaError
from lacuna.core.outputs import check_replaceable
from lacuna.protocols.folder import check_run_folder

FOLDER_KEY = "hydra.sweep.dir"
_ON_A_CLUSTER = 64  # jobs in the queue at once


class Launcher:
    """Runs the jobs of one sweep.

    Args:
        context: What Hydra gave the sweeper.
        overrides: Those of Hydra's own settings and of any one job, which they may refer to.
        config_dir: The folder with the user's own config files.

    Attributes:
        folder: The sweep's folder. A sweep that resumes may change it, unless `folder_is_given`.
        workers: How many jobs run at once.
    """

    def __init__(
        self, context: HydraContext, overrides: Sequence[str], config_dir: str | None
    ) -> None:
        self._context, self._overrides, self.config_dir = context, overrides, config_dir
        self._configs: dict[tuple[str, ...], DictConfig] = {}
        hydra = self._config().hydra
        as_written: Any = OmegaConf.to_container(hydra.sweep)
        self.folder = Path(hydra.sweep.dir).absolute()
        self.folder_is_given = as_written["dir"] != default_sweep_folder()
        self._hydra_files = HydraFiles(hydra.output_subdir)
        self._numbers_its_folders = as_written["subdir"] == "${hydra.job.num}"
        self._kind = hydra.runtime.choices["hydra/launcher"]
        self._cores = cpu_count()
        self.workers = {"basic": 1, "submitit_local": self._cores}.get(self._kind, _ON_A_CLUSTER)
        if self._kind == "joblib":
            self.workers = effective_n_jobs(hydra.launcher.n_jobs)
        store = os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:"
        if self._kind == "submitit_slurm" and store.startswith("sqlite:"):
            raise LacunaError(
                "hosts cannot share an SQLite file; set MLFLOW_TRACKING_URI to a server"
            )

    def check_device(self, experiment: Experiment) -> None:
        """Refuse a missing GPU before the first job, if the jobs will run on this host's."""
        if self._kind in ("basic", "joblib"):
            experiment.check_device()

    def check_jobs(self, numbers: Iterable[int], subdir: str | None = None) -> None:
        """Refuse, before the first job, a folder where these jobs would replace a user's file."""
        for number in numbers if subdir or self._numbers_its_folders else ():
            job = self.folder / (subdir or str(number))
            check_run_folder(job, FOLDER_KEY)
            check_replaceable([job / "error.txt", JobSummary.path(self.folder, number)], FOLDER_KEY)
            self._hydra_files.check(job)

    def launch(
        self, jobs: Mapping[int, Sequence[str]], parent: str, mode: Mode, subdir: str | None = None
    ) -> dict[int, JobSummary]:
        """Run the jobs, and return how each ended, by its number.

        Args:
            jobs: The overrides of each job, by its number.
            parent: The id of the sweep's run in MLflow.
            subdir: The job's folder within the sweep's, if it is not named by its number.
        """
        if not jobs:
            return {}
        self.check_jobs(jobs, subdir)
        (self.folder / ".jobs").mkdir(parents=True, exist_ok=True)
        for number in jobs:
            JobSummary.forget(self.folder, number)
        at_once = min(self.workers, len(jobs))
        task = SweepJob(self.folder, parent, mode, set(jobs), self._hydra_files)
        launcher = self._hydras_launcher(task, at_once, subdir)
        lost = dict.fromkeys(jobs, JobSummary(error="its process died"))

        def start(*numbers: int) -> None:
            # `task` skips the numbers in between, whatever overrides they get.
            batch = [jobs.get(n, jobs[numbers[0]]) for n in range(min(numbers), max(numbers) + 1)]
            try:
                for ended in launcher.launch(batch, min(numbers)):
                    _ = ended.return_value  # which raises what the job did
            except Exception as error:
                lost.update(dict.fromkeys(numbers, _summary_of(error)))

        if self._kind.startswith("submitit"):
            # One by one, because the launcher stops waiting for a batch at its first failure.
            threads = {"OMP_NUM_THREADS": str(max(1, self._cores // at_once))}
            with (
                env_override(threads if self._kind == "submitit_local" else {}),
                ThreadPool(at_once) as pool,
            ):
                pool.map(start, jobs, chunksize=1)
        else:
            if len(jobs) > 1:
                start(*jobs)
            for number in jobs:  # one death takes a joblib batch with it
                if not JobSummary.path(self.folder, number).exists():
                    start(number)
        return {number: JobSummary.read(self.folder, number) or lost[number] for number in jobs}

    def _hydras_launcher(self, task: SweepJob, at_once: int, subdir: str | None) -> Any:
        own = [as_override(FOLDER_KEY, self.folder), HYDRA_WRITES_NOTHING]
        if subdir:
            own.append(f"hydra.sweep.subdir={subdir}")
        if self._kind == "joblib":  # it divides the cores among this many; with 1, it stays in here
            own.append(f"hydra.launcher.n_jobs={max(at_once, min(2, self.workers))}")
        return Plugins.instance().instantiate_launcher(self._context, task, self._config(*own))

    def _config(self, *more: str) -> DictConfig:
        if more not in self._configs:  # a search asks for the same one at each trial
            load = self._context.config_loader.load_configuration
            self._configs[more] = load(CONFIG_NAME, [*self._overrides, *more], RunMode.MULTIRUN)
        HydraConfig.instance().set_config(self._configs[more])
        return self._configs[more]


def _summary_of(error: Exception) -> JobSummary:
    """The summary of a job that could not write its own."""
    cause = str(error).strip().partition("\n")[0]
    if isinstance(error, HydraException):  # its overrides could not be composed
        return JobSummary(error=cause, cause="input")
    if isinstance(error, OSError | LacunaError):  # it could not write in its folder
        return JobSummary(error=cause, cause="system")
    return JobSummary(error=f"its process died: {cause}")  # it was killed, or ran out of time
