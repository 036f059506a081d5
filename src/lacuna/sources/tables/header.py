"""Turns a `Grid` into a `Sheet`, by finding which row is the header and which rows are data."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from lacuna.core.errors import LacunaError
from lacuna.sources.tables.data_frames import PathOrFrame, frame_grid, is_frame
from lacuna.sources.tables.formats import read_grid
from lacuna.sources.tables.grids import Grid
from lacuna.sources.tables.numbers import GAP_WORDS, ZERO_WORDS
from lacuna.sources.tables.row_names import has_row_names, refuse_shifted_names
from lacuna.sources.tables.ruled_lines import ruled_rows
from lacuna.sources.tables.sheet import GAPS, Sheet, plain_name

_HEADER_WITHIN = 50  # rows
_SAMPLE_ROWS = 200
_NUMBER = "[-+]?[0-9][0-9.,]*"
_ROW_NUMBERS = re.compile(r"|unnamed: 0", re.IGNORECASE)  # as pandas and R head them


class NoRowsError(LacunaError):
    """A table has no rows of data, although it may have a header."""


def read_sheet(
    path: PathOrFrame,
    sheet: str | int | None = None,
    expected: Iterable[str | int] = (),
    names: Sequence[str | int] | None = None,
    skip_header: bool = False,
    frame_title: str = "the data frame",
) -> Sheet:
    """Read a file or a data frame as a `Sheet`.

    Args:
        path: The file's path, or the data frame.
        sheet: Which sheet of a workbook to read.
        expected: Names of columns, which help to find the header.
        names: The columns' names, for a file without a header.
        skip_header: With `names`, skip a header if the file has one, instead of refusing it.
        frame_title: What messages call a data frame.
    """
    if is_frame(path):
        title, grid = frame_title, frame_grid(frame_title, path)
    else:
        file = Path(path).expanduser()
        title, grid = str(file), read_grid(file, None if sheet is None else str(sheet))
    if names is not None and len(names):
        return _under_names(title, grid, [str(name) for name in names], skip_header)
    return under_header(title, grid, expected)


def under_header(name: str, grid: Grid, expected: Iterable[str | int] = ()) -> Sheet:
    """Return the grid's rows of data under its header, which the `expected` names help find."""
    cells, skipped, dashes = _filled_rows(grid)
    header, row, notices = grid.header, None, list(grid.notices)
    if header is None and len(cells):
        row = _header_row(name, cells, {plain_name(column) for column in expected})
        header, cells = cells.loc[row].tolist(), cells.loc[row + 1 :]
        copies = _copies_of(header, cells)
        underlines = dashes.intersection(copies.union([row]) + 1)
        cells = _without(copies.union(underlines), cells)
        skipped = skipped.union(copies).union(underlines)
        if len(underlines):
            notices.append("The row of dashes under the header is skipped.")
    if header is None or not len(cells):
        raise NoRowsError(f"{name} has no rows of data")
    place = name if row is None else f"{name}, row {row}"
    if row is not None and header[0] and not header[-1]:
        if grid.short_rows.get(row) != len(header) - 1:
            refuse_shifted_names(place, header, cells)
        elif has_row_names(place, header, cells, grid.quotes_row_numbers):
            header = ["", *header[:-1]]
            notices.append("The header is one name short, so the first column holds row names.")
    named = _named(name, place, grid, cells, header)
    return Sheet(name, named, grid, notices=notices, skipped=skipped)


def _under_names(name: str, grid: Grid, names: list[str], skip_header: bool) -> Sheet:
    cells, skipped, _ = _filled_rows(grid)
    if not len(cells):
        raise NoRowsError(f"{name} has no rows of data")
    first = cells.index[0]
    if _is_header(cells.iloc[:_SAMPLE_ROWS], names):
        if not skip_header:
            raise LacunaError(
                f"{name}, row {first} is a header, not an episode; leave out dataset.columns, "
                "or delete that row"
            )
        cells = cells.iloc[1:]
    elif grid.header and not skip_header:
        raise LacunaError(f"{name} names its own columns; leave out dataset.columns")
    elif grid.short_rows:
        row, count = next(iter(grid.short_rows.items()))
        raise LacunaError(
            f"{name}, row {row}: there are {count} cells, but most rows have {cells.shape[1]}; "
            "complete or delete the row"
        )
    # Markdown's bars, a trailing delimiter or a workbook's margin make empty columns at the sides.
    filled = (cells != "").any().to_numpy().nonzero()[0]
    if cells.shape[1] > len(names) and len(cells):
        start = filled[0] if filled[-1] - filled[0] + 1 == len(names) else 0
        cells = cells.iloc[:, start : max(filled[-1] + 1, len(names))]
    if cells.shape[1] != len(names):
        raise LacunaError(
            f"{name} has {cells.shape[1]} columns, but must have {len(names)}: {', '.join(names)}"
        )
    return Sheet(name, _named(name, name, grid, cells, names), grid, skipped=skipped)


