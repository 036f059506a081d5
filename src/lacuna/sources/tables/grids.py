"""A CSV, TSV, Excel or Parquet file as a grid of text, with rows numbered as a spreadsheet does."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from json import JSONDecodeError
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from charset_normalizer import from_bytes
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from lacuna.core.errors import LacunaError
from lacuna.sources.sizes import (
    UNPACKING_ERRORS,
    check_file,
    check_shape,
    check_unpacked,
    unzipped,
)
from lacuna.sources.tables.ruled_lines import is_ruled

Mark = Literal[".", ","]
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_OF_PARSERS = csv.Error, pa.ArrowException, CalamineError, JSONDecodeError, UnicodeDecodeError
_SAMPLE_ROWS = 200
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
_HOUR = timedelta(hours=1)
csv.field_size_limit(2**31 - 1)  # under a wrong delimiter, a whole line is one field


@dataclass(frozen=True)
class Grid:
    """A file's cells, before its header is known.

    Attributes:
        header: The column names, in a format that keeps them apart from the rows.
        decimal: The decimal mark of the format's own numbers.
        delimiter: What separates the cells, in a text format.
        row_names: Whether the rows start with names, as R's `write.table` gives them.
    """

    cells: pd.DataFrame
    header: list[str] | None = None
    decimal: Mark | None = None
    delimiter: str | None = None
    row_names: bool = False


def read_grid(file: Path, sheet: str | None) -> Grid:
    try:
        check_file(file)
        if file.suffix.lower() in _WORKBOOKS:
            return _workbook(file, sheet)
        if file.suffix.lower() in (".parquet", ".pq"):
            return _parquet(file)
        with unzipped(file) if file.suffix.lower() == ".gz" else file.open("rb") as content:
            return delimited(str(file), content.read())
    except (OSError, *UNPACKING_ERRORS, *_OF_PARSERS) as error:
        cause = str(error).partition("\n")[0]
        raise LacunaError(f"{file} cannot be read: {cause}") from None


def delimited(name: str, content: bytes) -> Grid:
    readings = from_bytes(content, cp_isolation=_ENCODINGS, threshold=10)
    # Valid UTF-8 is UTF-8, however odd its words look to the library.
    text = str(min(readings, key=lambda r: r.encoding != "utf_8" or "\0" in str(r), default=""))
    if not text.strip() or "\0" in text:
        raise LacunaError(f"{name} is empty, holds NUL bytes, or is not CSV, TSV, Excel or Parquet")
    delimiter, width = _layout(text)
    check_shape(name, len(content), max(map(text.count, "\n\r")), width)
    uneven: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number] = row.text
        return "skip"

    names = [str(column) for column in range(width)]
    # An open quote would swallow the rest of the file, and with it this last row.
    ending = "" if text.endswith(("\n", "\r")) else "\n"
    table = pyarrow.csv.read_csv(
        io.BytesIO(f"{text}{ending}{delimiter.join(names)}\n".encode()),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    count = len(table) + len(uneven)
    if count in uneven or [column[-1].as_py() for column in table] != names:
        raise LacunaError(f"{name}, row {count}: a quotation mark is never closed")
    cells = table[:-1].to_pandas().set_axis(np.delete(np.arange(count), [0, *uneven]))
    if '"' in text:
        _refuse_swallowed_rows(name, cells, delimiter)
    row_names = 1 in uneven and bool(re.match(r'".*\r?\n"[0-9]+"', text))
    return Grid(_with_uneven(name, cells, uneven, delimiter), None, None, delimiter, row_names)


def _refuse_swallowed_rows(name: str, cells: pd.DataFrame, delimiter: str) -> None:
    """Two stray quotation marks make one cell of all the rows between them."""
    last = cells.shape[1] - 1
    for position, (_, column) in enumerate(cells.items()):
        for row, text in column[column.str.contains("\n")].items():
            counts = [line.count(delimiter) for line in text.split("\n")]
            if last > 1 and counts == [last - position, *[last] * (len(counts) - 2), position]:
                raise LacunaError(
                    f"{name}, row {row}: a quotation mark takes in the next rows; remove it"
                )


def _layout(text: str) -> tuple[str, int]:
    """The delimiter and the width that fit the most rows.

    DuckDB's sniffer and Python's both split a table that is full of decimal commas at the commas.
    """
    lines = [line[0] for line in islice(_LINE.finditer(text), _SAMPLE_ROWS)]
    rows = Counter(
        (delimiter, len(row))
        for delimiter in "\t;|,"
        for row in reversed(list(csv.reader(lines, delimiter=delimiter)))
        if len(row) > 1
    )
    return max(rows, key=rows.__getitem__, default=(",", 1))


def _with_uneven(
    name: str, cells: pd.DataFrame, uneven: dict[int, str], delimiter: str
) -> pd.DataFrame:
    """Rows of another width are ruled lines, a title or header if they come first, or an error."""
    width, leading = cells.shape[1], {}
    start = next((row for row, *texts in cells.itertuples() if "".join(texts).strip()), np.inf)
    for number, line in uneven.items():
        row = next(csv.reader([line], delimiter=delimiter))
        if not "".join(row).strip():
            continue
        if is_ruled(row):
            row = ["===="]
        elif "".join(row[width:]).strip() or (len(row) < width and number > start):
            raise LacunaError(
                f"{name}, row {number}: there are {len(row)} cells, but most rows have {width}; "
                f"complete or delete the row, and quote any text that holds {delimiter!r}"
            )
        leading[number] = (row + [""] * width)[:width]
    if not leading:
        return cells
    added = pd.DataFrame.from_dict(leading, "index", columns=cells.columns)
    return pd.concat([added, cells]).sort_index().astype("str")


def _workbook(file: Path, sheet: str | None) -> Grid:
    with CalamineWorkbook.from_path(file) as book:
        pages = {n: book.get_sheet_by_name(n, load_merged_cells=True) for n in book.sheet_names}
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        names = [name for name in pages if pages[name].height and name in [*shown, sheet]]
        if sheet not in names and (sheet is not None or len(names) != 1):
            raise LacunaError(f"{file} has the sheets {names}; name one with dataset.sheet")
        page = pages[sheet or names[0]]
        bottom, right = page.end or (0, 0)
        check_shape(file, file.stat().st_size, bottom + 1, right + 1)
        rows = page.to_python(skip_empty_area=False)
    cells = pd.DataFrame([[_cell_text(cell) for cell in row] for row in rows], dtype="str")
    for (top, left), (bottom, right) in page.merged_cell_ranges or []:
        if left == right < cells.shape[1] and top < len(cells):  # one value for several rows
            cells.iloc[top : bottom + 1, left] = cells.iloc[top, left]
    return Grid(cells.set_axis(cells.index + 1), decimal=".")


def _in_hours(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    return pa.array(column.to_pandas() / _HOUR) if pa.types.is_duration(column.type) else column


def _cell_text(cell: Any) -> str:
    if isinstance(cell, timedelta):
        cell /= _HOUR
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _text_bytes(values: pa.Array) -> int:
    if not pa.types.is_dictionary(values.type):
        return 0
    return pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0


def _parquet(file: Path) -> Grid:
    size, facts = file.stat().st_size, pyarrow.parquet.read_metadata(file)
    check_shape(file, size, facts.num_rows, facts.num_columns)
    groups = map(facts.row_group, range(facts.num_row_groups))
    check_unpacked(file, size, sum(group.total_byte_size for group in groups))
    # The file holds a repeated text once, and so does a dictionary until it is measured.
    table = pyarrow.parquet.ParquetFile(file, read_dictionary=range(facts.num_columns)).read()
    check_unpacked(file, size, sum(_text_bytes(part) for own in table for part in own.chunks))
    table = table.drop_columns([name for name in table.column_names if name.startswith("__index_")])
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index["name"]:  # pandas keeps consecutive ids as a range
            ids = np.arange(index["start"], index["stop"], index["step"])
            table = table.append_column(str(index["name"]), pa.array(ids))
    for column in table.schema:
        if pa.types.is_nested(column.type):
            raise LacunaError(f"{file}: the column {column.name!r} holds lists or records")
        if isinstance(column.type, pa.BaseExtensionType):  # a month would pass for its ordinal
            raise LacunaError(f"{file}: save the column {column.name!r} as dates, numbers or text")
    texts = [_in_hours(column).cast(pa.string()).fill_null("") for column in table]
    cells = pa.table(texts, [str(position) for position in range(len(texts))]).to_pandas()
    return Grid(cells.set_axis(cells.index + 1), table.column_names, decimal=".")
