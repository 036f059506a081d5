"""Fetches a public file once, and keeps it only if it passes a check."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

from lacuna.core.errors import LacunaError
from lacuna.core.files import atomic_write
from lacuna.core.progress import activity


def download_folder(url: str, given: str | None) -> Path:
    """One for each address, so that another address never gets this one's files."""
    root = Path(given or user_cache_path("lacuna")).expanduser()
    return root / hashlib.sha256(url.encode()).hexdigest()[:12]


def download(url: str, destination: Path, check: Callable[[Path], None]) -> None:
    if destination.exists():
        return
    import pooch
    import requests

    destination.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(destination, is_output=False) as fetched, activity(f"Downloading {url}"):
        try:
            pooch.HTTPDownloader(chunk_size=2**16)(url, str(fetched), None)
            check(fetched)
        except (requests.RequestException, LacunaError) as error:
            cause = str(error).replace(str(fetched), "the file")
            raise LacunaError(
                f"could not download {url}: {cause}; fetch it yourself and set dataset.path"
            ) from None
