"""Time and profile of a call, and time and memory of a command."""

import cProfile
import pstats
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
LACUNA = [sys.executable, "-m", "lacuna"]
# A child starts with its parent's peak memory, so a small process stands in between.
PRINT_PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def timed(work: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The median seconds, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def profiled(work: Callable[[], object], count: int = 12) -> dict[str, float]:
    """The seconds in Lacuna's costliest functions and what they call, in one more run."""
    with cProfile.Profile() as profile:
        work()
    found = Counter[str]()
    for (file, _, name), (*_, seconds, _) in pstats.Stats(profile).stats.items():
        if "lacuna" in Path(file).parts[-4:]:
            found[f"{Path(file).stem}.{name}"] += seconds
    return dict(found.most_common(count))


def with_peak_memory(command: list, **options) -> tuple[float, float]:
    """A command's seconds, and its peak memory in GB."""
    launch = [sys.executable, "-c", PRINT_PEAK_MEMORY, *command]
    seconds, peak = timed(lambda: subprocess.check_output(launch, **options))
    return seconds, int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e9


def in_own_process(script: str, *arguments: str) -> tuple[float, float]:
    """The seconds that the script writes to its last argument, and its peak memory."""
    with tempfile.NamedTemporaryFile("r") as seconds:
        _, peak = with_peak_memory([sys.executable, "-c", script, *arguments, seconds.name])
        return float(seconds.read()), peak
