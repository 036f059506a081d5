"""Every command as a whole process, on a table at two sizes."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import lacuna
from benchmarks import inputs
from benchmarks.figures import Figure
from benchmarks.growth import growth, in_an_empty_folder, written
from benchmarks.timing import LACUNA, profiled, with_peak_memory

DATA_SET = None
COMMANDS = {  # in this order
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


def scoring_profile(table: list[str]) -> dict[str, float]:
    """Of the larger table's model, on 1,000 of its rows."""
    rows = pd.read_csv(table[1].removeprefix("dataset.path="), nrows=1000)
    model = lacuna.load_model("larger/auto")
    return profiled(lambda: model.score(rows))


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
    profile = scoring_profile(tables[1]) if name == "predict" else {}
    return growth(f"command_{name}", [seconds for seconds, _ in costs], method, profile)


def run() -> Iterator[Figure]:
    with in_an_empty_folder():
        tables = written(inputs.table)
        for name in COMMANDS:
            yield in_a_shell(name, tables)
