"""Every command, model, imputer and source, at a usual size and at ten times that.

Each is timed with a cold cache. A figure's `profile` has the stages of the larger run.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path

from benchmarks import inputs
from benchmarks.figures import Figure
from benchmarks.timing import timed, with_peak_memory
from lacuna import api
from lacuna.config.groups import choices

DATA_SET = "physionet2012"  # beside the other open data sets
LACUNA, TIMES = [sys.executable, "-m", "lacuna"], 10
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
COMMANDS = {  # on the table, in this order
    "describe": ["describe"],
    "impute": ["impute", "out=filled.csv"],
    "run": ["model=auto", "hydra.run.dir=auto"],
    "predict": ["predict", "run=auto", "out=risks.csv"],
    "cv": ["protocol=cv"],
    "imputation": ["protocol=imputation"],
    "search": ["search=linear", "search.trials=10"],
    "curves": ["-m", "model=linear,epmd", "protocol=learning_curve"],
    "compare": ["compare"],
}


def sources(data: Path) -> dict:
    """What writes each one's files."""
    made_up = {name: getattr(inputs, name) for name in ("simulated", "table", "events", "meds")}
    demos = {name: f"{name}-demo" for name in ("mimic3", "mimic4", "eicu")}
    copied = {
        name: partial(inputs.copies, name, data.with_name(folder))
        for name, folder in (demos | {"diabetes130": "diabetes130"}).items()
    }
    return made_up | copied | {"physionet2012": partial(inputs.physionet2012, data)}


def written(write) -> list[list[str]]:
    return [write(Path(tempfile.mkdtemp(dir=".")).absolute(), times) for times in (1, TIMES)]


def growth(name: str, seconds: list[float], method: str, **more) -> Figure:
    peer = dict(zip(("usual_seconds", "larger_seconds"), seconds, strict=True))
    return Figure(f"growth_{name}", seconds[1] / seconds[0], method, None, 12, peer, **more)


def in_python(name: str, sizes: list[list[str]], choice: list[str]) -> Figure:
    def run(source: list[str]):
        experiment = api.configure([*source, *choice, "cache_dir=null"])
        return api.run(experiment, tempfile.mkdtemp(dir="."))

    seconds, results = zip(*(timed(partial(run, source)) for source in sizes), strict=True)
    method = f"From Python, after imports, with {' '.join(choice)}"
    return growth(name, seconds, method, profile=results[1].seconds)


def in_a_shell(name: str, tables: list[list[str]]) -> Figure:
    costs = []
    for table, folder in zip(tables, ("usual", "larger"), strict=True):
        Path(folder).mkdir(exist_ok=True)
        own = {"compare": [], "predict": table[:2]}.get(name, table)
        subprocess.run([*LACUNA, "cache", "clear"], cwd=folder, capture_output=True, check=True)
        costs.append(with_peak_memory([*LACUNA, *COMMANDS[name], *own], cwd=folder))
    method = (
        f"lacuna {' '.join(COMMANDS[name])} on the table; the larger takes {costs[1][1]:.1f} GB"
    )
    return growth(f"command_{name}", [seconds for seconds, _ in costs], method)


def default_job() -> Figure:
    with tempfile.TemporaryDirectory() as folder:
        seconds, _ = with_peak_memory([*LACUNA, "hydra.run.dir=."], cwd=folder)
        stages = json.loads(Path(folder, "result.json").read_text())["seconds"]
    profile = stages | {"imports and store": seconds - sum(stages.values())}
    method = "lacuna, with a cold cache and a new store"
    return Figure("default_job_seconds", seconds, method, below=20, profile=profile)


def run(data: Path) -> Iterator[Figure]:
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        answers = {
            line: timed(partial(subprocess.run, [*LACUNA, *line.split()], capture_output=True), 3)[
                0
            ]
            for line in AT_ONCE
        }
        method = "The slowest of --help and of refusals of a path or key; medians of three"
        yield Figure("answer_seconds", max(answers.values()), method, below=1, profile=answers)
        yield default_job()
        api.run(api.configure(["dataset.episodes=200", "model=auto"]), "imports")
        sizes = {name: written(write) for name, write in sources(data).items()}
        for name, own in sizes.items():
            yield in_python(f"source_{name}", own, ["model=linear", "features=summary"])
        for name in choices("model"):
            yield in_python(f"model_{name}", sizes["simulated"], [f"model={name}"])
        for name in sorted(set(choices("imputer")) - {"none"}):
            choice = ["model=linear", f"imputer={name}", "features=summary"]
            yield in_python(f"imputer_{name}", sizes["simulated"], choice)
        for name in COMMANDS:
            yield in_a_shell(name, sizes["table"])
