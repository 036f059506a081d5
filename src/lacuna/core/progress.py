"""Progress reports from long work.

Nothing is shown unless a caller, such as the command line, has set `display`.
"""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Advance = Callable[[], None]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]

display: ContextVar[Display | None] = ContextVar("display", default=None)


def activity(description: str, steps: int | None = None) -> AbstractContextManager[Advance]:
    """Return a context for one piece of work, which yields a function to call after each step.

    Args:
        description: What the progress bar is called.
        steps: The number of steps, or None if it is not known.
    """
    show = display.get()
    return show(description, steps) if show else nullcontext(lambda: None)


def track(items: Collection[T], description: str) -> Iterator[T]:
    """Yield each of `items`, and report it as one step of progress."""
    with activity(description, len(items)) as advance:
        for item in items:
            yield item
            advance()


class Stopwatch:
    """Adds up the seconds spent in each stage of a run.

    Attributes:
        seconds: The total wall time of each stage, by name.
    """

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Show the stage as an activity, and add the `with` block's time to its total."""
        start = time.perf_counter()
        with activity(name.capitalize()):
            yield
        self.seconds[name] = self.seconds.get(name, 0.0) + time.perf_counter() - start
