"""What a new user waits for first: `--help`, a refusal, and the default job."""

import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial

from benchmarks.commands import lacuna, stages
from benchmarks.figures import Figure
from benchmarks.timing import LACUNA, timed

DATA_SET = None
AT_ONCE = [
    "--help",
    "model.dimm=3",
    "dataset=table dataset.path=absent",
    "-m model=linear,epmd dataset.pth=.",
    "search=epmd dataset.pth=.",
    "experiment=hu2020 dataset=table dataset.path=absent",
    "describe dataset=eicu dataset.path=absent",
    "impute out=absent/filled.csv",
    "predict run=. dataset.path=absent out=risks.csv",
    "compare run=1",
    "cache",
]


def answer(line: str, folder: str) -> None:
    ended = subprocess.run([*LACUNA, *line.split()], capture_output=True, cwd=folder)
    assert b"Traceback" not in ended.stderr, ended.stderr


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        seconds = {line: timed(partial(answer, line, folder), 3)[0] for line in AT_ONCE}
    method = "The slowest of --help and of refusals of a path or key; medians of three"
    yield Figure("answer_seconds", max(seconds.values()), method, below=1, profile=seconds)
    _, job, _ = sorted((lacuna() for _ in range(3)), key=lambda job: job["wall_seconds"])
    method = "lacuna, with a cold cache and a new store; the median of three"
    yield Figure("default_job_seconds", job["wall_seconds"], method, below=20, profile=stages(job))
