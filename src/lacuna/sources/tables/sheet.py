"""A table's cells under its header, read so that an error can name the file, row and column."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from lacuna.core.errors import LacunaError
from lacuna.sources.tables.grids import Grid, read_grid
from lacuna.sources.tables.ruled_lines import ruled_rows

GAPS = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "\\n", "?", "."}
_HEADER_WITHIN = 50  # rows
_NUMBER = re.compile(r"[-+]?[0-9][0-9.,]*")
_ROW_NUMBERS = re.compile(r"|unnamed: 0", re.IGNORECASE)  # as pandas and R head them


class NoRowsError(LacunaError):
    """A file that has a header at most."""


class _Coding(NamedTuple):
    codes: np.ndarray  # for each row, its place among the texts
    texts: pd.Series
    findings: pd.Series  # the texts that are not gaps


@dataclass(frozen=True)
class Sheet:
    """Trimmed text, indexed by row number.

    Attributes:
        grid: The whole file, and what its format says about numbers.
        decimal, day_first, missing: What the user says about numbers, dates and gaps.
        notices: What reading has decided so far that the user should know.
        units: Those met so far, or in training, by name in lower case.
        marks: For each decimal mark, once a column has asked, whether the file's numbers show it.
        skipped: The rows that are ruled lines or copies of the header.
    """

    name: str
    cells: pd.DataFrame
    grid: Grid
    decimal: str | None = None
    day_first: bool | None = None
    missing: Sequence[str | float] = ()
    notices: list[str] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)
    marks: dict[str, bool] = field(default_factory=dict)
    skipped: pd.Index = field(default_factory=lambda: pd.RangeIndex(0))
    _codings: dict[str, _Coding] = field(default_factory=dict, init=False)

    @cached_property
    def gaps(self) -> set[str]:
        return GAPS | {str(text).lower() for text in self.missing}

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self.cells:
            found.setdefault(_plain(name), []).append(name)
        return found

    def has(self, column: str | int) -> bool:
        return _plain(column) in self._spellings

    def column(self, typed: str | int) -> str:
        """The header's own spelling of a name."""
        if str(typed) in self.cells:
            return str(typed)
        if len(matches := self._spellings.get(_plain(typed), [])) == 1:
            return matches[0]
        names = difflib.get_close_matches(str(typed), list(self.cells), n=8, cutoff=0)
        raise LacunaError(
            f"{self.name} has no column {str(typed)!r}; it has {', '.join(map(repr, names))}"
            + " and others" * (len(names) < self.cells.shape[1])
        )

    def text(self, column: str) -> pd.Series:
        return self.cells[self.column(column)]

    def distinct(self, column: str) -> pd.Series:
        """A column's distinct texts that are not gaps, indexed by their code."""
        return self._coded(column).findings

    def lowered(self, column: str) -> pd.Series:
        """Every cell in lower case, gaps too, as categories."""
        texts = self._coded(column).texts
        return self.spread(column, texts.str.lower().astype("category"))

    def _coded(self, column: str) -> _Coding:
        """Each distinct text is read only once, however many rows hold it."""
        if column not in self._codings:
            codes, distinct = self.text(column).factorize()
            texts = pd.Series(distinct)
            self._codings[column] = _Coding(codes, texts, texts[~texts.str.lower().isin(self.gaps)])
        return self._codings[column]

    def spread(self, column: str, values: pd.Series) -> pd.Series:
        """From a value for each code of `distinct` to one for each row; gaps for other codes."""
        codes, texts, _ = self._coded(column)
        spread = values.reindex(texts.index).array.take(codes)
        return pd.Series(spread, self.cells.index, name=values.name, copy=False)

    def rows(self, numbers: pd.Index) -> Self:
        return replace(self, cells=self.cells.loc[numbers])

    def note_unit(self, name: str, unit: str) -> None:
        if not (unit := "".join(unit.lower().split())):
            return
        if (known := self.units.setdefault(name.lower(), unit)) != unit:
            raise LacunaError(f"{self.name}: {name} is in {unit}, but was in {known}; convert it")

    def require(self, valid: pd.Series, column: str, complaint: str) -> None:
        """Refuse the first row that is not valid."""
        if not valid.all():
            row, column = valid.idxmin(), self.column(column)
            found = self.cells.at[row, column][:60]
            raise LacunaError(f"{self.name}, row {row}, column {column!r}: {found!r} {complaint}")

    def refuse_any(self, faulty: pd.Series, column: str, complaint: str) -> None:
        """Refuse the first row that holds one of the faulty `distinct` texts."""
        if faulty.any():
            codes = pd.Series(self._coded(column).codes, self.cells.index)
            self.require(~codes.isin(faulty.index[faulty]), column, complaint)


