"""What Hydra calls for each job of a sweep, in whatever process, and what the job leaves behind."""

import json
import os
import traceback
from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, Self

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from lacuna import api
from lacuna.cli.hydra_files import HydraFiles
from lacuna.config.build import build
from lacuna.core.errors import LacunaError
from lacuna.core.files import write_json, write_text

# A job is a whole run that prints its table, a whole run that prints one line, or a trial.
Mode = Literal["printed", "quiet", "trial"]


@dataclass
class JobSummary:
    """How a job ended, as stored in `.jobs/NUMBER.json` in its sweep's folder.

    The names of the fields are the keys of that file, so a new field needs a default.

    Attributes:
        folder: Where the job wrote its files.
        run_id: The id of its run in MLflow. A trial has none.
        validation: Its tuning scores, from cross-validation inside the training data.
        metrics: Its scores on held-out data. A trial has none.
        split: A text that is equal for jobs with the same data and split.
        cautions: The warnings that belong beside its scores.
        marks: Whether its data are simulated, and whether it is transductive.
        error: Why it failed, or nothing if it did not.
        cause: What failed: the `input` could not support the job, the `system` could not store
            it, or the code has a `fault`.
        data: The fingerprint of its data.
    """

    folder: str = ""
    run_id: str = ""
    validation: dict[str, float] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    split: str = ""
    cautions: list[str] = field(default_factory=list)
    marks: dict[str, bool] = field(default_factory=dict)
    error: str = ""
    cause: Literal["input", "system", "fault"] = "fault"
    data: str = ""

    @staticmethod
    def path(sweep: Path, number: int) -> Path:
        """Return the file that holds the summary of this job of the sweep."""
        return sweep / ".jobs" / f"{number}.json"

    @classmethod
    def read(cls, sweep: Path, number: int) -> Self | None:
        """Return the stored summary of this job of the sweep, or None if the job has not ended."""
        path = cls.path(sweep, number)
        return cls(**json.loads(path.read_text())) if path.exists() else None

    @classmethod
    def forget(cls, sweep: Path, number: int) -> None:
        """Delete the stored summary of this job of the sweep, so that it counts as not ended."""
        cls.path(sweep, number).unlink(missing_ok=True)


@dataclass
class SweepJob:
    """Runs a job and stores its `JobSummary`, which outlives a launcher that is killed.

    Attributes:
        sweep: The sweep's folder.
        parent: The id of the sweep's run in MLflow.
        numbers: The jobs to run. Hydra numbers a batch without gaps, so it may bring others.
    """

    sweep: Path
    parent: str
    mode: Mode
    numbers: Collection[int]
    hydra_files: HydraFiles
    launcher_process: int = field(default_factory=os.getpid)

    def __call__(self, config: DictConfig) -> None:
        hydra = HydraConfig.get()
        if hydra.job.num not in self.numbers:
            return
        self.hydra_files.write(config)
        folder = Path(hydra.runtime.output_dir)
        try:
            summary = self._work(config, folder)
        except (LacunaError, OSError) as error:
            summary = JobSummary(
                error=str(error), cause="system" if isinstance(error, OSError) else "input"
            )
        except Exception as error:
            write_text(folder / "error.txt", traceback.format_exc())
            summary = JobSummary(error=f"{type(error).__name__}; see {folder / 'error.txt'}")
        summary.folder = str(folder)
        write_json(JobSummary.path(self.sweep, hydra.job.num), asdict(summary))

    def _work(self, config: DictConfig, folder: Path) -> JobSummary:
        from lacuna.cli.terminal import print_result, progress_bars  # which imports this module

        experiment = build(config)
        with progress_bars() if os.getpid() == self.launcher_process else nullcontext():
            if self.mode == "trial":
                return JobSummary(validation=api.run_trial(experiment, folder, self.parent))
            result = api.run(experiment, folder, self.parent)
        if self.mode == "printed":
            print_result(result, experiment.tracking.run_name, folder)
        else:
            print(f"Finished: {experiment.tracking.run_name}", flush=True)
        return JobSummary(
            run_id=result.run_id,
            validation=result.validation,
            metrics=result.metrics,
            split=result.data_fingerprint + result.split_fingerprint,
            cautions=result.cautions(),
            marks=result.marks,
            data=result.data_fingerprint,
        )
