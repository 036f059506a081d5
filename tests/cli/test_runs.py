"""The command line and MLflow, as a user meets them."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from lacuna import api
from lacuna.cli.main import main
from lacuna.core.errors import LacunaError
from lacuna.models.epmd.module import EmbeddingPropagation
from lacuna.tracking.lifecycle import open_store
from lacuna.tracking.store import Store
from tests.awkward import exhaustive
from tests.helpers import LACUNA, QUICK, serving

SMALL = ["dataset.episodes=200", "features=summary", "report=false"]
SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


@pytest.fixture(autouse=True)
def folder_with_an_awkward_name(tmp_path, monkeypatch):
    folder = tmp_path / "étude 50%25 #1?"
    folder.mkdir()
    monkeypatch.chdir(folder)


@pytest.fixture
def lacuna(request, monkeypatch, capsys):
    """Runs the command: in this process, or in a new one if the test's parameter says so."""

    def in_a_new_process(*arguments):
        return subprocess.run([*LACUNA, *arguments], capture_output=True, text=True)

    def in_this_process(*arguments):
        monkeypatch.setattr("sys.argv", ["lacuna", *arguments])
        handlers = {number: signal.getsignal(number) for number in SIGNALS}
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        try:
            status = main() or 0
        except SystemExit as stop:
            status = stop.code
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
        return subprocess.CompletedProcess(arguments, status, *capsys.readouterr())

    return in_a_new_process if getattr(request, "param", "") == "new" else in_this_process


def runs():
    with open_store() as store:
        return store.search("")


def artifacts(run_id):
    return {file.path for file in Store().client.list_artifacts(run_id)}


