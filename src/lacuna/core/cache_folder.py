"""The files of the cache.

They hold patient data, so only their owner can read them, and git ignores them.
"""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from lacuna.core.files import PARTIAL, atomic_write

_ENTRY = re.compile(r"(\w+)-[0-9a-f]{64}\.npz")
_UNFINISHED = "unfinished"


def entry(folder: Path, stage: str, key: str) -> Path:
    """Return the path at which the cache keeps a stage's result for this hexadecimal key."""
    return folder / f"{stage}-{key}.npz"


@contextmanager
def new_entry(path: Path) -> Iterator[IO[bytes]]:
    """Open a cache file for writing. It appears at `path` only if the block ends without error."""
    with suppress(FileExistsError):
        path.parent.mkdir(mode=0o700, parents=True)
        with atomic_write(path.parent / ".gitignore", is_output=False) as partial:
            partial.write_text("*\n")
    with atomic_write(path, is_output=False) as partial, partial.open("wb") as file:
        partial.chmod(0o600)
        yield file


def entries(folder: Path) -> dict[str, list[Path]]:
    """Return the cache's files by stage, leaving out any of the user's own in the same folder.

    Files whose writing was interrupted are listed under "unfinished".
    """
    found = defaultdict(list)
    for path in sorted(folder.glob("*")):
        if (match := _ENTRY.fullmatch(path.name)) and path.is_file():
            found[match[1]].append(path)
        elif path.name.startswith(PARTIAL) and path.is_dir():
            found[_UNFINISHED] += [each for each in path.iterdir() if _ENTRY.fullmatch(each.name)]
    return {stage: files for stage, files in found.items() if files}


def clear(folder: Path) -> None:
    """Delete the cache's files from the folder, and nothing else."""
    for stage, files in entries(folder).items():
        for file in files:
            if stage == _UNFINISHED:
                shutil.rmtree(file.parent, ignore_errors=True)
            else:
                file.unlink(missing_ok=True)
