"""Starts MLflow's own UI on the store."""

import os
import re
import socket
import sys

from lacuna.core.errors import LacunaError
from lacuna.tracking.lifecycle import open_store
from lacuna.tracking.view import runs_page

_LOOPBACK = "127.0.0.1"


def ui_command(port: int) -> tuple[list[str], str]:
    """Return the command that serves the store on loopback, and the address that lists its runs.

    A server has a UI of its own, so its command is empty.
    """
    with open_store() as store:
        uri, page = store.uri, runs_page(store)
    if uri.startswith(("http:", "https:")):
        without_password = re.sub(r"//[^/]*@", "//", uri)
        return [], f"{without_password.rstrip('/')}/{page}"
    try:
        socket.create_server((_LOOPBACK, port)).close()
    except (OSError, OverflowError):
        raise LacunaError(f"port {port} is not free; choose another with --port") from None
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")  # workers for LLM scorers
    options = ["--backend-store-uri", uri, "--host", _LOOPBACK, "--port", str(port)]
    quiet = ["--workers", "1", "--uvicorn-opts=--log-level=warning"]
    command = [sys.executable, "-m", "mlflow", "ui", *options, *quiet]
    return command, f"http://{_LOOPBACK}:{port}/{page}"
