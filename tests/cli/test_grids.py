"""`lacuna -m`: failed jobs, the best job, resuming, and jobs in parallel."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest

from lacuna import api
from lacuna.cli.experiment import run_experiments as lacuna
from lacuna.cli.identity import grid_identity
from lacuna.config.compose import compose
from lacuna.config.overrides import distinct_names
from lacuna.core.errors import LacunaError
from lacuna.models.linear import Linear
from tests.cli.helpers import best_arguments, small_table
from tests.helpers import LACUNA, stored_runs, write_table

pytestmark = pytest.mark.usefixtures("quick_store")
GIVEN = "hydra.sweep.dir=grid"


def finished_jobs():
    return [run for run in stored_runs("run") if run.info.status == "FINISHED"]


@pytest.mark.parametrize(
    "backend", ["multiprocessing", pytest.param("loky", marks=pytest.mark.exhaustive)]
)
def test_parallel_curves_leave_one_root_two_jobs_and_four_subsamples(backend):
    command = (
        "-m model=linear,logistic model.folds=2 protocol=learning_curve protocol.sizes=[40] "
        f"protocol.repeats=2 {' '.join(write_table())} report=false save_model=false "
        "protocol.bootstrap_draws=5 "
        "hydra/launcher=joblib hydra.launcher.n_jobs=2 "
        f"hydra.launcher.backend={backend}"
    )
    if backend == "loky":  # the default, whose workers start afresh and import everything
        command = command.replace("logistic model.folds=2", "epmd").split()
        done = subprocess.run([*LACUNA, *command], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
    else:
        lacuna(command.split())
    [root], jobs, subsamples = map(stored_runs, ("sweep", "run", "subsample"))
    assert [run.info.status for run in stored_runs()] == ["FINISHED"] * 7
    assert "mlflow.parentRunId" not in root.data.tags
    assert {job.info.run_name for job in jobs} == {
        "linear",
        "epmd" if backend == "loky" else "logistic",
    }
    assert len({run.data.tags["lacuna.pid"] for run in [root, *jobs]}) == 3
    for job in jobs:
        assert job.data.tags["mlflow.parentRunId"] == root.info.run_id
        own = [s for s in subsamples if s.data.tags["mlflow.parentRunId"] == job.info.run_id]
        scores = [s.data.metrics["test_auroc"] for s in own]
        result = json.loads(Path(job.data.tags["output_dir"], "result.json").read_text())
        assert (len(own), result["curve"][0]["mean"]) == (2, pytest.approx(sum(scores) / 2))


def test_a_grid_goes_on_past_failed_jobs_and_a_repeat_runs_only_those(monkeypatch, capsys):
    command, fit = (
        ["-m", *small_table("my table.csv"), "model=linear", "model.C=5,10"],
        Linear.fit,
    )
    with monkeypatch.context() as patch:
        patch.setattr(
            Linear, "fit", lambda self, *data: fit(self, *data) if self.C == 10 else 1 / 0
        )
        with pytest.raises(
            LacunaError, match=r"1 of 2 jobs failed. The first was C=5: ZeroDivision"
        ):
            lacuna(command)
    statuses = [run.info.status for run in stored_runs()]
    assert statuses == ["FAILED", "FAILED", "FINISHED"]
    failed = stored_runs("run")[0]
    assert "1 / 0" in Path(failed.data.tags["output_dir"], "error.txt").read_text()

    lacuna(command)
    assert "Resuming: 1 of 2 jobs already have a result" in capsys.readouterr().out
    [root], jobs = stored_runs("sweep"), finished_jobs()
    assert [job.data.params["model.C"] for job in jobs] == ["10", "5"]
    assert {job.data.tags["mlflow.parentRunId"] for job in jobs} == {root.info.run_id}
    best = max(jobs[::-1], key=lambda run: run.data.metrics["val_auroc"])
    assert (root.info.status, root.data.tags["best_run_id"]) == ("FINISHED", best.info.run_id)
    again = api.run(api.configure(best_arguments()), "again")
    assert again.chosen["C"] == float(best.data.params["model.C"])
    assert again.metrics["auroc"] == best.data.metrics["test_auroc"]
    last = json.loads(Path(jobs[-1].data.tags["output_dir"], "result.json").read_text())
    assert last["cached"] == ["cohort", "features", "imputer"]

    change_the_data(monkeypatch, "my table.csv")
    monkeypatch.setattr(api, "run", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):  # no result is kept, so a job starts
        lacuna(command)


def change_the_data(monkeypatch, file="table.csv"):
    table = pd.read_csv(file)
    table.assign(age=table["age"] + 1).to_csv(file, index=False)


def change_a_setting(monkeypatch):
    monkeypatch.setenv("SEED", "1")


def change_the_code(monkeypatch):
    monkeypatch.setattr("lacuna.cli.identity.code_version", lambda: {"source": "edited"})


def delete_the_result(monkeypatch):
    shutil.rmtree(finished_jobs()[0].data.tags["output_dir"])


def log_to_another_store(monkeypatch):
    shutil.copy("empty.db", "mlruns/other.db")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path.cwd()}/mlruns/other.db")


@pytest.mark.exhaustive  # the test above resumes a grid too
@pytest.mark.parametrize(
    ("change", "folder"),
    [
        *((change, folder) for change in (None, change_the_data) for folder in ([], [GIVEN])),
        (change_a_setting, []),
        (change_the_code, []),
        (delete_the_result, []),
        (log_to_another_store, []),
    ],
)
def test_an_interrupted_grid_keeps_a_result_only_if_nothing_changed(change, folder, monkeypatch):
    shutil.copy("mlruns/mlflow.db", "empty.db")
    seed = "seed='${oc.decode:${oc.env:SEED,\"0\"}}'"
    command = ["-m", *small_table(), "model=linear", "model.C=10,0.00001", seed, *folder]
    run, started = api.run, []

    def second_call_is_interrupted(experiment, *more):
        started.append(experiment.tracking.run_name)
        if len(started) == 2:
            raise KeyboardInterrupt
        return run(experiment, *more)

    monkeypatch.setattr(api, "run", second_call_is_interrupted)
    with pytest.raises(KeyboardInterrupt):
        lacuna(command)
    if change:
        change(monkeypatch)
    lacuna(command)
    assert started[2:] == (["C=10", "C=1e-05"] if change else ["C=1e-05"])
    assert stored_runs("sweep")[-1].data.tags["best"] == "C=10"
    if change is change_the_data and not folder:  # the results on the old data stay as they were
        assert len(list(Path("multirun").glob("*/*/0/result.json"))) == 2
        assert len(stored_runs("sweep")) == 2


def test_a_grids_identity_follows_its_settings_its_files_and_the_users_own_code(monkeypatch):
    monkeypatch.setattr(sys, "path", [str(Path.cwd()), *sys.path])
    Path("my_model.py").write_text("class Mine: ...")
    Path("edges.csv").write_text("1,2")
    config = compose(["model/graph=edges", "model.graph.path=edges.csv"])
    config.model.head["_target_"] = "my_model.Mine"
    first = grid_identity([[]], [config])
    config.tracking.run_name = "another name"
    assert grid_identity([[]], [config]) == first
    seen = {first}
    for change in (
        lambda: Path("my_model.py").write_text("class Mine: pass"),
        lambda: Path("edges.csv").write_text("1,3"),
        lambda: config.update(seed=1),
        lambda: change_the_code(monkeypatch),
    ):
        change()
        seen.add(grid_identity([[]], [config]))
    assert len(seen) == 5


def test_jobs_are_named_by_what_differs():
    jobs = [
        [f"model={m}", "task=x", f"seed={s}", f"protocol.seed={s}", f"model.dim={s}"]
        for m, s in ["a1", "b2"]
    ]
    assert distinct_names(jobs)[1] == "b, seed=2, protocol.seed=2, dim=2"
