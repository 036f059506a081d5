"""Kills and full disks in the middle of a write, and jobs that share a store."""

import contextlib
import json
import random
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import optuna
import pandas as pd
import pytest

from lacuna import api
from lacuna.cli.experiment import run_experiments
from lacuna.core.errors import LacunaError
from lacuna.core.files import PARTIAL, alone_in
from lacuna.models.linear import Linear
from lacuna.protocols.folder import claimed
from lacuna.protocols.result import ROW_FILES, Result
from lacuna.tracking.lifecycle import open_store
from tests.children import Child
from tests.helpers import write_table
from tests.tracking.conftest import QUICK_RUN

QUICK = ["report=false", "protocol.bootstrap_draws=5"]
CURVE = [*QUICK, "model=linear", "protocol=learning_curve", "protocol.sizes=[40]"]
RUN = [*CURVE, "protocol.repeats=2", "model.C=1", "hydra.run.dir=out"]
SEARCH = [*QUICK, "search=linear", "search.trials=2", "save_model=false", "hydra.run.dir=search"]
ARTIFACTS = {"config.yaml", "result.json", "attrition.csv", "equation.csv", "model", *ROW_FILES}


def exhaustive(*cases):
    return [pytest.param(*case, marks=pytest.mark.exhaustive) for case in cases]


def succeed(arguments):
    ending = Child(arguments).wait()
    assert (ending.status, ending.errors) == (0, "")
    return ending.writes


def strike(arguments, fault, at):
    ending = Child(arguments, fault, at).wait()
    if fault == "kill":
        assert ending.status < 0
    else:
        assert (ending.status, ending.errors.count("\n")) == (2, 1), ending.errors
    for file in Path().rglob("*.*"):
        if PARTIAL not in str(file) and not {"mlruns", ".hydra"} & set(file.parts):
            read = {
                ".json": lambda file: json.loads(file.read_text()),
                ".parquet": pd.read_parquet,
                ".npz": lambda file: dict(np.load(file)),
            }.get(file.suffix, str)
            read(file)
            assert file.suffix not in (".csv", ".yaml", ".sh") or file.read_text().endswith("\n")
    return ending


def ended_runs():
    with open_store() as store:
        runs = store.search("")
        assert "RUNNING" not in {run.info.status for run in runs}
        return store, runs


def moment(writes, where):
    """A seed picks any write but the last; a text picks the last write that mentions it."""
    if isinstance(where, int):
        return random.Random(where).randrange(len(writes) - 1)
    return max(number for number, write in enumerate(writes) if where in write)


@pytest.fixture(scope="module")
def rehearsal(tmp_path_factory, empty_database):
    """A folder after one run; the writes of a second run in it; and that run's result."""
    before, after = (tmp_path_factory.mktemp(name) for name in ("before", "after"))
    with contextlib.chdir(after):
        Path("mlruns").mkdir()
        shutil.copy(empty_database, "mlruns")
        table = write_table()
        api.run(api.configure([*table, *RUN[:-1], "cache_dir=null"]), "out")
        shutil.copytree(after, before, dirs_exist_ok=True)
        return before, table, succeed([*table, *RUN]), Result.read(Path("out"))


@pytest.fixture(scope="module")
def whole_search(rehearsal, tmp_path_factory):
    """The writes of a search that meets no fault, and its trials' scores."""
    before, table, *_ = rehearsal
    with contextlib.chdir(tmp_path_factory.mktemp("search")):
        shutil.copytree(before, ".", dirs_exist_ok=True)
        return succeed([*table, *SEARCH]), scores_of_trials()


def scores_of_trials():
    study = optuna.load_study(study_name=None, storage="sqlite:///search/study.db")
    return [(trial.params, trial.value) for trial in study.trials]


@pytest.mark.parametrize(
    ("fault", "where"),
    [
        ("kill", "INSERT INTO metrics"),
        *exhaustive(
            ("full disk", "INSERT INTO latest_metrics"),
            *(("kill", seed) for seed in range(4)),
            ("kill", "previous_results/"),
            ("kill", "/cohort-"),
            ("kill", "MLmodel"),
            *(("full disk", seed) for seed in (10, 11)),
        ),
    ],
)
def test_a_fault_in_a_run_loses_no_result_and_leaves_no_half_file(rehearsal, fault, where):
    before, table, writes, expected = rehearsal
    shutil.copytree(before, ".", dirs_exist_ok=True)
    first = Result.read(Path("out")).run_id
    strike([*table, *RUN], fault, moment(writes, where))

    whole = [Result.read(file.parent) for file in Path("out").glob("**/result.json")
             if PARTIAL not in str(file)]  # fmt: skip
    assert whole
    for result in whole:
        pd.testing.assert_frame_equal(result.predictions, expected.predictions)
    store, runs = ended_runs()
    failed = {run.info.run_id for run in runs if run.info.status == "FAILED"}
    finished = [run for run in runs if run.info.status == "FINISHED"]
    jobs = {run.info.run_id: run for run in finished if run.data.tags["kind"] == "run"}
    assert set(jobs) == {first, *(result.run_id for result in whole)} - failed
    assert len(jobs) == 2 or where not in ("MLmodel", "INSERT INTO metrics")
    assert len(finished) == 3 * len(jobs)  # each with its two subsamples, once
    for run_id, run in jobs.items():
        stored = {file.path for file in store.client.list_artifacts(run_id)}
        assert stored | {"model"} == ARTIFACTS
        assert len(store.client.get_metric_history(run_id, "test_auroc")) == 1
        assert run.data.metrics["test_auroc"] == expected.metrics["auroc"]
        if "model" in stored or run_id == first:
            assert api.load_model(run_id).run_id == run_id

    again = api.run(api.configure([*table, *RUN[:-1]]), "out")
    pd.testing.assert_frame_equal(again.predictions, expected.predictions)
    assert not list(Path("out").glob("previous_results/[0-9a-f]*"))


