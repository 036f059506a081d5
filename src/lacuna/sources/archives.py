"""Collections of small text files, as a folder, a tar archive or a zip archive."""

import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from lacuna.core.errors import LacunaError
from lacuna.sources.sizes import UNPACKING_ERRORS, check_file, unzipped


def files_on_disk(collection: Path) -> list[Path]:
    if collection.is_dir():
        return sorted(path for path in collection.rglob("*") if _is_text(path.name))
    return [collection]


def read_text_files(collection: Path) -> dict[str, bytes]:
    return dict(sorted(text_files(collection)))


def text_files(collection: Path) -> Iterator[tuple[str, bytes]]:
    """The content of each `.txt` file, by a name that tells the user where it is."""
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
