"""A job's `.hydra` folder. Lacuna writes it, because Hydra would replace whatever is there."""

from dataclasses import dataclass
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from lacuna.core.files import write_text
from lacuna.core.outputs import check_replaceable

HYDRA_WRITES_NOTHING = "hydra.output_subdir=null"
_NAMES = ("config.yaml", "overrides.yaml", "hydra.yaml")


@dataclass
class HydraFiles:
    """The three files in which Hydra records how a job was configured.

    Attributes:
        subfolder: Their place within the job's folder. With None, they are not written.
    """

    subfolder: str | None = None

    def check(self, job_folder: Path) -> None:
        """Refuse a job's folder where they would replace a file of the user's."""
        if self.subfolder is not None:
            paths = [job_folder / self.subfolder / name for name in _NAMES]
            check_replaceable(paths, "folder", last_file=paths[-1])

    def write(self, config: DictConfig) -> None:
        """Write the files of the job that Hydra is running, whose config this is."""
        if self.subfolder is None:
            return
        hydra = HydraConfig.get()
        self.check(job_folder := Path(hydra.runtime.output_dir))
        (folder := job_folder / self.subfolder).mkdir(parents=True, exist_ok=True)
        contents = config, hydra.overrides.task, HydraConfig.instance().cfg
        for name, content in zip(_NAMES, contents, strict=True):
            write_text(folder / name, OmegaConf.to_yaml(content))
