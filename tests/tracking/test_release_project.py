"""A project of Lacuna 0.1.0 still works after it was moved, and its runs can be logged again.

The archive holds what that version wrote in /tmp/study/project from a made-up table: a run, a grid
of two jobs, their MLflow store, and predictions for `patients.csv`. It is never written again.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from lacuna.cli.compare import compare
from lacuna.cli.log import log
from lacuna.cli.predict import predict
from lacuna.core.errors import LacunaError
from lacuna.tracking.store import Store
from tests import TESTS

SINGLE, GRID = "outputs/single", "multirun/grid"
JOBS = [f"{GRID}/0", f"{GRID}/1"]


@pytest.fixture(autouse=True)
def project(monkeypatch):
    shutil.unpack_archive(TESTS / "saved_results/project_0.1.0.tar.xz", filter="data")
    monkeypatch.setattr("lacuna.report.figures.draw", lambda *_, **__: [])  # it takes seconds
    # MLflow remembers where each id's files are, and every test has these ids in another folder.
    monkeypatch.setattr("mlflow.tracking._tracking_service.utils._artifact_repos_cache", {})


def run_id(folder, file="result.json"):
    return json.loads(Path(folder, file).read_text())["run_id"]


def assert_predicts(run, expected):
    predict([f"run={run}", "dataset.path=patients.csv", "out=risks.csv"])
    expected = pd.read_csv(f"expected_{expected}.csv")
    pd.testing.assert_frame_equal(pd.read_csv("risks.csv")[list(expected)], expected, atol=1e-6)


def test_predict_takes_a_folder_an_id_a_sweep_or_best():
    single, sweep = run_id(SINGLE), run_id(GRID, "sweep.json")
    assert_predicts(SINGLE, "single")
    shutil.rmtree("outputs")
    assert_predicts(single, "single")
    assert_predicts(sweep, "best")
    assert_predicts("best", "best")


def test_compare_takes_the_last_sweep_or_ids(capsys):
    compare(["out=grid.html"])
    assert {"C=0.001", "0.508", "C=1", "0.429"} <= set(capsys.readouterr().out.split())
    sweep = run_id(GRID, "sweep.json")
    assert Path("mlruns/artifacts", sweep, "artifacts/comparison/grid.html").exists()
    compare([f"runs=[{run_id(SINGLE)},{sweep}]", "out=all.html"])
    assert {"single", "C=0.001", "C=1"} <= set(capsys.readouterr().out.split())


@pytest.mark.exhaustive
def test_logging_to_the_same_store_completes_a_run_and_repeats_nothing(capsys):
    store, single = Store(), run_id(SINGLE)
    store.client.set_terminated(single, "KILLED")
    shutil.rmtree(Path("mlruns/artifacts", single))
    with pytest.raises(LacunaError, match=r"killed run.*lacuna log FOLDER"):
        assert_predicts(single, "single")
    shutil.copytree(SINGLE, "failed", ignore=shutil.ignore_patterns("result.json"))
    log([SINGLE, "failed", *JOBS])
    assert "Skipped failed" in capsys.readouterr().out
    assert [run.info.status for run in store.search("")] == ["FINISHED"] * 4
    assert len(store.client.get_metric_history(single, "test_auroc")) == 1
    shutil.rmtree("outputs")
    assert_predicts(single, "single")


@pytest.mark.exhaustive
def test_a_new_server_gets_each_run_once_and_its_rows_only_when_asked(server, capsys):
    for _ in range(2):
        log([SINGLE, JOBS[0], "tracking.experiment=moved"])
    store = Store()
    assert [run.info.run_name for run in store.search("")] == ["C=0.001", "single"]
    copy = store.find(run_id(SINGLE))
    assert f"Logged {SINGLE} as run {copy.info.run_id}" in capsys.readouterr().out
    assert (copy.info.status, copy.info.experiment_id) == ("FINISHED", store.experiment_id("moved"))
    assert (copy.data.params["model.C"], copy.data.tags["simulated"]) == ("0.1", "false")
    assert len(store.client.get_metric_history(copy.info.run_id, "test_auroc")) == 1
    sent = {file.path for file in store.client.list_artifacts(copy.info.run_id)}
    assert sent == {"attrition.csv", "config.yaml", "result.json"}

    single = run_id(SINGLE)
    assert_predicts(single, "single")  # from its folder
    compare([f"runs=[{single},{run_id(JOBS[0])}]", "out=both.html"])
    log([SINGLE, "tracking.upload_rows=true"])
    shutil.rmtree("outputs")
    assert_predicts(single, "single")  # from the server


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([SINGLE, GRID], "for a sweep, name the folders of its jobs"),
        (["nowhere"], "not the folder of a finished run"),
        (JOBS, "report.html is not as Lacuna wrote it"),
        ([SINGLE, "tracking.upload_rows=yes"], "must be true or false"),
        ([SINGLE, "tracking.experiment="], "must name"),
        ([SINGLE, "model=linear"], "log takes tracking.upload_rows and"),
        (["tracking.upload_rows=true"], "needs the folder"),
    ],
)
def test_a_wrong_argument_is_refused_before_anything_is_logged(arguments, message):
    shutil.rmtree("mlruns")
    Path(JOBS[1], "report.html").write_text("my notes on the patients")
    with pytest.raises(LacunaError, match=message):
        log(arguments)
    assert not Path("mlruns").exists()
