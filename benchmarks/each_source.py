"""A small model on every source, at two sizes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import inputs
from benchmarks.figures import Figure
from benchmarks.growth import in_an_empty_folder, in_python, written

DATA_SET = "physionet2012"  # beside the other open data sets


def writers(data: Path) -> dict:
    """What writes each one's files."""
    made_up = {name: getattr(inputs, name) for name in ("simulated", "table", "events", "meds")}
    demos = {name: f"{name}-demo" for name in ("mimic3", "mimic4", "eicu")}
    copied = {
        name: partial(inputs.copies, name, data.with_name(folder))
        for name, folder in (demos | {"diabetes130": "diabetes130"}).items()
    }
    return made_up | copied | {"physionet2012": partial(inputs.physionet2012, data)}


def run(data: Path) -> Iterator[Figure]:
    choices = ["model=linear", "features=summary"]
    with in_an_empty_folder():
        yield from in_python(
            {f"source_{name}": (written(write), choices) for name, write in writers(data).items()}
        )
