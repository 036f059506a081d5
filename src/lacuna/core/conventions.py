"""The decisions made in reading the training files, kept so that new rows are read the same way."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

# A column of `ticks` holds only yes, and is empty for no.
# The word "none" is a gap among `numbers`, 0 among `counts`, and refused among `amounts`.
ColumnKind = Literal[
    "empty", "yes or no", "ticks", "numbers", "counts", "amounts", "dates", "categories",
    "free text",
]  # fmt: skip
NUMERIC: tuple[ColumnKind, ...] = ("numbers", "counts", "amounts")
Codes: TypeAlias = list[str | float]  # These texts and numbers mean a gap.
# One list of codes serves all predictors, or a dict gives them by lower-case column name.
Missing: TypeAlias = Codes | dict[str, Codes]
# The words are in lower case. Single letters are left to each reader: "f" may be a sex or a ward.
YES = {"1", "yes", "true", "ja", "wahr", "oui", "vrai", "sí"}
NO = {"0", "no", "false", "nein", "falsch", "non", "faux"}


@dataclass(frozen=True)
class Conventions:
    """How a source read its training files. A saved model keeps the part that it needs.

    Attributes:
        descriptors: The kind of value in each per-episode column, by name.
        variables: The kind of value in each measured variable, by name.
        missing: The codes for a gap: the user's own, and those such as -999 that reading found.
        units, variable_units: The unit of each descriptor and of each variable, by lower-case
            name, where the files state one.
        by_day: The variables whose dates had no time of day.
        ranges: The lowest and the highest plausible value, by name.
    """

    descriptors: dict[str, ColumnKind] = field(default_factory=dict)
    variables: dict[str, ColumnKind] = field(default_factory=dict)
    missing: Missing = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)
    variable_units: dict[str, str] = field(default_factory=dict)
    by_day: list[str] = field(default_factory=list)
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
