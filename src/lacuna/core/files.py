"""Atomic writes, checksums and locks, so that a file that exists is always complete."""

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
PARTIAL = ".lacuna-partial-"  # The name of a folder with unfinished work begins with this.
SHORT_ID = re.compile("[0-9a-f]{6,31}")  # the start of a run's id


@contextmanager
def atomic_write(path: Path, is_output: bool = True) -> Iterator[Path]:
    """Yield a temporary path for a file or folder, and move it to `path` if the block succeeds.

    Args:
        path: Where the finished file or folder belongs.
        is_output: Whether to add it to its folder's record, so that a later command may replace it.
    """
    with TemporaryDirectory(prefix=PARTIAL, dir=path.parent) as scratch:
        partial = Path(scratch, path.name)
        yield partial
        # A file inside an unfinished folder is not recorded, since the whole folder will be.
        if is_output and not path.parent.parent.name.startswith(PARTIAL):
            # The record comes first, so that a kill cannot leave the file in place without one.
            add_to_record(path, content_digest(partial))
        partial.replace(path)


def discard(path: Path) -> None:
    """Delete a file or folder, if it exists, so that no part is ever left under its name."""
    if path.exists():
        with TemporaryDirectory(prefix=PARTIAL, dir=path.parent) as scratch:
            path.replace(Path(scratch, path.name))


def write_text(path: Path, text: str) -> None:
    """Write an output file atomically, in UTF-8."""
    with atomic_write(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    """Write an output file atomically, as indented JSON."""
    write_text(path, json.dumps(content, indent=2) + "\n")


def file_digest(path: Path) -> str:
    """Return the SHA-256 checksum of a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_in(path: Path) -> list[Path]:
    """Return the file itself, or the sorted files beneath a folder except macOS's `.DS_Store`."""
    if not path.is_dir():
        return [path]
    return sorted(each for each in path.rglob("*") if each.is_file() and each.name != ".DS_Store")


def content_digest(path: Path) -> str:
    """Return a checksum of a file, or of the names and contents of a folder's files."""
    if not path.is_dir():
        return file_digest(path)
    files = {file.relative_to(path).as_posix(): file_digest(file) for file in files_in(path)}
    return hashlib.sha256(json.dumps(files, sort_keys=True).encode()).hexdigest()


def alone_in(folder: Path, otherwise: str) -> AbstractContextManager[Any]:
    """Make the folder, and lock it against other Lacuna processes until the `with` block ends.

    Raises:
        StoreError: If another process holds the lock. Its message begins with `otherwise`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(folder / ".lacuna-lock").acquire(timeout=0)
    except Timeout:
        raise StoreError(f"{otherwise}, in {folder}") from None


def last_sweep(instead: str) -> str:
    """Return the MLflow run id of the latest sweep in the working directory.

    If there is none, the error tells the user to give the argument `instead`, such as "run=ID".
    """
    if not LAST_SWEEP.exists():
        raise LacunaError(f"no sweep has run in this folder; name one or its runs with {instead}")
    return json.loads(LAST_SWEEP.read_text())["run_id"]


def saved_run(run: Path | str) -> Path | str:
    """Return the run id or the existing folder that the user's `run` names.

    The word "best" gives the id of the latest sweep. The start of an id stands for the whole,
    unless a folder has that name.
    """
    if run == "best":
        return last_sweep("run=ID")
    if re.fullmatch("[0-9a-f]{32}", str(run)):
        return str(run)
    if not (folder := Path(run).expanduser()).exists():
        if SHORT_ID.fullmatch(str(run)):
            return str(run)
        raise LacunaError(f"{run} is neither a folder, nor a run's id or its first 6 characters")
    return folder
