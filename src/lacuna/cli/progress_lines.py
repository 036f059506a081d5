"""Progress as plain lines, for a log file or a pipe, which cannot show a bar."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from lacuna.core.progress import Advance, display


@contextmanager
def progress_lines(activity: str) -> Iterator[None]:
    """Print a line to standard error after each step of the activity with this description."""

    @contextmanager
    def show(description: str, steps: int | None) -> Iterator[Advance]:
        done = count(1)

        def advance() -> None:
            if description == activity:
                print(f"{description}: {next(done)} of {steps}", file=sys.stderr, flush=True)

        yield advance

    token = display.set(show)
    try:
        yield
    finally:
        display.reset(token)
