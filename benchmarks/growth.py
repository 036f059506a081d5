"""The same work at a usual size and at ten times that, each with a cold cache."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.timing import timed
from lacuna import api

TIMES, MOST_GROWTH = 10, 12


@contextmanager
def in_an_empty_folder() -> Iterator[None]:
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield


def written(write: Callable[[Path, int], list[str]]) -> list[list[str]]:
    """The overrides that name each size's files."""
    return [write(Path(tempfile.mkdtemp(dir=".")).absolute(), times) for times in (1, TIMES)]


def growth(name: str, seconds: Sequence[float], method: str, profile: dict) -> Figure:
    """`profile` is of the larger."""
    peer = dict(zip(("usual_seconds", "larger_seconds"), seconds, strict=True))
    ratio = seconds[1] / seconds[0]
    return Figure(f"growth_{name}", ratio, method, below=MOST_GROWTH, peer=peer, profile=profile)


def in_python(work: dict[str, tuple[list[list[str]], list[str]]]) -> Iterator[Figure]:
    """For each name, the two sources and the choices to run on them."""

    def run(*overrides: str):
        return api.run(api.configure([*overrides, "cache_dir=null"]), tempfile.mkdtemp(dir="."))

    for model in ("auto", "csvm"):  # imports are not timed
        run("dataset.episodes=200", f"model={model}")
    for name, (sizes, choices) in work.items():
        seconds, results = zip(*(timed(partial(run, *own, *choices)) for own in sizes), strict=True)
        yield growth(name, seconds, f"From Python, with {' '.join(choices)}", results[1].seconds)
