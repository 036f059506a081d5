"""Installs the peers of peers.txt into an environment of their own, and runs them there."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

_HERE = Path(__file__).parent
_ENVIRONMENT = _HERE.with_name(".venv-peers")


def run_peer(name: str, train: np.ndarray, test: np.ndarray) -> dict[str, np.ndarray]:
    """`filled`, and the seconds to `fit` and to `fill`."""
    python, installed = _ENVIRONMENT / "bin" / "python", _ENVIRONMENT / "installed"
    if not installed.exists():
        subprocess.run([sys.executable, "-m", "venv", _ENVIRONMENT], check=True)
        subprocess.run([python, "-m", "pip", "install", "-qr", _HERE / "peers.txt"], check=True)
        installed.touch()
    with tempfile.TemporaryDirectory() as folder:
        given, wanted = Path(folder, "in.npz"), Path(folder, "out.npz")
        np.savez(given, train=train, test=test)
        command = [python, "-P", "-Wignore", _HERE / "peer_imputers.py", name, given, wanted]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return dict(np.load(wanted))
