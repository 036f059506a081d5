"""Small records on disk, whose existence means that they are whole."""

import json
from pathlib import Path
from typing import Any

from lacuna.core.errors import LacunaError

LAST_SWEEP = Path("multirun", "last.json")


def write_json(path: Path, content: Any) -> None:
    partial = path.with_name(f"{path.name}.partial")
    partial.write_text(json.dumps(content, indent=2) + "\n")
    partial.replace(path)


def last_sweep(instead: str) -> str:
    """The id of its run."""
    if not LAST_SWEEP.exists():
        raise LacunaError(f"no sweep has run in this folder; name one or its runs with {instead}")
    return json.loads(LAST_SWEEP.read_text())["run_id"]
