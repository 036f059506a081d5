"""What reading the training files settled, so that one new row is read as thousands were."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

# A column of `ticks` holds only yes, and is empty for no.
# The word "none" is a gap among `numbers`, 0 among `counts`, and refused among `amounts`.
ColumnKind = Literal[
    "empty", "yes or no", "ticks", "numbers", "counts", "amounts", "dates", "categories",
    "free text",
]  # fmt: skip
NUMERIC: tuple[ColumnKind, ...] = ("numbers", "counts", "amounts")
Codes: TypeAlias = list[str | float]  # texts and numbers that mean a gap
Missing: TypeAlias = Codes | dict[str, Codes]  # for all predictors, or by name in lower case
# In lower case. A letter alone may be a sex or a ward, so each reader decides which to take.
YES = {"1", "yes", "true", "ja", "wahr", "oui", "vrai", "sí"}
NO = {"0", "no", "false", "nein", "falsch", "non", "faux"}


@dataclass(frozen=True)
class Conventions:
    """A source fills in what it has decided; a saved model keeps the part that it uses.

    Attributes:
        descriptors, variables: What each holds, by name.
        missing: The codes for a gap: the user's own, and those such as -999 that reading found.
        units, variable_units: Where the files state one, by name in lower case.
        by_day: The variables whose dates had no time of day.
        ranges: The lowest and highest plausible value, by name.
    """

    descriptors: dict[str, ColumnKind] = field(default_factory=dict)
    variables: dict[str, ColumnKind] = field(default_factory=dict)
    missing: Missing = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)
    variable_units: dict[str, str] = field(default_factory=dict)
    by_day: list[str] = field(default_factory=list)
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