@pytest.mark.exhaustive  # tests/cli kills and resumes one search
@pytest.mark.parametrize(
    ("fault", "where"),
    [("kill", 0), ("kill", 1), ("kill", "UPDATE trials"), ("full disk", "UPDATE trials"),
     ("full disk", "1.json")],
)  # fmt: skip
def test_a_search_resumes_after_a_fault_as_if_there_was_none(rehearsal, whole_search, fault, where):
    (before, table, *_), (writes, expected) = rehearsal, whole_search
    shutil.copytree(before, ".", dirs_exist_ok=True)
    strike([*table, *SEARCH], fault, moment(writes, where))
    succeed([*table, *SEARCH])
    assert scores_of_trials() == expected
    ended_runs()


@pytest.mark.exhaustive
@pytest.mark.usefixtures("quick_store")
def test_a_trial_that_cannot_write_down_its_score_is_not_used_up(monkeypatch):
    monkeypatch.setattr("lacuna.cli.job.write_json", Mock(side_effect=OSError("No space left")))
    with pytest.raises(LacunaError, match="No space left; repeat the command"):
        run_experiments([*write_table(), *SEARCH])
    assert [score for _, score in scores_of_trials()] == [None]


@pytest.mark.exhaustive  # tests/cli runs two jobs at once in one store
@pytest.mark.parametrize("count", [2, 8])
def test_jobs_share_a_new_cache_and_a_new_store_whose_making_was_once_killed(count):
    table, penalties = write_table(), [str(C) for C in range(1, count + 1)]
    strike([*table, *RUN], "kill", "_alembic_tmp_")
    jobs = [["-m", *table, *QUICK, "model=linear", f"model.C={C}"] for C in penalties]
    endings = [child.wait() for child in list(map(Child, jobs))]
    assert [(ending.status, ending.errors) for ending in endings] == [(0, "")] * count
    _, runs = ended_runs()
    assert [run.info.status for run in runs] == ["FINISHED"] * 2 * count
    assert {run.data.params.get("model.C") for run in runs} == {None, *penalties}


@pytest.mark.usefixtures("quick_store")
def test_a_failed_run_keeps_the_folders_earlier_result_aside(monkeypatch):
    experiment = api.configure([*write_table(), *QUICK_RUN])
    first = api.run(experiment, "out")
    monkeypatch.setattr(Linear, "fit", lambda *_: 1 / 0)
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            api.run(experiment, "out")
        assert not Path("out/result.json").exists()
        [kept] = Path("out/previous_results").glob("*/")
        assert Result.read(kept).run_id == first.run_id
    assert [run.info.status for run in ended_runs()[1]] == ["FAILED", "FAILED", "FINISHED"]


@pytest.mark.exhaustive
@pytest.mark.usefixtures("quick_store")
def test_no_room_for_the_model_does_not_lose_the_scores(monkeypatch):
    def half_written(model, file, dump):
        file.write(b"PK")
        raise OSError("No space left on device")

    monkeypatch.setattr("lacuna.scoring.storage.write_state", half_written)
    with pytest.raises(LacunaError, match=r"No space left.*safe in out"):
        api.run(api.configure([*write_table(), *QUICK_RUN]), "out")
    assert Result.read(Path("out")).metrics["auroc"] > 0.6
    assert not Path("out/model").exists()


def run_with_a_full_store(monkeypatch):
    monkeypatch.setattr("mlflow.MlflowClient.log_artifacts", Mock(side_effect=OSError("No space")))
    with pytest.raises(LacunaError, match="safe in out"):
        api.run(api.configure([*write_table(), *QUICK_RUN]), "out")


@pytest.mark.usefixtures("quick_store")
def test_a_result_that_the_store_had_no_room_for_is_logged_once_it_has(monkeypatch):
    with monkeypatch.context() as patch:
        run_with_a_full_store(patch)
        with open_store() as store:
            assert [run.info.status for run in store.search("")] == ["RUNNING"]
    assert [run.info.status for run in ended_runs()[1]] == ["FINISHED"]


@pytest.mark.exhaustive
@pytest.mark.usefixtures("quick_store")
def test_an_unlogged_result_is_found_where_a_later_run_put_it_aside(monkeypatch):
    with monkeypatch.context() as patch:
        run_with_a_full_store(patch)
    with claimed(Path("out")):
        Path("out/result.json").write_text('{"run_id": "the later one"}')
        [run] = ended_runs()[1]
    assert (run.info.status, run.data.metrics["test_auroc"] > 0.6) == ("FINISHED", True)


@pytest.mark.exhaustive
@pytest.mark.usefixtures("quick_store")
def test_a_result_that_the_store_never_takes_ends_as_failed_and_stays_on_disk(monkeypatch):
    run_with_a_full_store(monkeypatch)
    monkeypatch.setattr("lacuna.tracking.lifecycle._WEEK", 0)
    assert [run.info.status for run in ended_runs()[1]] == ["FAILED"]
    assert Result.read(Path("out")).metrics["auroc"] > 0.6


def test_two_runs_cannot_write_into_one_folder():
    with alone_in(Path("out"), ""):
        ending = Child([*write_table(), *RUN]).wait()
    assert (ending.status, "another run is at work" in ending.errors) == (2, True)
