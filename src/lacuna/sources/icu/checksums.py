"""Checks that a table's file is whole, since DuckDB accepts one that is cut off or damaged."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from lacuna.core.errors import LacunaError
from lacuna.core.files import file_digest

PUBLISHED_SUMS = "SHA256SUMS.txt"


@contextmanager
def checked_whole(file: Path, release: Path) -> Iterator[None]:
    """Verify a file of the folder `release` while the block reads it.

    If both fail, the error is that of the verification.
    """
    if file.suffix.lower() == ".csv":
        _refuse_cut_off(file)
    with ThreadPoolExecutor(1) as pool:
        verified = pool.submit(_verify_checksum, file, release)
        try:
            yield
        finally:
            verified.result()


def _refuse_cut_off(file: Path) -> None:
    """Refuse a plain CSV file that lacks its last line end, or differs from its gzipped copy."""
    _require_line_end(file, _last_bytes(file, 1))
    packed = file.with_name(f"{file.name}.gz")
    size = (file.stat().st_size % 2**32).to_bytes(4, "little")  # as a gzip file ends
    if packed.is_file() and _last_bytes(packed, 4) != size:
        raise LacunaError(
            f"{file} is not of the size that {packed.name} unzips to, so one may be cut off; "
            "move the one that you do not want out of the folder"
        )


def refuse_open_quote(file: Path) -> None:
    """Refuse a file with an unclosed quotation mark, after which DuckDB would drop every row."""
    with open_unzipped(file) as content:
        marks = sum(block.count(b'"') for block in iter(lambda: content.read(2**20), b""))
    if marks % 2:
        raise LacunaError(
            f"{file} cannot be read: a quotation mark is never closed, so it may be cut off; "
            "download or unzip it again"
        )


def open_unzipped(file: Path) -> io.BufferedIOBase:
    """Open a file for reading bytes, through gzip if its name ends in `.gz`."""
    return gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb")


def _verify_checksum(file: Path, release: Path) -> None:
    """Refuse a file that does not match the publisher's checksum, or else gzip's own.

    The publisher's list in the folder `release` comes first, because checking it takes a tenth of
    the time of unzipping the file.
    """
    sums = release / PUBLISHED_SUMS
    lines = sums.read_text("latin-1") if sums.is_file() else ""
    listed = re.search(rf"(?m)[ */]{re.escape(file.name)}$", lines)
    if listed and file_digest(file) in lines:
        return
    if file.suffix.lower() == ".gz":
        _unzip(file)
    if listed:
        raise LacunaError(
            f"{file} is cut off or changed, since it does not match {PUBLISHED_SUMS}; "
            "download it again, or if you changed it, delete its line there"
        )


def _unzip(file: Path) -> None:
    last = b""
    try:
        with gzip.open(file) as content:
            while block := content.read(2**20):
                last = block[-1:]
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise LacunaError(f"{file} is damaged ({error}); download it again") from None
    _require_line_end(file, last)


def _require_line_end(file: Path, last: bytes) -> None:
    if last not in (b"\n", b"\r"):
        raise LacunaError(
            f"{file} seems cut off, since it does not end with a line end as the publisher's "
            "tables do; download or unzip it again, or if it is whole, add one and save it as UTF-8"
        )


def _last_bytes(file: Path, count: int) -> bytes:
    with file.open("rb") as content:
        content.seek(-min(count, file.stat().st_size), os.SEEK_END)
        return content.read()
