"""No command ignores an argument silently."""

from pathlib import Path

import pytest

import lacuna
from lacuna.cli.main import _dispatch
from lacuna.core.errors import LacunaError
from tests.awkward import exhaustive


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("describe out=x", "must name an .html, .csv or .xlsx file"),
        exhaustive("describe ++out=nowhere/x.html", "does not exist"),
        ("describe draws=5", "for lacuna impute"),
        exhaustive("describe hydra.run.dir=x", "does not use hydra.run.dir"),
        exhaustive("describe dataset@external=simulated", "reads one data set"),
        exhaustive("impute out=o.csv dataset@external=simulated", "reads one data set"),
        exhaustive("impute out=o.csv hydra.run.dir=x", "only to out="),
        ("impute out=o.csv model=lightgbm", "imputer=NAME"),
        exhaustive("impute out=o.csv protocol.test_share=0.5", "learns from all rows"),
        exhaustive("impute out=o.csv tracking.run_name=a", "logs no run"),
        ("hydra.sweep.dir=x", "its folder is hydra.run.dir"),
        exhaustive("hydra/launcher=joblib", "add -m"),
        exhaustive("+trainer.max_epochs=3", "trainer.max_epochs has no effect"),
        ("out=o.csv", "for the command lacuna impute"),
        exhaustive("-m seed=1,2 out=o.csv", "for the command lacuna impute"),
        exhaustive("search=linear out=o.csv", "for the command lacuna impute"),
        exhaustive(
            "experiment=hu2020 dataset.episodes=50 cache_dir=null out=o.csv", "lacuna impute"
        ),
        ("-m seed=1,2 hydra.run.dir=a hydra.sweep.dir=b", "give one"),
        ("compare runs=[a,b] out=", "must name an .html file"),
        ("cache clear cache_dir=", "must name a folder"),
    ],
)
def test_an_argument_that_would_have_no_effect_is_refused(line, message):
    with pytest.raises(LacunaError, match=message):
        _dispatch(line.split())
    assert not list(Path().iterdir())


def test_describe_takes_a_runs_command_and_names_what_it_does_not_use(capsys):
    _dispatch(["describe", "dataset.episodes=50", "model=linear", "protocol.seed=1"])
    assert capsys.readouterr().out.endswith("not model, protocol.seed.\n")


def test_python_takes_its_folder_as_an_argument_only():
    with pytest.raises(LacunaError, match="folder="):
        lacuna.run_experiment(lacuna.Simulated(), settings={"hydra.run.dir": "proj"})
