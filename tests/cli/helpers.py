"""What the tests of grids, searches and experiment files share."""

import shlex
from pathlib import Path

import optuna

from tests.helpers import write_table

QUICK = ["report=false", "save_model=false", "protocol.bootstrap_draws=5", "model.folds=2"]


def small_table(path="table.csv"):
    """The overrides of a quick job on a new small table."""
    return [*write_table(path), *QUICK]


def stored_trials(file=None, name=None):
    """The trials in this database, or in that of the only search in the default place."""
    [file] = [file] if file else Path("multirun").glob("*/study.db")
    return optuna.load_study(study_name=name, storage=f"sqlite:///{file}").trials


def best_arguments():
    """The arguments that the only best.sh in the default place gives to lacuna."""
    [script] = Path("multirun").rglob("best.sh")
    return shlex.split(script.read_text().splitlines()[1])[2:-1]
