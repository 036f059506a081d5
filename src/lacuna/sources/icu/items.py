"""Item maps, which say which of a publisher's items hold which variable, and in which unit."""

import re
from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from lacuna.core.errors import LacunaError
from lacuna.sources.extensions import extended_table
from lacuna.sources.groupings import Groupings

GCS_PARTS = ["gcs_eye", "gcs_motor", "gcs_verbal"]
TO_CANONICAL: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "": lambda x: x,
    "F": lambda x: (x - 32) / 1.8,
    "C or F": lambda x: np.where(x >= 79, (x - 32) / 1.8, x),
    "fraction or %": lambda x: np.where(x > 1, x / 100, x),
    "% or fraction": lambda x: np.where(x <= 1, x * 100, x),
    "lb": lambda x: x * 0.45359237,
    "oz": lambda x: x * 0.45359237 / 16,
    "in": lambda x: x * 2.54,
}

_NUMBER = r"-?[0-9]*\.?[0-9]+"
_PRESSURES = re.compile(rf"(?P<systolic_bp>{_NUMBER}) */ *(?P<diastolic_bp>{_NUMBER})")
# A limit of detection, or a number before a sign or words: "<0.1", "40%", "3-->(E3) to speech".
_LEADING_NUMBER = re.compile(rf"(?:[<>]=?|(?:less|greater) than)? *({_NUMBER})(?:$| *%|-->| [a-z])")


def item_map(
    name: str, path: str | None, tables: Collection[str], ranged: pd.Index, wanted: list[str] | None
) -> pd.DataFrame:
    """Return the items to read. An item whose variable is empty is switched off.

    Args:
        name: The packaged item map.
        path: The user's file of further rows, if there is one.
        tables: The tables that an item may be in.
        ranged: The variables that have a plausible range.
        wanted: The variables to read, or None for all.
    """
    items = extended_table(name, path, ["item", "table"], {"unit": "", "rank": 1, "since": 1})
    items = items.assign(table=items["table"].str.lower()).drop_duplicates(["item", "table"])
    items = items[items["variable"] != ""]
    for column, allowed in {"table": tables, "unit": TO_CANONICAL}.items():
        if unknown := set(items[column]) - set(allowed):
            raise LacunaError(f"{path}: {column} must be one of {[*allowed]}, not {min(unknown)!r}")
    if unknown := set(items["variable"]) - set(ranged):
        raise LacunaError(f"{path}: {min(unknown)!r} has no range; add it in dataset.ranges_path")
    known = set(recorded(items))
    if unknown := set(wanted or ()) - known:
        raise LacunaError(f"variables: {min(unknown)!r} is not one of {', '.join(sorted(known))}")
    if wanted is not None:
        needed = [*wanted, *GCS_PARTS] if "gcs_total" in wanted else wanted
        items = items[items["variable"].isin(needed)]
    return items.reset_index(drop=True)


def recorded(items: pd.DataFrame) -> pd.Index:
    """Return the variables that these items give, with the coma total if they give its parts."""
    variables = set(items["variable"])
    return pd.Index(sorted(variables | ({"gcs_total"} if variables >= {*GCS_PARTS} else set())))


def number_in(text: str, variable: str, groupings: Groupings) -> float:
    """Return the number that a charted text means for this variable, or NaN."""
    text = text.strip().lower()
    text = groupings.group(variable, text, text) or ""
    if pressures := _PRESSURES.fullmatch(text):
        return float(pressures.groupdict().get(variable, "nan"))
    leading = _LEADING_NUMBER.match(text)
    return float(leading[1]) if leading else np.nan