def read_sheet(
    path: str,
    sheet: str | None = None,
    expected: Iterable[str | int] = (),
    names: list[str] | None = None,
) -> Sheet:
    """`expected` names help to find the header; `names` are for a file that has none."""
    file = Path(path).expanduser()
    return under_header(str(file), read_grid(file, sheet), expected, names)


def under_header(
    name: str, grid: Grid, expected: Iterable[str | int] = (), names: list[str] | None = None
) -> Sheet:
    cells = pd.DataFrame({key: _trimmed(column) for key, column in grid.cells.items()})
    cells = cells[(cells != "").any(axis=1)]
    skipped, dashes = ruled_rows(cells)
    cells = _without(skipped, cells)
    header, place, notices = grid.header or names, name, []
    if names and len(names) != cells.shape[1]:
        raise LacunaError(f"{name} must have {len(names)} columns, not {cells.shape[1]}")
    if header is None and len(cells):
        row = _header_row(name, cells, {_plain(column) for column in expected})
        header, place, cells = cells.loc[row].tolist(), f"{name}, row {row}", cells.loc[row + 1 :]
        copies = _copies_of(header, cells)
        underlines = dashes.intersection(copies.union([row]) + 1)
        cells = _without(copies.union(underlines), cells)
        skipped = skipped.union(copies).union(underlines)
        notices = ["The row of dashes under the header is skipped."] * (len(underlines) > 0)
        # R quotes the row names, and gives them no place in the header.
        if grid.row_names and not header[-1]:
            header = ["", *header[:-1]]
    if header is None or not len(cells):
        raise NoRowsError(f"{name} has no rows of data")
    cells = _named(place, cells, [" ".join(text.split()) for text in header])
    return Sheet(name, cells, grid, notices=notices, skipped=skipped)


def _without(rows: pd.Index, cells: pd.DataFrame) -> pd.DataFrame:
    return cells.drop(rows) if len(rows) else cells  # dropping nothing would copy every cell


def _trimmed(texts: pd.Series) -> pd.Series:
    if not (plain := texts.str.isascii()).all():
        texts = texts.mask(~plain, texts[~plain].str.normalize("NFC").str.strip("\ufeff"))
        texts = texts.str.replace("\xa0", " ")
    return texts.str.strip()


def _header_row(name: str, cells: pd.DataFrame, expected: set[str]) -> int:
    """The first row that spans the table. Above it there may be a title, but no data."""
    top = cells.iloc[:_HEADER_WITHIN]
    counts = (top != "").sum(axis=1)
    wide = top[counts > counts.max() / 2]
    if expected and (named := wide.map(_plain).isin(expected).any(axis=1)).any():
        wide = wide.loc[named.idxmax() :]
    row = wide.index[0]
    numbers = top.loc[:row].map(lambda text: bool(_NUMBER.fullmatch(text))).sum(axis=1)
    is_named = set(wide.loc[row].map(_plain)) & expected
    if not is_named and numbers[row] >= counts[row] / 2:
        raise LacunaError(f"{name}, row {row}: expected the columns' names, but found numbers")
    return row


def _copies_of(header: list[str], cells: pd.DataFrame) -> pd.Index:
    """Exports that were joined end to end repeat their header."""
    suspects = cells[cells.iloc[:, -1] == header[-1]]
    return suspects.index[(suspects == header).all(axis=1)]


def _named(place: str, cells: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    kept: dict[str, pd.Series] = {}
    for position, (name, (_, column)) in enumerate(zip(header, cells.items(), strict=True)):
        if position == 0 and _ROW_NUMBERS.fullmatch(name) and column.is_unique:
            continue
        if not name and (column != "").any():
            raise LacunaError(f"{place}: column {position + 1} has values but no name; name it")
        if name in kept:
            raise LacunaError(f"{place}: two columns are called {name!r}; rename one")
        if name:
            kept[name] = column
    return pd.DataFrame(kept)


def _plain(name: str | int) -> str:
    return " ".join(str(name).split()).casefold()
