"""The `Grid`: a table of any format as cells of text, with rows numbered from 1."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

import pandas as pd

Mark = Literal[".", ","]
HOUR = timedelta(hours=1)  # the unit of a duration
_DECIMALS_OR_THOUSANDS = r"-?[1-9][0-9]{0,2}\.[0-9]{3}"


@dataclass(frozen=True)
class Grid:
    """A file's cells, before its header is known.

    Attributes:
        header: The column names, in a format that keeps them apart from the rows.
        decimal: The decimal mark of the format's own numbers.
        delimiter: What separates the cells, in a text format.
        typed: The texts with a point or a comma, in a format that keeps text apart from numbers.
        short_rows: The number of cells in each leading row that was padded, by row number.
        quotes_row_numbers: Whether a row starts with a quoted number and goes on with bare ones.
        value_labels: What each code stands for, by the name of its column.
        notices: What the user should know about how the file was read.
        durations: The columns that held durations, and so now hold hours.
        frame_index: The index of the data frame, if the cells come from one and not from a file.
    """

    cells: pd.DataFrame
    header: list[str] | None = None
    decimal: Mark | None = None
    delimiter: str | None = None
    typed: frozenset[str] | None = None
    short_rows: Mapping[int, int] = field(default_factory=dict)
    quotes_row_numbers: bool = False
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    notices: Sequence[str] = ()
    durations: Sequence[str] = ()
    frame_index: pd.Index | None = None

    def row_name(self, row: int) -> str:
        """Return the words by which the user can find a row, given its number from 1."""
        if self.frame_index is None:
            return f"row {row}"
        if self.frame_index.is_unique:
            return f"row with index {self.frame_index[row - 1 : row].tolist()[0]!r}"
        return f"row at position {row - 1} (counting from 0)"


def integers_if_whole(column: pd.Series) -> pd.Series:
    """Return whole floats as integers, because as text a long id would get an exponent."""
    is_double = str(column.dtype) in ("float64", "Float64", "double[pyarrow]")
    if is_double and (column.astype(float) % 1 == 0).all() and (column.abs() < 2**53).all():
        return column.astype("int64")
    return column


def cell_text(cell: object) -> str:
    """Return one value as text, with a duration in hours and a whole number without `.0`."""
    if isinstance(cell, timedelta):
        cell /= HOUR
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def typed_grid(
    cells: pd.DataFrame, is_text: Sequence[bool | pd.Series], header: list[str] | None = None
) -> Grid:
    """Return the grid of a format that stores numbers as numbers, such as Parquet.

    Args:
        cells: The cells as text, with rows numbered from 0.
        is_text: For each column, or each of its cells, whether the format holds it as text.
        header: The columns' names, if the format keeps them apart from the rows.
    """
    masks = [pd.Series(mask, cells.index) for mask in is_text]
    columns = dict(zip(cells, masks, strict=True))
    typed: set[str] = set()
    for key, mask in columns.items():
        texts = cells[key][mask].drop_duplicates().str.strip()
        typed.update(texts[texts.str.contains("[0-9][.,][0-9]")])
    # The text 2.667 may mean 2667. The number does not, and as 2.6670 it cannot be taken to.
    alike = pd.Series(list(typed), dtype="str")
    alike = alike[alike.str.fullmatch(_DECIMALS_OR_THOUSANDS)]
    if len(alike):
        for key, mask in columns.items():
            cells[key] = cells[key].mask(~mask & cells[key].isin(alike), cells[key] + "0")
    return Grid(cells.set_axis(cells.index + 1), header, decimal=".", typed=frozenset(typed))
