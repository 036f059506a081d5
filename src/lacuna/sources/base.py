"""What a source must offer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from lacuna.core.cohort import Cohort
from lacuna.core.conventions import Conventions
from lacuna.core.window import Window


class Source(ABC):
    """A dataclass of settings. Those, its files and the window decide its cohort.

    Attributes:
        outcomes: The columns of `Cohort.outcomes` that it can give. With this and the next two,
            what cannot work is refused before any file is read.
        reading: The settings that a saved model keeps, to read new files alike.
        how_to_drop: The words for leaving out the predictors `{}`, in a source that has the setting
            `keep`. It is None where the reader alone picks predictors, all known in good time.
        given: The settings that its maker named; a saved model's stand in for the others.
    """

    outcomes: ClassVar[tuple[str, ...]]
    has_series: ClassVar[bool] = True
    has_admission_text: ClassVar[bool] = False
    reading: ClassVar[tuple[str, ...]] = ()
    how_to_drop: ClassVar[str | None] = None

    __slots__ = ("given",)  # not in vars(), which the cache hashes
    given: list[str]

    def __new__(cls: Any, *values: Any, **named: Any) -> Any:
        source = object.__new__(cls)
        source.given = [*(field.name for field in fields(cls)[: len(values)]), *named]
        return source

    @abstractmethod
    def files(self) -> list[Path]:
        """Every file that `load` reads, fetched first if need be."""

    @abstractmethod
    def load(self, window: Window) -> Cohort:
        """A source may leave out records outside the window, and episodes that never reach it."""

    def new_episodes(self, window: Window, known: Conventions) -> Iterator[Cohort]:
        """Every episode in the files, in one part or many: it needs no outcome, and has no rule."""
        yield self.load(window)

    def check_for_training(self, group: str, hour_is_stated: bool) -> None:  # noqa: B027
        """Refuse settings that are enough to describe the data, but would let a model cheat.

        `group` is how the names of this source's settings begin, such as `dataset`.
        """

    def cells(self, ids: pd.Index) -> pd.DataFrame | None:
        """These episodes' rows, label included, where the source is a table of the user's.

        `lacuna impute` writes them back. Without them, it writes each episode's id and outcome.
        """
        return None


def given_paths(*paths: str | None) -> list[Path]:
    return [Path(path).expanduser() for path in paths if path is not None]
