"""What Hydra calls for each job of a sweep, in whatever process."""

import json
import os
import traceback
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, Self

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from lacuna.core.errors import LacunaError
from lacuna.core.files import write_json, write_text


@dataclass
class Outcome:
    """How a job ended.

    Attributes:
        cause: Of an error: its `input` could not support it, the `system` failed, or a `fault`.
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

    @staticmethod
    def path(sweep: Path, number: int) -> Path:
        return sweep / ".jobs" / f"{number}.json"

    @classmethod
    def read(cls, sweep: Path, number: int) -> Self | None:
        path = cls.path(sweep, number)
        return cls(**json.loads(path.read_text())) if path.exists() else None


@dataclass
class SweepJob:
    """It leaves its `Outcome` in a file, which outlives a launcher that is killed."""

    sweep: Path
    parent: str
    mode: Literal["printed", "quiet", "trial"]
    launcher_process: int = field(default_factory=os.getpid)

    def __call__(self, config: DictConfig) -> None:
        job = HydraConfig.get()
        folder = Path(job.runtime.output_dir)
        try:
            outcome = self._work(config, folder)
        except (LacunaError, OSError) as error:
            outcome = Outcome(
                error=str(error), cause="system" if isinstance(error, OSError) else "input"
            )
        except Exception as error:
            write_text(folder / "error.txt", traceback.format_exc())
            outcome = Outcome(error=f"{type(error).__name__}; see {folder / 'error.txt'}")
        outcome.folder = str(folder)
        write_json(Outcome.path(self.sweep, job.job.num), asdict(outcome))

    def _work(self, config: DictConfig, folder: Path) -> Outcome:
        from lacuna import api
        from lacuna.cli.terminal import print_result, progress_bars
        from lacuna.config.build import build

        experiment = build(config)
        with progress_bars() if os.getpid() == self.launcher_process else nullcontext():
            if self.mode == "trial":
                return Outcome(validation=api.validate(experiment, folder, self.parent))
            result = api.run(experiment, folder, self.parent)
        if self.mode == "printed":
            print_result(result, experiment.tracking.run_name, folder)
        else:
            print(f"Finished: {experiment.tracking.run_name}", flush=True)
        split = result.data_fingerprint + result.split_fingerprint
        figures = result.validation, result.metrics
        return Outcome("", result.run_id, *figures, split, result.cautions(), result.marks)
