"""Writes paths, names and Python values so that Hydra and OmegaConf read them as they are."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from hydra.core.override_parser.types import Quote, QuotedString

_PATH_OVERRIDE = re.compile(
    r"(?P<key>out|[^=]*(?:path|dir|tracking\.run_name|tracking\.experiment|protocol\.by"
    r"|(?:dataset|external)\.(?:label|id|patient|time|end|\w*sheet|event_\w+)))=(?P<value>[^'\"].*)",
    re.DOTALL,
)
_CODES_BY_COLUMN = re.compile(r"(?:dataset|external)\.missing=\{")
_COLUMN_KEY = re.compile(r"""(=\{|\] *,) *(['"]?)(.+?)\2 *: *\[""")


def quote_path(override: str, sweep: bool = False) -> str:
    """Quote an override's path or name, since Hydra refuses bare spaces, accents and brackets.

    Args:
        sweep: Whether commas divide several values, unless the whole names an existing path.
    """
    if _CODES_BY_COLUMN.match(override):
        return _COLUMN_KEY.sub(lambda found: f"{found[1]}{_as_key(found[3])}:[", override)
    match = _PATH_OVERRIDE.fullmatch(override)
    if not match or match["value"] == "null" or override.startswith("-"):
        return override
    path = match["value"]
    paths = path.split(",") if sweep else [path]
    if os.path.exists(os.path.expanduser(path)):
        paths = [literal(path)]
    return f"{match['key']}={','.join(map(quoted, paths))}"


def _as_key(name: str) -> str:
    """Hydra cannot quote a dictionary's key, so its reader decodes what is encoded here."""
    return quote(name, safe=" /+%")


def quoted(text: str) -> str:
    """Return the text in quotes, escaped as Hydra's grammar needs."""
    return QuotedString(text, Quote.single).with_quotes()


def literal(text: Any) -> Any:
    """Escape a text, or each in a list or dict, so that OmegaConf reads `${` and `???` as text."""
    if isinstance(text, dict):
        return {key: literal(each) for key, each in text.items()}
    if not isinstance(text, str):
        return list(map(literal, text)) if isinstance(text, list) else text
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", re.sub(r"^(\\*\?\?\?)$", r"\\\1", text))


def as_override(key: str, value: Any) -> str:
    """Return the override that sets `key` to exactly this Python value."""

    def written(value: Any) -> str:
        if isinstance(value, str | Path):
            return quoted(literal(str(value)))
        if isinstance(value, Mapping):
            pairs = (f"{_as_key(str(name))}:{written(each)}" for name, each in value.items())
            return f"{{{','.join(pairs)}}}"
        if isinstance(value, Iterable):
            return f"[{','.join(map(written, value))}]"
        return "null" if value is None else str(value)

    return f"{key}={written(value)}"
