"""Which code produced a result."""

import hashlib
import subprocess
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from lacuna import IMPORTED_AT
from lacuna.core.files import file_digest

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = (
    "numpy scipy pandas pyarrow scikit-learn lightgbm torch torch-geometric pytorch-lightning "
    "pyro-ppl duckdb gensim charset-normalizer python-calamine skops"
)


def edited_since_import() -> bool:
    """Whether Lacuna's source has changed on disk since this process imported it."""
    return any(path.stat().st_mtime > IMPORTED_AT for path in _source_files(_PACKAGE))


@cache
def _source_files(package: Path) -> list[Path]:
    return sorted(path for pattern in ("*.py", "*.csv") for path in package.rglob(pattern))


def code_version() -> dict[str, str]:
    """A hash of Lacuna's source and data files, and the versions of what it computes with."""
    digests = "".join(map(file_digest, _source_files(_PACKAGE)))
    digest = hashlib.sha256(digests.encode()).hexdigest()
    return {
        "source": f"{digest}-edited" if edited_since_import() else digest,
        **library_versions(),
    }


@cache
def library_versions() -> dict[str, str]:
    """The installed version of Lacuna, and of each library that it computes with."""
    versions = {}
    for name in ["lacuna-ehr", *_LIBRARIES.split()]:
        with suppress(PackageNotFoundError):  # gensim is not installed on every Python
            versions[name] = version(name)
    return versions


def git_commit() -> str | None:
    """The commit of Lacuna's own checkout, if it runs from one."""
    root = _PACKAGE.parents[1]
    if (root / ".git").exists():
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        with suppress(OSError, subprocess.CalledProcessError):
            done = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True)
            return done.stdout.strip()
    return None
