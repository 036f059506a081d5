"""Runs the command in processes that start at once, and that can meet a fault at a given write."""

import io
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

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        __name__,
        "lacuna.cli.search",
        "lacuna.models.linear",
        "lacuna.report.page",
        "lacuna.tracking.flavor",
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
