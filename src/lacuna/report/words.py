"""Wording that the report and the terminal share."""

import math
from collections.abc import Sequence

NO_INTERVAL = "no interval"


def capitalised(text: str) -> str:
    """Return the text with a capital first letter. Unlike `str.capitalize`, it keeps "ICU"."""
    return text[:1].upper() + text[1:]


def limits_in_words(limits: Sequence[float], form: str = "{:z.3f}") -> str:
    """Return an interval as "0.745 to 0.888".

    Where every resample gave the same figure, as when a few events are all ranked first, the
    bootstrap has measured nothing. Such an interval would claim certainty, so it is not shown.
    """
    low, high = limits
    return NO_INTERVAL if math.isclose(low, high) else f"{form.format(low)} to {form.format(high)}"


def aim_in_words(aim: str) -> str:
    """Return a threshold's stored aim, such as "sensitivity_0.85", as "85% sensitivity"."""
    measure, _, level = aim.rpartition("_")
    return f"{float(level):.0%} {measure}"
