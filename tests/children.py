"""Processes that start at once: the command, which can meet a fault at a write, and a server."""

import io
import logging
import multiprocessing
import os
import resource
import signal
import sys
import traceback
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

from sqlalchemy import Engine, event

from lacuna.cli.main import main
from tests.helpers import free_port

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        __name__,
        "lacuna.cli.job",
        "lacuna.models.linear",
        "lacuna.sources.tables.table",
        "lacuna.tracking.flavor",
        "mlflow.server.handlers",
        "mlflow.store.tracking.sqlalchemy_store",
    ]
)
_ROOM = 40  # bytes that a file may still have once the disk is full


@dataclass
class Ending:
    status: int
    errors: str = ""
    writes: tuple = ()


class Child:
    """`fault` is "kill" or "full disk". It strikes in the middle of the write `at`.

    That is its number, or a text that it mentions.
    """

    def __init__(self, arguments, fault=None, at=None):
        self._inbox, outbox = _FORKS.Pipe(duplex=False)
        surroundings = os.getcwd(), dict(os.environ)
        self.process = _FORKS.Process(
            target=_command, args=(arguments, surroundings, fault, at, outbox)
        )
        self.process.start()
        outbox.close()

    def wait(self):
        try:
            return self._inbox.recv()
        except EOFError:
            self.process.join()
            return Ending(self.process.exitcode)
        finally:
            self.process.join()


def _command(arguments, surroundings, fault, at, outbox):
    os.chdir(surroundings[0])
    os.environ.update(surroundings[1])
    sys.argv, sys.dont_write_bytecode, writes = ["lacuna", *arguments], True, []

    def write(what):
        writes.append(str(what).strip()[:300])
        if len(writes) - 1 == at or (isinstance(at, str) and at in writes[-1]):
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL if fault == "kill" else signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (_ROOM, _ROOM))

    @sys.addaudithook
    def on_files(name, details):
        if name == "open" and details[2] & (os.O_WRONLY | os.O_RDWR):
            write(details[0])
        elif name == "os.rename":
            write(f"rename {details[1]}")
            if fault == "kill" and len(writes) - 1 == at:  # which no limit on size would stop
                os.kill(os.getpid(), signal.SIGKILL)

    @event.listens_for(Engine, "before_cursor_execute")
    def on_sql(connection, cursor, statement, *_):
        if not statement.lstrip().startswith(("SELECT", "PRAGMA")):
            write(statement)

    status, errors = 0, io.StringIO()
    with redirect_stdout(io.StringIO()), redirect_stderr(errors):
        try:
            main()
        except SystemExit as stop:
            status = stop.code
        except Exception:
            status, _ = 1, traceback.print_exc()
    outbox.send(Ending(status, errors.getvalue(), tuple(writes)))


class Server:
    """MLflow's server on loopback, with its data in `folder`. It can stop and start again."""

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.address = f"http://127.0.0.1:{self.port}"

    def start(self):
        listening = _FORKS.Event()
        self.process = _FORKS.Process(target=_serve, args=(self.folder, self.port, listening))
        self.process.start()
        assert listening.wait(90)

    def stop(self):
        self.process.kill()
        self.process.join()


def _serve(folder, port, listening):
    """Serve the application that `mlflow server` does, without its seconds of imports."""
    from mlflow.server import app, constants
    from werkzeug.serving import make_server

    os.chdir(folder)
    os.environ |= {
        constants.BACKEND_STORE_URI_ENV_VAR: f"sqlite:///{folder}/mlflow.db",
        constants.ARTIFACT_ROOT_ENV_VAR: "mlflow-artifacts:/",
        constants.ARTIFACTS_DESTINATION_ENV_VAR: str(folder),
        constants.SERVE_ARTIFACTS_ENV_VAR: "true",
    }
    logging.disable()
    server = make_server("127.0.0.1", port, app)
    listening.set()
    server.serve_forever()
