"""Files whose existence means that they are whole."""

import json
from pathlib import Path
from typing import Any


def write_json(path: Path, content: Any) -> None:
    partial = path.with_name(f"{path.name}.partial")
    partial.write_text(json.dumps(content, indent=2) + "\n")
    partial.replace(path)
