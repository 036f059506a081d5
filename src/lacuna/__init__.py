"""Predict patient outcomes from health records full of gaps."""

import os
import time
from importlib import import_module
from typing import TYPE_CHECKING, Any

IMPORTED_AT = time.time()  # source files edited later may not be the code that runs
# OpenMP's idle threads spin for milliseconds, which stalls a fit whenever the cores are shared.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")

if TYPE_CHECKING:
    from lacuna.notebook import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        """The names of `lacuna.notebook`, imported late so that the command starts at once."""
        is_public = name[0].isupper() or name.startswith(("load_", "run_"))
        if is_public and name in (notebook := import_module("lacuna.notebook")).__all__:
            return getattr(notebook, name)
        raise AttributeError(f"module 'lacuna' has no attribute {name!r}")
