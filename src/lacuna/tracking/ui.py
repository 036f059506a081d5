"""Starts MLflow's own UI on the store."""

import os
import socket
import sys

from lacuna.core.errors import LacunaError
from lacuna.tracking.lifecycle import open_store
from lacuna.tracking.store import Store

_LOOPBACK = "127.0.0.1"


def ui_command(port: int) -> tuple[list[str], str]:
    """Return the command that serves the store on loopback, and the address that lists its runs."""
    with open_store() as store:
        uri, page = store.uri, _runs_page(store)
    if uri.startswith(("http:", "https:")):
        raise LacunaError("MLFLOW_TRACKING_URI names a server; open that address in a browser")
    try:
        socket.create_server((_LOOPBACK, port)).close()
    except (OSError, OverflowError):
        raise LacunaError(f"port {port} is not free; choose another with --port") from None
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")  # workers for LLM scorers
    options = ["--backend-store-uri", uri, "--host", _LOOPBACK, "--port", str(port)]
    quiet = ["--workers", "1", "--uvicorn-opts=--log-level=warning"]
    command = [sys.executable, "-m", "mlflow", "ui", *options, *quiet]
    return command, f"http://{_LOOPBACK}:{port}/{page}"


def _runs_page(store: Store) -> str:
    """Return the UI's page for the experiment with the latest run, or its home page."""
    if latest := store.client.search_runs(store.experiment_ids(), max_results=1):
        # Without workflowType, MLflow opens an experiment on its GenAI page, which shows no runs.
        return f"#/experiments/{latest[0].info.experiment_id}/runs?workflowType=machine_learning"
    return ""