@pytest.mark.parametrize(
    ("lacuna", "report"), [("this", False), exhaustive("new", True)], indirect=["lacuna"]
)
def test_a_run_prints_one_table_writes_its_files_and_logs_to_mlflow(lacuna, report):
    done = lacuna(*SMALL, *QUICK["epmd"], f"report={report}", "hydra.run.dir=my results")
    assert (done.returncode, done.stderr) == (0, "")
    result = json.loads(Path("my results/result.json").read_text())
    scored = pd.read_parquet("my results/predictions.parquet")
    assert list(scored) == ["episode_id", "label", "prediction"]
    auroc = result["metrics"]["auroc"]
    assert auroc == pytest.approx(roc_auc_score(scored["label"], scored["prediction"]))
    assert result["intervals"]["auroc"][0] < auroc < result["intervals"]["auroc"][1]
    assert (result["format_version"], result["n"]["test"]) == (2, len(scored))
    for text in (f"{auroc:.3f}", result["run_id"], "my results", "Simulated data"):
        assert text in done.stdout

    [run] = runs()
    assert Path("mlruns/mlflow.db").exists()
    assert (run.info.run_id, run.info.status) == (result["run_id"], "FINISHED")
    assert run.data.params["model.dim"] == "8"
    assert "chosen.C" in run.data.params
    assert run.data.metrics["test_auroc"] == auroc
    assert run.data.metrics["val_auroc"] == result["validation"]["auroc"]
    assert run.data.tags["data_fingerprint"] == result["data_fingerprint"]
    assert (run.data.tags["simulated"], run.data.tags["transductive"]) == ("true", "false")
    assert len(run.data.tags["code.source"]) == 64
    assert len(Store().client.get_metric_history(run.info.run_id, "embedding_loss")) == 4
    assert artifacts(run.info.run_id) == {
        "config.yaml",
        "result.json",
        "attrition.csv",
        *(["report.html", "tripod.html", "figures"] if report else []),
        "model",
        "episodes.parquet",
        "predictions.parquet",
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["iu"], "no command 'iu'"),
        (["model.dimm=3"], "did you mean model.dim?"),
        exhaustive(["-m", "model=lightgbm,linear", "imputer=none"], "or imputer=mean"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(arguments, message, lacuna):
    done = lacuna(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert done.stderr.count("\n") == 1
    assert not list(Path().iterdir())


REFUSED_WITHOUT_NUMERICAL_LIBRARIES = """
import sys
from lacuna.cli.main import main
for arguments in sys.argv[1:]:
    sys.argv[1:] = arguments.split()
    try:
        main()
    except SystemExit as stop:
        assert stop.code == 2, arguments
    assert not {"numpy", "pandas", "sklearn", "torch", "mlflow"} & set(sys.modules), arguments
"""


@pytest.mark.parametrize(
    "commands",
    [
        ["", "-m"],
        exhaustive(["describe", "search=linear", "experiment=hu2020", "impute out=o.csv"]),
    ],
)
def test_a_wrong_path_or_key_is_refused_before_the_slow_imports(commands):
    wrong = ["dataset=table dataset.path=absent", "dataset=table dataset.pth=."]
    lines = [f"{each} {own}" for each in [*commands, "predict run=. out=o.csv"] for own in wrong]
    lines += [
        "predict run=. out=o.csv dataset.path=absent",
        "predict run=. out=o.csv dataset.pth=.",
        "predict run=absent out=o.csv",
        "predict run=. out=absent/o.csv",
        "impute out=absent/o.csv",
        "compare runs=[1] out=o.txt",
    ]
    script = [sys.executable, "-c", REFUSED_WITHOUT_NUMERICAL_LIBRARIES, *lines]
    done = subprocess.run(script, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert len(re.findall(r"^lacuna: .*(absent|pth|o\.txt)", done.stderr, re.M)) == len(lines)


def test_help_lists_the_choices(lacuna):
    assert "physionet2012" in lacuna("--help").stdout


@pytest.mark.parametrize("number", [exhaustive(signal.SIGINT), signal.SIGTERM])
def test_a_signal_during_training_ends_as_killed(number, lacuna, quick_store, monkeypatch):
    monkeypatch.setattr(
        EmbeddingPropagation, "on_train_batch_end", lambda *_: os.kill(os.getpid(), number)
    )
    client = Store().client  # opened first, so that it cannot be what ends the run
    done = lacuna(*SMALL, *QUICK["epmd"])
    assert (done.returncode, done.stderr) == (130, "lacuna: interrupted\n")
    assert [run.info.status for run in client.search_runs(["1"])] == ["KILLED"]


@pytest.mark.exhaustive  # tests/tracking checks its address
def test_the_ui_serves_the_store(monkeypatch):
    local = api.run(api.configure([*SMALL, "model=linear"]), "out")
    with serving([*LACUNA, "ui"]) as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        assert [run.info.run_id for run in runs()] == [local.run_id]


def test_a_deleted_experiment_is_named(quick_store):
    store = Store()
    store.client.delete_experiment(store.experiment_id("lacuna"))
    with pytest.raises(LacunaError, match="'lacuna' was deleted"):
        api.run(api.configure(), "out")


def test_a_fault_in_the_data_gets_one_line(lacuna, quick_store):
    done = lacuna("dataset=physionet2012", "dataset.path=.")
    assert done.returncode == 2
    assert done.stderr.splitlines() == [
        "lacuna: . must be a folder that holds set-a or set-a.tar.gz or set-a.zip"
    ]


@pytest.mark.exhaustive  # tests/tracking moves a project too
def test_a_moved_project_keeps_its_runs_and_writes_nothing_to_its_old_home(
    tmp_path, monkeypatch, quick_store
):
    experiment, old = api.configure([*SMALL, "model=linear"]), Path.cwd()
    before = api.run(experiment, "out")
    monkeypatch.chdir(shutil.copytree(old, tmp_path / "new"))
    shutil.rmtree(old)
    after = api.run(experiment, "out")
    assert len(artifacts(before.run_id)) == len(artifacts(after.run_id)) == 7
    assert not old.exists()


def test_telemetry_is_off_before_mlflow_is_imported(monkeypatch):
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    script = (
        "import os, sys, lacuna.tracking; "
        "print(os.environ['MLFLOW_DISABLE_TELEMETRY'], 'mlflow' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "true False\n"
