"""From a file's grid of cells to a `Sheet`: which row is the header, and which rows are data."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from lacuna.core.errors import LacunaError
from lacuna.sources.tables.grids import Grid, read_grid
from lacuna.sources.tables.ruled_lines import ruled_rows
from lacuna.sources.tables.sheet import Sheet, plain_name

_HEADER_WITHIN = 50  # rows
_NUMBER = re.compile(r"[-+]?[0-9][0-9.,]*")
_ROW_NUMBERS = re.compile(r"|unnamed: 0", re.IGNORECASE)  # as pandas and R head them


class NoRowsError(LacunaError):
    """A file that has a header at most."""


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
        row = _header_row(name, cells, {plain_name(column) for column in expected})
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
    if expected and (named := wide.map(plain_name).isin(expected).any(axis=1)).any():
        wide = wide.loc[named.idxmax() :]
    row = wide.index[0]
    numbers = top.loc[:row].map(lambda text: bool(_NUMBER.fullmatch(text))).sum(axis=1)
    is_named = set(wide.loc[row].map(plain_name)) & expected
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
