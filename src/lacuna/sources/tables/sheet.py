"""The `Sheet`: a table's cells under its header, whose errors name the file, row and column."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from lacuna.core.conventions import Codes, Missing
from lacuna.core.errors import LacunaError
from lacuna.sources.tables.grids import Grid

GAPS = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "\\n", "?", "."}


class _Coding(NamedTuple):
    codes: np.ndarray  # for each row, its place among the texts
    texts: pd.Series
    findings: pd.Series  # the texts that are not gaps


@dataclass(frozen=True)
class Sheet:
    """A table with named columns, whose cells are still text.

    Attributes:
        name: What messages call the table, which is usually its file.
        cells: The trimmed texts, indexed by row number.
        grid: The whole file, with what its format says about numbers.
        decimal, day_first: What the user says about numbers and dates.
        missing: The user's gap codes, for all columns or by the `plain_name` of each.
        variable: The variable's name, if the cells are one variable's values in a table of events.
        notices: What reading has decided so far that the user should know.
        units: The units met so far or in training, by the column's name in lower case.
        marks: Once they were needed, holds the decimal marks that the whole file's numbers show.
        skipped: The rows that are ruled lines or copies of the header.
    """

    name: str
    cells: pd.DataFrame
    grid: Grid
    decimal: str | None = None
    day_first: bool | None = None
    missing: Missing = field(default_factory=list)
    variable: str | None = None
    notices: list[str] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)
    marks: list[set[str]] = field(default_factory=list)
    skipped: pd.Index = field(default_factory=lambda: pd.RangeIndex(0))
    _codings: dict[str, _Coding] = field(default_factory=dict, init=False)

    def gaps_in(self, column: str) -> set[str]:
        """Return every text that is a gap in this column, in lower case."""
        return GAPS | {str(text).lower() for text in codes_for(self.missing, column)}

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self.cells:
            found.setdefault(plain_name(name), []).append(name)
        return found

    def has(self, column: str | int) -> bool:
        """Return whether there is a column of this name, whatever its capitals and spaces."""
        return plain_name(column) in self._spellings

    def column(self, typed: str | int) -> str:
        """Return the header's own spelling of a name, or refuse it and list similar names."""
        if str(typed) in self.cells:
            return str(typed)
        if len(matches := self._spellings.get(plain_name(typed), [])) == 1:
            return matches[0]
        names = difflib.get_close_matches(str(typed), list(self.cells), n=8, cutoff=0)
        others = " and others" if len(names) < self.cells.shape[1] else ""
        similar = ", ".join(map(repr, names)) + others
        raise LacunaError(f"{self.name} has no column {str(typed)!r}; it has {similar}")

    def present(self, names: Iterable[str | int | None]) -> list[str]:
        """Return the header's spelling of those names that are columns."""
        return [self.column(name) for name in names if name is not None and self.has(name)]

    def text(self, column: str) -> pd.Series:
        """Return a column's cells as text."""
        return self.cells[self.column(column)]

    def distinct(self, column: str) -> pd.Series:
        """Return a column's distinct texts that are not gaps, each under a number for `spread`."""
        return self._coded(column).findings

    def lowered(self, column: str) -> pd.Series:
        """Return every cell of a column in lower case, gaps included, as categories."""
        return self.spread(column, self._coded(column).texts.str.lower().astype("category"))

    def _coded(self, column: str) -> _Coding:
        """Number a column's distinct texts, so that each is read once however often it occurs."""
        if column not in self._codings:
            codes, distinct = self.text(column).factorize()
            texts = pd.Series(distinct)
            findings = texts[~texts.str.lower().isin(self.gaps_in(column))]
            self._codings[column] = _Coding(codes, texts, findings)
        return self._codings[column]

    def spread(self, column: str, values: pd.Series) -> pd.Series:
        """Turn values for the texts of `distinct` into a value for each row, or else a gap."""
        codes, texts, _ = self._coded(column)
        spread = values.reindex(texts.index).array.take(codes)
        return pd.Series(spread, self.cells.index, name=values.name, copy=False)

    def note_unit(self, name: str, unit: str) -> None:
        """Record the unit of a column or variable, and refuse one that differs from before."""
        if not (unit := "".join(unit.lower().split())):
            return
        if (known := self.units.setdefault(name.lower(), unit)) != unit:
            raise LacunaError(f"{self.name}: {name} is in {unit}, but was in {known}; convert it")

    def refuse(self, row: int, column: str, complaint: str) -> NoReturn:
        """Raise a `LacunaError` that names a cell and quotes it before the `complaint`."""
        place = f"{self.name}, {self.grid.row_name(row)}, column {self.column(column)!r}"
        raise LacunaError(f"{place}: {self.text(column)[row][:60]!r} {complaint}")

    def require(self, valid: pd.Series, column: str, complaint: str) -> None:
        """Refuse the first row that is not `valid`."""
        if not valid.all():
            self.refuse(valid.idxmin(), column, complaint)

    def refuse_any(self, faulty: pd.Series, column: str, complaint: str) -> None:
        """Refuse the first row that holds one of the texts of `distinct` marked as `faulty`."""
        if faulty.any():
            self.require(self.spread(column, faulty[faulty]).isna(), column, complaint)


def plain_name(name: str | int) -> str:
    """Return a column's name in the form used for matching, in lower case with single spaces."""
    return " ".join(str(name).split()).casefold()


def codes_for(missing: Missing, name: str | int) -> Codes:
    """Return the gap codes that apply to this column or variable."""
    return missing.get(plain_name(name), []) if isinstance(missing, dict) else missing
