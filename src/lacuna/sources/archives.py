"""Reads collections of small text files from a folder, a tar archive or a zip archive."""

import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from lacuna.core.errors import LacunaError
from lacuna.sources.sizes import UNPACKING_ERRORS, check_file, unzipped


def files_on_disk(collection: Path) -> list[Path]:
    """Return the `.txt` files under a folder, or the path itself if it is a single file."""
    if collection.is_dir():
        return sorted(path for path in collection.rglob("*") if _is_text(path.name))
    return [collection]


def read_text_files(collection: Path) -> dict[str, bytes]:
    """Return the content of every `.txt` file in a collection, in the order of their names."""
    return dict(sorted(text_files(collection)))


def text_files(collection: Path) -> Iterator[tuple[str, bytes]]:
    """Yield each `.txt` file's content, with a name that tells the user where the file is."""
    if not is_archive(collection):
        yield from ((str(path), path.read_bytes()) for path in files_on_disk(collection))
        return
    unpack = _unzip if collection.suffix.lower() == ".zip" else _untar
    try:
        check_file(collection)
        yield from ((f"{collection}/{name}", content) for name, content in unpack(collection))
    except (tarfile.TarError, *UNPACKING_ERRORS) as error:
        raise LacunaError(f"{collection} is damaged or incomplete ({error})") from None


def is_archive(path: Path) -> bool:
    """Return whether the path is a file with the name of a zip or gzipped tar archive."""
    return path.name.lower().endswith((".zip", ".tar.gz", ".tgz")) and not path.is_dir()


def _unzip(path: Path) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(path) as archive:
        yield from ((name, archive.read(name)) for name in archive.namelist() if _is_text(name))


def _untar(path: Path) -> Iterator[tuple[str, bytes]]:
    with unzipped(path) as content, tarfile.open(fileobj=content, mode="r:") as archive:
        for member in archive:
            if _is_text(member.name) and (file := archive.extractfile(member)):
                yield member.name, file.read()


def _is_text(name: str) -> bool:
    # macOS leaves a hidden "._" twin beside each file that it archives.
    return name.lower().endswith(".txt") and not name.rpartition("/")[2].startswith(".")
