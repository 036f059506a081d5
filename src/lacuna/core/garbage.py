"""Python's garbage collector, set for a process that imports a million objects."""

import atexit
import gc

_PASSES_BETWEEN_FULL_ONES = 1000


def spare_the_imports() -> None:
    """Full passes, and the last at exit, would walk them all for a fifth of a short job's time."""
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, _PASSES_BETWEEN_FULL_ONES)
    atexit.unregister(gc.freeze)
    atexit.register(gc.freeze)
