"""Downloads a public file once, and keeps it only if it passes a check."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

from lacuna.core.errors import LacunaError
from lacuna.core.files import atomic_write
from lacuna.core.progress import activity


def download_folder(url: str, given: str | None) -> Path:
    """Return the folder for an address's downloads, which no other address shares.

    Args:
        url: The address.
        given: The user's folder for all downloads, or None for the user's cache folder.
    """
    root = Path(given or user_cache_path("lacuna")).expanduser()
    return root / hashlib.sha256(url.encode()).hexdigest()[:12]


def download(url: str, destination: Path, check: Callable[[Path], None]) -> None:
    """Download a file unless it is already there.

    Args:
        url: The file's address.
        destination: Where to keep the file.
        check: Raises a `LacunaError` if the downloaded file is wrong, which is then not kept.
    """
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
