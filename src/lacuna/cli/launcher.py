"""Hands jobs to the Hydra launcher that the user chose, and survives those that die."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig

from lacuna.cli.hydra_files import HYDRA_WRITES_NOTHING, HydraFiles
from lacuna.cli.job import Outcome, SweepJob
from lacuna.config.compose import compose, with_config_dir
from lacuna.config.groups import CONFIG_NAME
from lacuna.config.overrides import key_of
from lacuna.config.quoting import literal, quoted
from lacuna.core.errors import LacunaError

if TYPE_CHECKING:
    from lacuna.config.build import Experiment

_ON_A_CLUSTER = 64  # jobs in the queue at once


@dataclass
class _JobWithHydraFiles:
    job: SweepJob
    hydra_files: HydraFiles

    def __call__(self, config: DictConfig) -> None:
        self.hydra_files.write(config)
        self.job(config)


class Launcher:
    """Needs an open `hydra_context`. `overrides` are those of Hydra's own settings.

    Attributes:
        folder: The sweep's.
        workers: How many jobs run at once.
    """

    def __init__(self, overrides: Sequence[str], config_dir: str | None) -> None:
        if any(key_of(o).replace("/", ".").startswith("hydra.sweeper") for o in overrides):
            raise LacunaError("Lacuna is its own sweeper: use -m for a grid, or search=NAME")
        compose(overrides, config_dir)
        self._overrides = with_config_dir(overrides, config_dir)
        hydra = self._config().hydra
        self.folder, self._kind = (
            Path(hydra.sweep.dir).absolute(),
            hydra.runtime.choices["hydra/launcher"],
        )
        self.folder_is_given = "hydra.sweep.dir" in map(key_of, overrides)
        self.hydra_files = HydraFiles.of(overrides)
        self._numbers_its_folders = "hydra.sweep.subdir" not in map(key_of, overrides)

        from joblib import cpu_count, effective_n_jobs  # and with it NumPy, which is slow

        self._cores = cpu_count()
        self.workers = {"basic": 1, "submitit_local": self._cores}.get(self._kind, _ON_A_CLUSTER)
        if self._kind == "joblib":
            self.workers = effective_n_jobs(hydra.launcher.n_jobs)
        store = os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:"
        if self._kind == "submitit_slurm" and store.startswith("sqlite:"):
            raise LacunaError(
                "hosts cannot share an SQLite file; set MLFLOW_TRACKING_URI to a server"
            )

    def check_device(self, experiment: "Experiment") -> None:
        """Refuse at once what each job would, where the jobs see this process's GPUs."""
        if self._kind in ("basic", "joblib"):
            experiment.check_device()

    def check_jobs(self, numbers: Iterable[int], subdir: str | None = None) -> None:
        """Refuse at once what each job would: a folder with the user's files in its way."""
        from lacuna.cli.sweep_folder import check_jobs  # which imports pandas

        if subdir or self._numbers_its_folders:
            check_jobs(self.folder, numbers, self.hydra_files, subdir)

    def launch(
        self, job: SweepJob, jobs: Mapping[int, Sequence[str]], subdir: str | None = None
    ) -> dict[int, Outcome]:
        """Each job's outcome, by its number."""
        self.check_jobs(jobs, subdir)
        (self.folder / ".jobs").mkdir(parents=True, exist_ok=True)
        for number in jobs:
            Outcome.path(self.folder, number).unlink(missing_ok=True)
        at_once = min(self.workers, len(jobs))
        own = [
            f"hydra.sweep.dir={quoted(literal(str(self.folder)))}",
            *[f"hydra.sweep.subdir={subdir}"] * bool(subdir),
            HYDRA_WRITES_NOTHING,
        ]
        if self._kind == "joblib":  # it divides the cores among this many; with 1, it stays in here
            own.append(f"hydra.launcher.n_jobs={max(at_once, min(2, self.workers))}")
        launcher = self._instantiate(job, own)
        lost = dict.fromkeys(jobs, Outcome(error="its process died"))

        def start(*numbers: int) -> None:
            try:
                for ended in launcher.launch([list(jobs[n]) for n in numbers], numbers[0]):
                    _ = ended.return_value  # which raises what the job did
            except Exception as error:  # a worker that was killed, or ran out of time
                cause = str(error).strip().partition("\n")[0]
                outcome = Outcome(error=f"its process died: {cause}")
                # It could not write in its folder, or could not write down how it ended.
                if isinstance(error, OSError | LacunaError):
                    outcome = Outcome(error=cause, cause="system")
                lost.update(dict.fromkeys(numbers, outcome))

        def unfinished() -> list[int]:
            return [number for number in jobs if not Outcome.path(self.folder, number).exists()]

        if self._kind.startswith("submitit"):
            # One by one, because the launcher stops waiting for a batch at its first failure.
            threads = {"OMP_NUM_THREADS": str(max(1, self._cores // at_once))}
            with (
                env_override(threads if self._kind == "submitit_local" else {}),
                ThreadPool(at_once) as pool,
            ):
                pool.map(start, jobs, chunksize=1)
        else:
            if len(jobs) > 1 and list(jobs) == list(range(min(jobs), max(jobs) + 1)):
                start(*jobs)
            for number in unfinished():  # one death takes a joblib batch with it
                start(number)
        return {number: Outcome.read(self.folder, number) or lost[number] for number in jobs}

    def _config(self, *more: str) -> DictConfig:
        loader = GlobalHydra.instance().config_loader()
        config = loader.load_configuration(CONFIG_NAME, [*self._overrides, *more], RunMode.MULTIRUN)
        config.hydra.mode = RunMode.MULTIRUN
        HydraConfig.instance().set_config(config)
        return config

    def _instantiate(self, job: SweepJob, overrides: list[str]) -> Any:
        config = self._config(*overrides)
        context = HydraContext(
            GlobalHydra.instance().config_loader(), Callbacks(config), ["lacuna.*"]
        )
        task = _JobWithHydraFiles(job, self.hydra_files)
        return Plugins.instance().instantiate_launcher(context, task, config)
