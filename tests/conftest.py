import os
import shutil
from pathlib import Path
from unittest import mock

import pytest

import lacuna.cli  # noqa: F401  (it makes the slow imports quicker)
from lacuna.sources.simulated import Simulated
from tests.browser import browser, tab  # noqa: F401  (fixtures)

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"  # several more processes, none needed
os.environ.pop("MLFLOW_TRACKING_URI", None)


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def cohort():
    return Simulated(episodes=300).load()


@pytest.fixture(scope="session")
def physionet_folder():
    folder = Path(os.environ.get("LACUNA_DATA", ""), "physionet2012")
    if not folder.is_dir():
        pytest.skip("LACUNA_DATA holds no physionet2012")
    return folder


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    from mlflow import MlflowClient

    path = tmp_path_factory.mktemp("store") / "mlflow.db"
    MlflowClient(f"sqlite:///{path}")
    return path


@pytest.fixture
def quick_store(empty_database):
    """MLflow takes seconds to create its tables, and Matplotlib to draw a run's figures."""
    Path("mlruns").mkdir()
    shutil.copy(empty_database, "mlruns")
    with mock.patch("lacuna.report.figures.draw", return_value=[]):
        yield


@pytest.fixture(scope="session")
def made_up(tmp_path_factory):
    """The folder with every source's files, and each one's overrides."""
    from tests.made_up import write_all

    root = tmp_path_factory.mktemp("sources")
    return root, write_all(root)
