"""Files and folders whose existence means that they are whole."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock, Timeout

from lacuna.core.errors import LacunaError, StoreError
from lacuna.core.record import add_to_record

LAST_SWEEP = Path("multirun", "last.json")
PARTIAL = ".lacuna-partial-"  # how the name of a folder with unfinished work begins


@contextmanager
def atomic_write(path: Path, is_output: bool = True) -> Iterator[Path]:
    """Where to write a file or folder, which moves to `path` when the block ends well.

    An output goes into its folder's record, which lets a later command replace it.
    """
    with TemporaryDirectory(prefix=PARTIAL, dir=path.parent) as scratch:
        partial = Path(scratch, path.name)
        yield partial
        # A folder that is still being written is recorded as one, once it is whole.
        if is_output and not path.parent.parent.name.startswith(PARTIAL):
            add_to_record(path, content_digest(partial))  # first, in case of a kill in between
        partial.replace(path)


def discard(path: Path) -> None:
    """Delete a file or folder, if it exists, so that no part is ever left under its name."""
    if path.exists():
        with TemporaryDirectory(prefix=PARTIAL, dir=path.parent) as scratch:
            path.replace(Path(scratch, path.name))


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2) + "\n")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_in(path: Path) -> list[Path]:
    """The file itself, or all files beneath a folder but the one that macOS's Finder adds."""
    if not path.is_dir():
        return [path]
    return sorted(each for each in path.rglob("*") if each.is_file() and each.name != ".DS_Store")


def content_digest(path: Path) -> str:
    """A checksum of a file, or of the names and contents of a folder's files."""
    if not path.is_dir():
        return file_digest(path)
    files = {file.relative_to(path).as_posix(): file_digest(file) for file in files_in(path)}
    return hashlib.sha256(json.dumps(files, sort_keys=True).encode()).hexdigest()


def alone_in(folder: Path, otherwise: str) -> AbstractContextManager[Any]:
    """Make the folder, and keep other processes out of it until the block ends."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(folder / ".lacuna-lock").acquire(timeout=0)
    except Timeout:
        raise StoreError(f"{otherwise}, in {folder}") from None


def last_sweep(instead: str) -> str:
    """The id of its run."""
    if not LAST_SWEEP.exists():
        raise LacunaError(f"no sweep has run in this folder; name one or its runs with {instead}")
    return json.loads(LAST_SWEEP.read_text())["run_id"]


def saved_run(run: Path | str) -> Path | str:
    """The folder or the id that the user means by `run`."""
    if run == "best":
        return last_sweep("run=ID")
    if re.fullmatch("[0-9a-f]{32}", str(run)):
        return str(run)
    if not (folder := Path(run).expanduser()).exists():
        raise LacunaError(f"{run} is neither a run's whole id nor a folder")
    return folder
