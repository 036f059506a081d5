"""A job's `.hydra` folder. Lacuna writes it, because Hydra would replace whatever is there."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from lacuna.config.overrides import key_of
from lacuna.core.files import write_text
from lacuna.core.outputs import check_replaceable

_KEY = "hydra.output_subdir"
HYDRA_WRITES_NOTHING = f"{_KEY}=null"
_NAMES = ("config.yaml", "overrides.yaml", "hydra.yaml")


@dataclass
class HydraFiles:
    """`subfolder` is their place within a job's folder; with None, they are not written."""

    subfolder: str | None

    @classmethod
    def of(cls, overrides: Sequence[str]) -> Self:
        given = [each.partition("=")[2] for each in overrides if key_of(each) == _KEY]
        name = given[-1].strip("'\"") if given else ".hydra"
        return cls(None if name == "null" else name)

    def check(self, job_folder: Path) -> None:
        if self.subfolder is not None:
            paths = [job_folder / self.subfolder / name for name in _NAMES]
            check_replaceable(paths, "folder", last_file=paths[-1])

    def write(self, config: DictConfig) -> None:
        """Write those of the job that Hydra is running."""
        if self.subfolder is None:
            return
        hydra = HydraConfig.get()
        self.check(job_folder := Path(hydra.runtime.output_dir))
        (folder := job_folder / self.subfolder).mkdir(parents=True, exist_ok=True)
        contents = config, hydra.overrides.task, HydraConfig.instance().cfg
        for name, content in zip(_NAMES, contents, strict=True):
            write_text(folder / name, OmegaConf.to_yaml(content))
