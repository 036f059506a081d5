"""What a source must offer."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, Protocol

from lacuna.core.cohort import Cohort
from lacuna.core.conventions import Conventions
from lacuna.core.window import Window


class Settings:
    """Remembers which fields its maker named, so that a run's own can stand in for the others."""

    __slots__ = ("given",)  # not in vars(), which the cache hashes
    given: list[str]

    def __new__(cls: Any, *values: Any, **named: Any) -> Any:
        source = object.__new__(cls)
        source.given = [*(field.name for field in fields(cls)[: len(values)]), *named]
        return source


class Source(Protocol):
    """A dataclass of settings. Those, its files and the window decide its cohort."""

    @property
    def outcomes(self) -> Sequence[str]:
        """The columns of `Cohort.outcomes` that it can give, so that a task is refused early."""

    def files(self) -> list[Path]:
        """Every file that `load` reads, fetched first if need be."""

    def load(self, window: Window) -> Cohort:
        """A source may leave out records outside the window, and episodes that never reach it."""


def new_episodes(source: Source, window: Window, known: Conventions) -> Iterator[Cohort]:
    """Every episode in the source's files, in one part or many.

    A source whose `load` needs outcomes, or applies rules, has a `new_episodes` that does neither.
    """
    own = getattr(source, "new_episodes", None)
    return own(window, known) if own else iter([source.load(window)])


def given_paths(*paths: str | None) -> list[Path]:
    return [Path(path).expanduser() for path in paths if path is not None]
