"""Reads many CSV files with the same header as one table, whose errors name file and line."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from lacuna.core.errors import LacunaError
from lacuna.sources.tables.delimited import decoded, split_cells

_CATEGORIES = pa.dictionary(pa.int32(), pa.string())


@dataclass(frozen=True)
class JoinedFiles:
    """The rows of one or many files, as text.

    Columns are categorical, so each distinct text is converted once, however many rows hold it.
    The index counts lines across the files, and `starts` gives each file's first.
    """

    cells: pd.DataFrame
    names: list[str]
    starts: np.ndarray

    @classmethod
    def parse(cls, files: Mapping[str, bytes], header: Sequence[str]) -> Self:
        """Parse the files in one pass, because thousands of small ones are slow one by one.

        Args:
            files: Each file's content, by its name.
            header: The columns that every file must have.
        """
        texts = [_under_header(name, content, header) for name, content in files.items()]
        starts = np.cumsum([1, *(text.count("\n") for text in texts)])
        try:
            cells, uneven = split_cells("", "".join(texts), ",", len(header), _CATEGORIES)
            rows = len(cells) + len(uneven)
        except LacunaError:  # a quotation mark is never closed
            rows = 0
        if rows != starts[-1] - 1:
            name = next(name for name, text in zip(files, texts, strict=True) if '"' in text)
            raise LacunaError(f"{name}: a quoted value runs past the end of its line")
        columns = zip(header, cells.items(), strict=True)
        cells = pd.DataFrame({name: _stripped(text) for name, (_, text) in columns}, cells.index)
        filled = np.logical_or.reduce([cells[name] != "" for name in header])
        joined = cls(cells[filled], list(files), starts)
        if ragged := [row for row, text in uneven.items() if text.strip()]:
            place = joined.place(ragged[0])
            raise LacunaError(f"{place}: expected {len(header)} comma-separated values")
        return joined

    def where(self, kept: pd.Series) -> Self:
        """Return the rows for which `kept` is true."""
        return type(self)(self.cells[kept], self.names, self.starts)

    def file_numbers(self) -> np.ndarray:
        """Return the position of each row's file in `names`."""
        return np.searchsorted(self.starts, self.cells.index, side="right") - 1

    def place(self, row: int) -> str:
        """Return a row's file and line, for a message."""
        file = np.searchsorted(self.starts, row, side="right") - 1
        return f"{self.names[file]}, line {row - self.starts[file] + 1}"

    def require(self, valid: pd.Series | np.ndarray, column: str, expected: str) -> None:
        """Refuse the first row that is not `valid`, saying what was `expected` in `column`."""
        if not valid.all():
            row = self.cells.index[np.argmin(valid)]
            found = self.cells.at[row, column]
            raise LacunaError(f"{self.place(row)}: {column} must be {expected}, not {found!r}")

    def convert(
        self, column: str, read: Callable[[pd.Series], pd.Series], expected: str
    ) -> np.ndarray:
        """Return a column as numbers, and refuse any text for which `read` gives NaN."""
        text = self.cells[column].cat
        values = read(text.categories.to_series().astype("str")).to_numpy(float)[text.codes]
        self.require(np.isfinite(values), column, expected)
        return values

    def numbers(self, column: str) -> np.ndarray:
        """Return a column of plain numbers, and refuse any other text in it."""
        return self.convert(column, lambda text: pd.to_numeric(text, errors="coerce"), "a number")


def _stripped(text: pd.Series) -> pd.Categorical:
    codes, distinct = text.cat.categories.str.strip().factorize()
    return pd.Categorical.from_codes(codes[text.cat.codes], distinct)


def _under_header(name: str, content: bytes, header: Sequence[str]) -> str:
    """Check the header, and return the text with an empty line in its place."""
    if "\r" in (text := decoded(name, content)):
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    first, _, rows = text.partition("\n")
    first = first.rstrip()
    if [cell.strip(' "').lower() for cell in first.split(",")] != [c.lower() for c in header]:
        raise LacunaError(f"{name}, line 1: expected {','.join(header)!r}, not {first[:80]!r}")
    return f"\n{rows}\n"
