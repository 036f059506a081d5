"""Hydra's usual experiment files, in a config folder of the user's."""

import os
import re
from pathlib import Path

import pytest

from lacuna import api
from lacuna.cli.main import _dispatch
from lacuna.core.errors import LacunaError
from tests import TESTS
from tests.awkward import exhaustive
from tests.cli.helpers import best_arguments, stored_trials
from tests.helpers import stored_runs, write_table

pytestmark = pytest.mark.usefixtures("quick_store")
PLAIN = """# @package _global_
defaults:
  - override /dataset: table
  - override /imputer: knn
  - override /model: linear
dataset: {path: table.csv, label: died}
model: {C: 0.3, folds: 2}
protocol: {bootstrap_draws: 5}
report: false
save_model: false
"""
GRID = PLAIN + "hydra: {mode: MULTIRUN, sweeper: {params: {model.C: '0.00001,10'}}}"
SEARCH = """# @package _global_
defaults:
  - plain
  - override /hydra/sweeper: optuna
hydra:
  mode: MULTIRUN
  sweep: {dir: 'runs/${dataset.label}'}
  sweeper: {n_trials: 2, direction: maximize, params: {model.C: 'choice(-1,2)'}}
"""


def lacuna(line, text=PLAIN):
    Path("mine/experiment").mkdir(parents=True, exist_ok=True)
    Path("mine/experiment/plain.yaml").write_text(PLAIN)
    Path("mine/experiment/mine.yaml").write_text(text)
    write_table()
    _dispatch([*line.split(), "--config-dir", "mine"])


def penalties():
    return [float(run.data.params["model.C"]) for run in stored_runs("run")]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("+experiment=mine", [0.3]),
        pytest.param("experiment=mine model.C=2", [2], marks=pytest.mark.exhaustive),
        pytest.param("-m experiment=mine model.C=1,2", [1, 2], marks=pytest.mark.exhaustive),
        pytest.param("-m +experiment=mine,plain", [0.3, 0.3], marks=pytest.mark.exhaustive),
    ],
)
def test_a_file_sets_up_the_jobs_and_the_command_line_comes_first(line, expected):
    lacuna(line)
    assert penalties() == expected
    assert "KNN" in stored_runs("run")[0].data.params["imputer._target_"].upper()
    assert len(stored_runs("sweep")) == len(expected) - 1


@pytest.mark.exhaustive
def test_a_file_starts_its_own_grid_and_the_best_job_is_rerun_alone():
    lacuna("experiment=mine", GRID)
    _dispatch(best_arguments())
    assert penalties() == [0.00001, 10, 10]
    assert len(stored_runs("sweep")) == 1


@pytest.mark.exhaustive
def test_a_file_starts_its_own_search_which_goes_on_past_a_failed_trial():
    lacuna("+experiment=mine", SEARCH)
    states = {t.params["model.C"]: t.state.name for t in stored_trials("runs/died/study.db")}
    assert (states, penalties()) == ({-1: "FAIL", 2: "COMPLETE"}, [2])


@pytest.mark.exhaustive
def test_the_guides_files_work():
    guide = (TESTS.parent / "docs/sweeps.md").read_text()
    plain, tuned = re.findall(r"```yaml\n(.*?)```", guide, re.DOTALL)
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/tuned.yaml").write_text(tuned)
    lacuna("+experiment=tuned hydra.sweeper.n_trials=1 dataset.episodes=150", plain)
    assert penalties() == [trial.params["model.C"] for trial in stored_trials()]


@pytest.mark.exhaustive
def test_a_files_params_join_a_named_search():
    lacuna("+experiment=mine search=linear search.trials=1", GRID)
    [trial] = stored_trials()
    assert trial.distributions["model.C"].choices == (0.00001, 10)
    assert "scaling.clip" in trial.params


@pytest.mark.exhaustive
def test_a_single_run_says_that_it_leaves_the_files_params_unused(capsys):
    lacuna("+experiment=mine", GRID.replace("mode: MULTIRUN, ", ""))
    assert "does not use hydra.sweeper.params" in capsys.readouterr().out
    assert penalties() == [0.3]


@pytest.mark.exhaustive
def test_describe_and_impute_follow_a_file(monkeypatch, capsys):
    lacuna("describe +experiment=mine", GRID)
    assert "lactate" in capsys.readouterr().out
    imputers = []
    monkeypatch.setattr(api, "impute", lambda job: imputers.append(job.table_imputer()) or [])
    for text in (GRID, PLAIN.replace("  - override /imputer: knn\n", "")):
        lacuna("impute +experiment=mine out=filled.csv", text)
    first, second = (type(imputer).__name__.upper() for imputer in imputers)
    assert ("KNN" in first, "GPLVM" in second) == (True, True)


@pytest.mark.parametrize(
    ("line", "text", "message"),
    [
        ("+experiment=mine", PLAIN.partition("\n")[2], "begin with '# @package _global_'"),
        exhaustive("+experiment=mine", "seed: 1", "must begin with the line '# @package _global_'"),
        exhaustive("+experiment=mine", PLAIN + "seed: [1", "not valid YAML.*mine.yaml"),
        ("+experiment=mine", GRID.replace("params", "n_trials"), "use hydra/sweeper=optuna"),
        exhaustive("+experiment=mine", PLAIN + "search: {trials: 3}", "as arguments"),
        exhaustive("-m +experiment=plain,mine", GRID, "experiment=mine sets a sweeper"),
        exhaustive("+experiment=mien", PLAIN, "did you mean mine"),
    ],
    ids=lambda text: text[-20:],
)
def test_a_file_that_cannot_work_is_refused_before_any_work(line, text, message):
    with pytest.raises(LacunaError, match=message):
        lacuna(line, text)
    assert set(os.listdir()) == {"mine", "table.csv", "mlruns"}
