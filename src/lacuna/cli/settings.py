"""A command's own key=value pairs."""

from collections.abc import Iterable, Sequence

from lacuna.config.mistakes import suggestion
from lacuna.core.errors import LacunaError


def own_settings(
    command: str, typed: Iterable[str], keys: Sequence[str], otherwise: str = ""
) -> dict[str, str]:
    """Read the typed pairs as text, and refuse a key that is not among `keys`.

    Args:
        otherwise: The end of that refusal where no known key is close to the typed one.
    """
    # Not Hydra's grammar, which would read an id such as 12e34 as a number.
    given = {key: value.strip("'\"") for key, _, value in (each.partition("=") for each in typed)}
    if odd := [key for key in given if key not in keys]:
        known = f"{', '.join(keys[:-1])} and {keys[-1]}"
        hint = suggestion(odd[0], keys) or otherwise
        raise LacunaError(f"{command} takes {known}, not {odd[0]!r}{hint}")
    return given
