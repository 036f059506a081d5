"""Runs whose process is gone, a server that stops, and what a server is sent."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from mlflow.exceptions import MlflowException

from lacuna import api
from lacuna.cli.experiment import run_experiments
from lacuna.cli.log import log
from lacuna.core.errors import LacunaError
from lacuna.models.linear import Linear
from lacuna.protocols.result import Result
from lacuna.tracking.lifecycle import open_store, tracked_run
from lacuna.tracking.runs import HOST_TAG, PARENT_TAG, PROCESS_TAG, TAKEN_AT_TAG, now, owner_tags
from lacuna.tracking.store import Store
from lacuna.tracking.ui import ui_command
from tests.helpers import free_port, wait_until, write_table
from tests.tracking.conftest import QUICK_RUN

DAY = 24 * 3_600_000
STUDY = """
{title: A study, tasks: [label], other_tasks: [], shared: [], departures: [], adapt: {}, claims: [],
 parts: {refused: {jobs: {linear: [model=linear, protocol.by=ward]}}}}
"""


def statuses():
    with open_store() as store:
        return {run.info.run_name: run.info.status for run in store.search("")}


def begin(name, tags):
    store = Store()
    store.client.create_run(store.experiment_id(name), tags=tags, run_name=name)


@pytest.mark.usefixtures("quick_store")
def test_only_runs_whose_process_is_gone_are_ended(monkeypatch):
    living = owner_tags() | {PROCESS_TAG: str(os.getppid())}
    elsewhere = living | {HOST_TAG: "another's"}
    begin("dead", owner_tags() | {PROCESS_TAG: str(2**22 + 1), "output_dir": "."})
    unreaped = subprocess.Popen([sys.executable, "-c", ""])
    wait_until(lambda: psutil.Process(unreaped.pid).status() == psutil.STATUS_ZOMBIE, 20)
    begin("not waited for", owner_tags() | {PROCESS_TAG: str(unreaped.pid)})
    begin("its number reused", living | {TAKEN_AT_TAG: "0"})
    begin("old elsewhere", elsewhere | {TAKEN_AT_TAG: str(now() - 8 * DAY)})
    begin("left by this process", owner_tags())
    Path("result.json").write_text("not Lacuna's")
    begin("living", living)
    begin("living elsewhere", elsewhere | {TAKEN_AT_TAG: str(now() - 6 * DAY)})
    begin("another program's", {})
    store = Store()
    for search in ("search_runs", "search_experiments"):  # so that all but one are on later pages
        short = partial(getattr(type(store.client), search), store.client, max_results=1)
        monkeypatch.setattr(type(store.client), search, staticmethod(short))
    with tracked_run("open here", "x", "run"):
        found = statuses()
    unreaped.wait()
    killed = {
        "dead",
        "not waited for",
        "its number reused",
        "old elsewhere",
        "left by this process",
    }
    assert found == {name: "KILLED" if name in killed else "RUNNING" for name in found}
    assert len(found) == 9


@pytest.mark.usefixtures("quick_store")
def test_a_run_that_finishes_while_it_is_examined_stays_finished(monkeypatch):
    def finishes_and_exits(store, run):
        store.client.set_terminated(run.info.run_id)
        return True

    begin("quick", owner_tags())
    monkeypatch.setattr("lacuna.tracking.lifecycle._is_abandoned", finishes_and_exits)
    assert statuses() == {"quick": "FINISHED"}


@pytest.mark.usefixtures("quick_store")
def test_another_hosts_job_is_ended_once_its_sweep_is_over():
    elsewhere = owner_tags() | {HOST_TAG: "a node"}
    with tracked_run("sweep", "x", "sweep") as sweep:
        begin("job", elsewhere | {PARENT_TAG: sweep.id})
        assert statuses()["job"] == "RUNNING"
    sweep.store.client.set_terminated(sweep.id, "KILLED")  # its jobs may go on without it
    assert statuses()["job"] == "RUNNING"
    sweep.store.client.set_terminated(sweep.id, "FAILED")
    assert statuses()["job"] == "KILLED"


@pytest.mark.usefixtures("quick_store")
def test_the_uis_address_opens_the_runs_of_the_latest_experiment():
    port = free_port()
    assert ui_command(port)[1] == f"http://127.0.0.1:{port}/"
    for name in ("earlier", "latest"):
        begin(name, {})
    page = f"experiments/{Store().experiment_id('latest')}/runs?workflowType=machine_learning"
    page += "&viewStateShareKey=lacuna"
    assert ui_command(port)[1] == f"http://127.0.0.1:{port}/#/{page}"


@pytest.mark.usefixtures("quick_store")
def test_a_run_that_may_not_be_ended_does_not_block_the_store(monkeypatch):
    def forbidden(*_):
        raise MlflowException("Permission denied")

    begin("a colleague's", owner_tags())
    monkeypatch.setattr("mlflow.MlflowClient.set_terminated", forbidden)
    assert statuses() == {"a colleague's": "RUNNING"}


@pytest.mark.usefixtures("quick_store")
def test_names_and_keys_fit_mlflows_limits():
    with tracked_run("n" * 300, "x", "run") as run:
        run.log_params({"weights": {"<30": 1, ">30": 2}})
        run.log_tags({"long": "t" * 9000})
    found = run.store.find(run.id)
    assert found.data.params == {"weights._3c_30": "1", "weights._3e_30": "2"}
    assert (len(found.info.run_name), len(found.data.tags["long"])) == (250, 5000)


@pytest.mark.exhaustive
def test_a_result_outlives_its_server_and_is_logged_once_that_is_back(server, monkeypatch):
    fit = Linear.fit
    monkeypatch.setattr(Linear, "fit", lambda *given: (server.stop(), fit(*given))[1])
    experiment = api.configure([*write_table(), *QUICK_RUN])
    with pytest.raises(LacunaError, match=r"^cannot use the MLflow store: .*safe in out$"):
        api.run(experiment, "out")
    result = Result.read(Path("out"))
    server.start()
    assert Store().find(result.run_id).info.status == "RUNNING"
    assert api.load_model(result.run_id).run_id == result.run_id
    run = Store().find(result.run_id)
    assert run.info.status == "FINISHED"
    assert run.data.metrics["test_auroc"] == result.metrics["auroc"]


def write_private_events():
    """Every id, and each text of few patients, has "covert" in it; every value has 7351."""
    rng, count = np.random.default_rng(0), 120
    ids, died = [f"covert-stay-{n}" for n in range(count)], rng.permutation(count) < 40
    stays = pd.DataFrame({"id": ids, "mrn": [f"covert-mrn-{n}" for n in range(count)]}).assign(
        age=rng.integers(20, 90, count) + 0.73517351,
        ward=["covert ward", *rng.choice(["east", "west"], count - 1)],
        died=died.astype(int),
    )
    lactate = [(id, 1, "lactate", f"{rng.integers(9)}.73517351") for id in ids]
    rare = [(ids[n], hour, "comment", "covert remark") for n in range(6) for hour in range(n + 1)]
    rare += [(ids[0], 1, "covert test", "<5"), (ids[1], 1, "covert visit", "2020-01-02")]
    for name, rows in {"events": lactate + rare, "plain": lactate}.items():
        table = pd.DataFrame(rows, columns=["id", "time", "variable", "value"])
        table.to_csv(f"{name}.csv", index=False)
    stays.to_csv("stays.csv", index=False)
    stays.assign(mrn=stays["mrn"] + "b", age=stays["age"] + 0.5).to_csv("other.csv", index=False)


def leaks(server):
    return [
        file.name
        for file in filter(Path.is_file, server.folder.rglob("*"))
        if file.suffix in (".parquet", ".npz")
        or file.name in ("one_patient.png", "latent_space.png", "odds_ratios.csv", "mine.png")
        or any(text in file.read_bytes() for text in (b"covert", b"73517351"))
    ]


def source(group, stays, events):
    own = {"path": stays, "events_path": events, "label": "died", "patient": "mrn"}
    return [f"{group}.end=none", *(f"{group}.{key}={value}" for key, value in own.items())]


@pytest.fixture
def events():
    write_private_events()
    own = source("dataset", "stays.csv", "events.csv")
    return ["dataset=events", *own, "features=summary", "task.hour=48"]


def test_nothing_of_a_patient_reaches_a_server_unless_asked(server, events):
    Path("out/figures").mkdir(parents=True)
    Path("out/figures/mine.png").touch()
    api.run(api.configure([*events, "model=logistic", "protocol.bootstrap_draws=20"]), "out")
    log(["out"])
    assert list(server.folder.rglob("report.html"))
    assert leaks(server) == []
    assert not any("stays.csv" in page.read_text() for page in server.folder.rglob("*.html"))

    api.run(api.configure([*events, *QUICK_RUN, "tracking.upload_rows=true"]), "asked")
    assert {"predictions.parquet", "episodes.parquet", "pipeline.npz"} <= set(leaks(server))


@pytest.mark.exhaustive
def test_no_other_kind_of_run_sends_a_server_anything_of_a_patient(server, events, capsys):
    external = ["dataset@external=events", *source("external", "other.csv", "plain.csv")]
    first = api.run(api.configure([*events, "model=logistic"]), "out")
    second = api.run(api.configure([*events, "model=linear", "report=false"]), "second")
    api.compare([first.run_id, second.run_id], "both.html")
    api.run(api.configure([*events, *external, "model=linear", "report=false"]), "external")
    study = ["protocol=imputation", "protocol.repeats=1", "protocol.folds=2", "imputer=mean"]
    api.run(api.configure([*events, *study]), "imputation")
    log(["imputation", "external"])
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/own.yaml").write_text(STUDY)
    with pytest.raises(LacunaError, match="jobs failed"):
        run_experiments(["experiment=own", *events, "--config-dir", "conf"])
    assert "covert ward" in capsys.readouterr().out
    assert {"report.html", "both.html", "study.json", "repeats.csv"} <= {
        file.name for file in server.folder.rglob("*")
    }
    assert leaks(server) == []
