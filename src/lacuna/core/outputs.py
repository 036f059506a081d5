"""Where a command may write. It imports little, so that a wrong path is refused at once."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from lacuna.core.errors import LacunaError


def new_folder() -> Path:
    """Named as Hydra names a run's."""
    return Path(f"outputs/{datetime.now():%Y-%m-%d/%H-%M-%S-%f}")


def page_path(out: Path | str) -> Path:
    if (page := Path(out).expanduser()).suffix.lower() not in (".html", ".htm"):
        raise LacunaError(f"out must name an .html file, not {page}")
    return page


def csv_path(out: str | None, command: str) -> Path:
    if not str(out).lower().endswith(".csv"):
        raise LacunaError(f"lacuna {command} needs out=FILE.csv")
    check_writable(path := Path(str(out)).expanduser(), [])
    return path


def check_writable(path: Path, inputs: Iterable[Path]) -> None:
    if not path.parent.is_dir():
        raise LacunaError(f"out: the folder {path.parent} does not exist")
    if path.is_dir():
        raise LacunaError(f"out: {path} is a folder")
    if path.exists() and any(map(path.samefile, inputs)):
        raise LacunaError(f"out: {path} is the input, which must not be overwritten")
