"""Lists in sentences."""

from collections.abc import Sequence


def listed(names: Sequence[str], last_joint: str = "and") -> str:
    """Return one or more names as a sentence lists them.

    >>> listed(["a"]), listed(["a", "b", "c"], "or")
    ('a', 'a, b or c')
    """
    return f"{', '.join(names[:-1])} {last_joint} {names[-1]}" if names[1:] else names[0]
