"""Keeps the results of reading and preprocessing, under a hash of their inputs and the code."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from lacuna.core.cache_folder import entry, new_entry
from lacuna.core.cohort import Cohort
from lacuna.core.conventions import Conventions
from lacuna.core.errors import LacunaError
from lacuna.core.files import file_digest
from lacuna.core.window import Window
from lacuna.pipeline.state import UnstorableError, fingerprint, read_state, write_state
from lacuna.pipeline.version import code_version, edited_since_import
from lacuna.sources.base import Source

T = TypeVar("T")
_LARGEST_HASHED = 2**24  # bytes


@dataclass
class Cache:
    """A file for each result in `folder`; with no folder, everything is computed afresh."""

    folder: Path | None = None
    reused: list[str] = field(default_factory=list)

    def cohort(self, source: Source, window: Window, known: Conventions | None = None) -> Cohort:
        """The source's cohort, which is read again only if its settings or files have changed.

        With `known`, it is read as a saved model's training data were.
        """

        def contents() -> list[Any]:
            return [(str(file), _identity(file)) for file in source.files()]

        def load() -> Cohort:
            cohort = source.load(window) if known is None else source.load_like(window, known)
            if contents() != before:  # the entry would be filed under the wrong content
                raise LacunaError("the data set's files changed while they were read; run it again")
            return cohort

        before = contents()
        return self.fetch("cohort", [source, window, known, before], load)

    def fetch(self, stage: str, inputs: Any, compute: Callable[[], T]) -> T:
        """The stored result for these inputs and this code, or else the one from `compute`."""
        if self.folder is None or edited_since_import():
            return compute()
        try:
            path = entry(self.folder, stage, fingerprint([code_version(), inputs]))
        except UnstorableError:  # a step from another package
            return compute()
        # The archive's checksums reveal damage, with an error that depends on where it lies.
        with suppress(Exception):
            result = read_state(path)
            self.reused.append(stage)
            return result
        result = compute()
        if not edited_since_import():  # `compute` may have imported a file edited meanwhile
            # A full disk, or an estimator from another package, is no reason to lose the result.
            with suppress(OSError, UnstorableError), new_entry(path) as file:
                write_state(result, file)
        return result


def _identity(file: Path) -> Any:
    """A hash of a small file. For a large one, what any write to it would change."""
    status = file.stat()
    if status.st_size <= _LARGEST_HASHED:
        return file_digest(file)
    return [str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
