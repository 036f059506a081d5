"""MLflow's own UI, on this store."""

import os
import socket
import sys

from lacuna.core.errors import LacunaError
from lacuna.tracking.lifecycle import open_store

LOOPBACK = "127.0.0.1"


def ui_command(port: int) -> list[str]:
    """The command that serves the store on loopback."""
    with open_store() as store:
        uri = store.uri
    if uri.startswith(("http:", "https:")):
        raise LacunaError("MLFLOW_TRACKING_URI names a server; open that address in a browser")
    try:
        socket.create_server((LOOPBACK, port)).close()
    except (OSError, OverflowError):
        raise LacunaError(f"port {port} is not free; choose another with --port") from None
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")  # workers for LLM scorers
    options = ["--backend-store-uri", uri, "--host", LOOPBACK, "--port", str(port)]
    quiet = ["--workers", "1", "--uvicorn-opts=--log-level=warning"]
    return [sys.executable, "-m", "mlflow", "ui", *options, *quiet]
