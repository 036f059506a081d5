"""DuckDB does not verify gzip's checksum, so one flipped bit could change the data unseen."""

import gzip
import zlib
from pathlib import Path

from lacuna.core.errors import LacunaError
from lacuna.core.files import file_digest

PUBLISHED_SUMS = "SHA256SUMS.txt"


def verify_gzip(file: Path, release: Path) -> None:
    """The publisher's list vouches for a file in a tenth of the time that unzipping it takes."""
    listed = release / PUBLISHED_SUMS
    if listed.is_file() and file_digest(file).encode() in listed.read_bytes():
        return
    try:
        with gzip.open(file) as content:
            while content.read(2**20):
                pass
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise LacunaError(f"{file} is damaged ({error}); download it again") from None
