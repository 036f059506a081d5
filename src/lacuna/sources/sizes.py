"""Refuses a file that is too large, before it is read into memory."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lacuna.core import limits
from lacuna.core.errors import LacunaError

# zipfile raises RuntimeError for a password, or a method that it lacks.
UNPACKING_ERRORS = zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError
_LESS = "keep only the episodes, hours and columns that the study needs"


def check_file(file: Path) -> None:
    """Refuse a file that is too large, or a zip archive that would unpack to too much."""
    size = file.stat().st_size
    limits.FILE_BYTES.check(size, file, _LESS)
    if zipfile.is_zipfile(file):  # a damaged one is for its reader to refuse
        with suppress(*UNPACKING_ERRORS), zipfile.ZipFile(file) as archive:
            check_unpacked(file, size, sum(member.file_size for member in archive.infolist()))


@contextmanager
def unzipped(file: Path) -> Iterator[io.BufferedIOBase]:
    """Open a gzip file's content, after checking its unpacked size and its checksum."""
    size = file.stat().st_size
    with gzip.open(file) as content:
        held = io.BytesIO(content.read(limits.UNPACKED_BYTES))  # so most are unzipped only once
        if content.peek(1):
            held.close()
            check_unpacked(file, size, content.seek(most_unpacked(size) + 1))  # keeps nothing
            content.rewind()
        yield content if held.closed else held


def check_unpacked(name: object, size: int, unpacked: int) -> None:
    """Refuse a file of `size` bytes if it would unpack to more than `most_unpacked` allows."""
    if unpacked > (most := most_unpacked(size)):
        raise LacunaError(
            f"{name} expands to more than the limit of {most:,} bytes for a file of its size; "
            "if it is sound, give it unpacked, as CSV without blank rows"
        )


def check_shape(name: object, size: int, rows: int, columns: int) -> None:
    """Refuse a table with too many rows, columns or cells, also for its `size` in bytes."""
    limits.COLUMNS.check(columns, name, _LESS)
    limits.ROWS.check(rows, name, _LESS)
    limits.CELLS.check(rows * columns, name, _LESS)
    check_unpacked(name, size, rows * columns)


def most_unpacked(size: int) -> int:
    """Return how many bytes a packed file of this size may unpack to."""
    return min(max(limits.UNPACKED_BYTES, limits.UNPACKED_TIMES * size), limits.FILE_BYTES.most)
