"""Predict patient outcomes from health records full of gaps.

`run_experiment` trains and scores a model on a source, such as a `Table`, and `load_model` opens
the model that it saved. docs/tutorial.md shows both.
"""

import os
import time
from importlib import import_module
from typing import TYPE_CHECKING, Any

IMPORTED_AT = time.time()  # source files edited later may not be the code that runs
# OpenMP's idle threads spin for milliseconds, which stalls a fit whenever the cores are shared.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")

if TYPE_CHECKING:
    from lacuna.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        """Import the names of `lacuna.public` on first use, so that the command starts at once."""
        may_be_public = name[0].isupper() or "_" in name.strip("_") or name == "__all__"
        if may_be_public and hasattr(public := import_module("lacuna.public"), name):
            return getattr(public, name)
        raise AttributeError(f"module 'lacuna' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __getattr__("__all__")