def _filled_rows(grid: Grid) -> tuple[pd.DataFrame, pd.Index, pd.Index]:
    """Return the trimmed cells without empty rows and lines, then what `ruled_rows` returns."""
    cells = pd.DataFrame({key: _trimmed(column) for key, column in grid.cells.items()})
    cells = cells[(cells != "").any(axis=1)]
    ruled, dashes = ruled_rows(cells)
    return _without(ruled, cells), ruled, dashes


def _without(rows: pd.Index, cells: pd.DataFrame) -> pd.DataFrame:
    return cells.drop(rows) if len(rows) else cells  # dropping nothing would copy every cell


def _trimmed(texts: pd.Series) -> pd.Series:
    if not (plain := texts.str.isascii()).all():
        texts = texts.mask(~plain, texts[~plain].str.normalize("NFC").str.strip("\ufeff"))
        texts = texts.str.replace("\xa0", " ")
    return texts.str.strip()


def _header_row(name: str, cells: pd.DataFrame, expected: set[str]) -> int:
    """Return the first row that spans the table. A title may stand above it, but no data."""
    top = cells.iloc[:_HEADER_WITHIN]
    counts = (top != "").sum(axis=1)
    wide = top[counts > counts.max() / 2]
    if expected and (named := wide.map(plain_name).isin(expected).any(axis=1)).any():
        wide = wide.loc[named.idxmax() :]
    row = wide.index[0]
    if _is_data(cells.loc[row:].iloc[:_SAMPLE_ROWS], expected):
        raise LacunaError(
            f"{name}, row {row}: expected the columns' names, but found data; add a header, "
            "or if this is dataset.path, list the names in order in dataset.columns=[...]"
        )
    return row


def _is_data(rows: pd.DataFrame, expected: set[str]) -> bool:
    """Whether the first row holds mostly numbers, and texts that recur in their columns."""
    first, texts = rows.iloc[0], rows.to_numpy()
    same = texts == texts[0]
    recurs = same[~same.all(axis=1)].any(axis=0)[first != ""]  # but not in a copy of the header
    first = first[first != ""]
    if (first.map(plain_name).isin(expected) & ~recurs).any():
        return False
    numbers = first.str.fullmatch(_NUMBER)
    return (numbers | recurs).mean() >= 0.5 if numbers.any() else recurs.all()


def _is_header(rows: pd.DataFrame, names: list[str]) -> bool:
    """Whether the first row holds these names, or words where the other rows hold no such words."""
    first, rest = rows.iloc[0], rows.iloc[1:]
    is_new = ~(rest == first).any()
    if (first.map(plain_name).isin(map(plain_name, names)) & is_new).mean() >= 0.5:
        return True
    words = first.str.match("[A-Za-z]") & ~first.str.lower().isin(GAPS | GAP_WORDS | ZERO_WORDS)
    numbers = rest.apply(lambda texts: texts.str.fullmatch(_NUMBER).sum())
    telling = numbers > len(rest) / 2
    if not telling.any():  # so a few categories, each in many rows, have to tell
        telling = rest.nunique() <= len(rest) / 5
    return (words & is_new)[telling].sum() > telling.sum() / 2


def _copies_of(header: list[str], cells: pd.DataFrame) -> pd.Index:
    """Return the rows that repeat the header, as in exports that were joined end to end."""
    suspects = cells[cells.iloc[:, -1] == header[-1]]
    return suspects.index[(suspects == header).all(axis=1)]


def _named(
    file: str, place: str, grid: Grid, cells: pd.DataFrame, header: list[str]
) -> pd.DataFrame:
    """Return the cells under their columns' names. `place` says where the header is."""
    kept: dict[str, pd.Series] = {}
    for number, (text, (_, column)) in enumerate(zip(header, cells.items(), strict=True), 1):
        name = " ".join(text.split())
        if number == 1 and _ROW_NUMBERS.fullmatch(name) and column.is_unique:
            continue
        if name in kept:
            raise LacunaError(f"{place}: two columns are called {name!r}; rename one")
        if name:
            kept[name] = column
        elif len(filled := column[column != ""]) > len(column) / 2:
            raise LacunaError(f"{place}: column {number} has values but no name; name it")
        elif len(filled):
            raise LacunaError(
                f"{file}, {grid.row_name(filled.index[0])}: {filled.iloc[0][:60]!r} is in column "
                f"{number}, which has no name; delete the cell, or name the column"
            )
    return pd.DataFrame(kept)
