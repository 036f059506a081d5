"""Nested settings as dotted keys."""

from collections.abc import Iterator
from typing import Any


def leaves(node: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the dotted key and the value of each setting in a nested dict.

    Example:
        >>> dict(leaves({"seed": 0, "model": {"dim": 32}}))
        {'seed': 0, 'model.dim': 32}
    """
    for key, value in node.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
