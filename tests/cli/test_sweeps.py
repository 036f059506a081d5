"""Grids and searches."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import optuna
import pandas as pd
import pytest

from lacuna import api
from lacuna.cli.experiment import run_experiments as lacuna
from lacuna.cli.trials import Trials, propose
from lacuna.config.build import build
from lacuna.config.compose import compose
from lacuna.config.groups import choices
from lacuna.config.overrides import distinct_names
from lacuna.config.search import Search
from lacuna.core.errors import LacunaError
from lacuna.models.linear import Linear
from tests.helpers import LACUNA, stored_runs, write_table

SEARCH = ["search=linear", "features=summary", "protocol.bootstrap_draws=20"]


def trials():
    [file] = Path("multirun").glob("*/study.db")
    return optuna.load_study(study_name=None, storage=f"sqlite:///{file}").trials


def test_parallel_curves_leave_one_root_two_jobs_and_twelve_subsamples():
    command = (
        "-m model=linear,epmd protocol=learning_curve protocol.sizes=[100,200] protocol.repeats=3 "
        "hydra/launcher=joblib hydra.launcher.n_jobs=2 dataset.episodes=300 features=summary"
    )
    done = subprocess.run([*LACUNA, *command.split()], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    [root], jobs, subsamples = map(stored_runs, ("sweep", "run", "subsample"))
    assert [run.info.status for run in stored_runs()] == ["FINISHED"] * 15
    assert "mlflow.parentRunId" not in root.data.tags
    assert {job.info.run_name for job in jobs} == {"linear", "epmd"}
    assert len({run.data.tags["lacuna.pid"] for run in [root, *jobs]}) == 3
    for job in jobs:
        assert job.data.tags["mlflow.parentRunId"] == root.info.run_id
        own = [s for s in subsamples if s.data.tags["mlflow.parentRunId"] == job.info.run_id]
        scores = [s.data.metrics["test_auroc"] for s in own if s.data.params["size"] == "100"]
        result = json.loads(Path(job.data.tags["output_dir"], "result.json").read_text())
        assert (len(own), result["curve"][0]["mean"]) == (6, pytest.approx(sum(scores) / 3))


@pytest.mark.usefixtures("quick_store")
def test_a_grid_goes_on_past_a_failed_job_and_saves_the_best_by_validation(monkeypatch):
    fit = Linear.fit
    monkeypatch.setattr(
        Linear, "fit", lambda self, *data: fit(self, *data) if self.C != 5 else 1 / 0
    )
    with pytest.raises(
        LacunaError, match=r"1 of 3 jobs failed. The first was C=5: ZeroDivisionError"
    ):
        lacuna(["-m", *write_table("my table.csv"), "model=linear", "model.C=5,0.00001,10"])
    failed, *others = stored_runs("run")
    assert [run.info.status for run in stored_runs()] == [
        "FAILED",
        "FAILED",
        "FINISHED",
        "FINISHED",
    ]
    assert "1 / 0" in Path(failed.data.tags["output_dir"], "error.txt").read_text()
    best = max(others, key=lambda run: run.data.metrics["val_auroc"])
    [script] = Path("multirun").rglob("best.sh")
    again = api.run(api.configure(shlex.split(script.read_text().splitlines()[1])[2:-1]), "again")
    assert (again.chosen["C"], again.metrics["auroc"]) == (10, best.data.metrics["test_auroc"])


@pytest.mark.usefixtures("quick_store")
@pytest.mark.parametrize("moment", ["in a trial", "before its score is stored", "by a full disk"])
def test_an_interrupted_search_resumes_as_if_it_never_was(moment, monkeypatch, tmp_path):
    command, calls = [*write_table(), *SEARCH, "search.trials=5"], []
    owner, name = (
        (Trials, "finish") if moment == "before its score is stored" else (api, "validate")
    )
    original = getattr(owner, name)

    def third_call_is_interrupted(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise OSError("no space") if "disk" in moment else KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(owner, name, third_call_is_interrupted)
    with pytest.raises(LacunaError if "disk" in moment else KeyboardInterrupt):
        lacuna(command)
    assert [trial.state.name for trial in trials()] == ["COMPLETE", "COMPLETE", "RUNNING"]
    for _ in range(2):  # the second finds nothing to do
        lacuna(command)
    found, runs = trials(), stored_runs("trial")
    assert [trial.value for trial in found] == [run.data.metrics["val_auroc"] for run in runs]
    assert len(found) == 5
    for number, trial in enumerate(found):
        assert trial.params == propose(trial.distributions, found[:number], "maximize", 0)
    assert not any(name.startswith("test_") for run in runs for name in run.data.metrics)
    [root], [best] = stored_runs("sweep"), stored_runs("run")
    assert root.info.status == "FINISHED"
    assert best.data.metrics["val_auroc"] == max(trial.value for trial in found)
    assert root.data.metrics["best_test_auroc"] == best.data.metrics["test_auroc"]


@pytest.mark.usefixtures("quick_store")
def test_held_out_labels_do_not_change_which_trial_wins():
    command = [*write_table(), *SEARCH, "search.trials=4"]
    lacuna(command)
    [scored] = Path("multirun").rglob("predictions.parquet")
    table, rows = pd.read_csv("table.csv"), pd.read_parquet(scored)["episode_id"] - 1
    table.loc[rows, "died"] = 1 - table["died"]
    table.to_csv("table.csv", index=False)
    lacuna(command)
    first, second = stored_runs("run")
    assert first.info.run_name == second.info.run_name
    assert first.data.metrics["test_auroc"] == pytest.approx(1 - second.data.metrics["test_auroc"])
    values = [run.data.metrics["val_auroc"] for run in stored_runs("trial")]
    assert values[:4] == values[4:]


@pytest.mark.usefixtures("quick_store")
def test_a_failed_trial_does_not_end_a_search_and_none_is_tried_twice(capsys):
    lacuna([*write_table(), *SEARCH, "model.C=-1,0.1,1", "scaling.clip=3"])
    assert {t.params["model.C"]: t.state.name for t in trials()} == {
        -1: "FAIL",
        0.1: "COMPLETE",
        1: "COMPLETE",
    }
    assert len(trials()) == 3
    assert "C must be a number above 0" in capsys.readouterr().out


@pytest.mark.usefixtures("quick_store")
def test_an_edited_config_file_in_the_space_is_another_search():
    Path("conf/imputer").mkdir(parents=True)
    command = [
        *write_table(),
        *SEARCH,
        "search.trials=1",
        "imputer=mean,own",
        "--config-dir",
        "conf",
    ]
    Path("conf/imputer/own.yaml").write_text("_target_: sklearn.impute.SimpleImputer")
    lacuna([*command, "hydra.run.dir=my search"])
    Path("conf/imputer/own.yaml").write_text("_target_: sklearn.impute.KNNImputer")
    with pytest.raises(LacunaError, match="my search holds a search of other settings"):
        lacuna([*command, "hydra.run.dir=my search"])


@pytest.mark.parametrize("name", choices("search"))
def test_every_model_has_a_space_whose_points_are_valid(name):
    assert set(choices("search")) == set(choices("model")) - {"auto", "csvm_paper", "logistic"}
    search = Search.of([f"search={name}"], None)
    params = propose(search.distributions(), [], None, 0)
    assert len(params) == len(search.space) >= 2
    build(compose([*search.fixed, *(f"{key}={value}" for key, value in params.items())]))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("search=linear protocol=cv", "a search needs protocol=holdout"),
        ("search=linear protocol=learning_curve", "a search needs protocol=holdout"),
        ("search=linear protocol.seed=1,2", "not protocol.seed"),
        ("search=epmd model=linear", "that model has no model."),
        ("search=linear model.D=1,2", "no setting 'model.D'"),
        ("search=linear search.trials=0", "trials must be a whole number"),
        ("-m search=linear,svm", "one search"),
        ("-m --config-name other", "--config-dir only"),
        ("search=lineer", "did you mean linear"),
        ("search=linear experiment=hu2020", "cannot take a search"),
        ("-m hydra/sweeper=optuna", "search=NAME"),
        ("-m hydra/launcher=submitit_slurm", "set MLFLOW_TRACKING_URI"),
        ("-m model=linear,csvm task=length_of_stay", "predicts classes"),
        ("experiment=hu2020 model=linear", "chooses its own jobs"),
        ("experiment=malone2018 protocol=imputation", "use protocol=cv or"),
        ("experiment=hu2020 seed=1,2", "chooses its own jobs"),
    ],
)
def test_a_sweep_that_cannot_work_is_refused_before_any_work(overrides, message):
    with pytest.raises(LacunaError, match=message):
        lacuna(overrides.split())
    assert not os.listdir()


def test_naming_a_searchs_own_model_changes_nothing():
    given = ["search=epmd", "model/graph=admission_text"]
    assert Search.of(["model=epmd", *given], None) == Search.of(given, None)


def test_jobs_are_named_by_what_differs():
    jobs = [
        [f"model={m}", "task=x", f"seed={s}", f"protocol.seed={s}", f"model.dim={s}"]
        for m, s in ["a1", "b2"]
    ]
    assert distinct_names(jobs)[1] == "b, seed=2, protocol.seed=2, dim=2"
