import shutil

import pytest

from tests.children import Server

QUICK_RUN = ["model=linear", "model.C=1", "report=false", "protocol.bootstrap_draws=5"]


@pytest.fixture
def server(tmp_path_factory, empty_database, monkeypatch):
    """An empty MLflow server, which is the store for this test."""
    server = Server(tmp_path_factory.mktemp("server"))
    shutil.copy(empty_database, server.folder)
    server.start()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.address)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    yield server
    server.stop()
