"""A CSV, TSV, Excel or Parquet file as a grid of text, with rows numbered as a spreadsheet does."""

import csv
import gzip
import io
import zlib
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from charset_normalizer import from_bytes
from python_calamine import CalamineError, CalamineWorkbook

from lacuna.core.errors import LacunaError
from lacuna.sources import sql

Mark = Literal[".", ","]
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Grid:
    """Categorical columns, so that each distinct text is read once.

    Attributes:
        header: The column names, in a format that keeps them apart from the rows.
        decimal: The decimal mark of the format's own numbers.
        delimiter: What separates the cells, in a text format.
    """

    cells: pd.DataFrame
    header: list[str] | None = None
    decimal: Mark | None = None
    delimiter: str | None = None


def read_grid(file: Path, sheet: str | None) -> Grid:
    try:
        if file.suffix.lower() in _WORKBOOKS:
            return _workbook(file, sheet)
        if file.suffix.lower() in (".parquet", ".pq"):
            return _parquet(file)
        opener = gzip.open if file.suffix.lower() == ".gz" else open
        with opener(file, "rb") as content:
            return delimited(str(file), content.read())
    except (OSError, EOFError, zlib.error, csv.Error, pa.ArrowException, CalamineError) as error:
        raise LacunaError(f"{file} cannot be read: {str(error).splitlines()[0]}") from None


def delimited(name: str, content: bytes) -> Grid:
    text = str(from_bytes(content, cp_isolation=_ENCODINGS, threshold=10).best() or "")
    if not text.strip() or "\0" in text:
        raise LacunaError(f"{name} is empty, or is not CSV, TSV, Excel or Parquet")
    delimiter = _delimiter(name, text)
    sample = list(
        islice(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter), _SAMPLE_ROWS)
    )
    filled = [row for row in sample if "".join(row).strip()]
    width = max(Counter(map(len, filled[::-1])).items(), key=lambda pair: pair[1], default=[1])[0]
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
    cells = _categories(table[:-1]).set_axis(np.delete(np.arange(count), [0, *uneven]))
    return Grid(_with_uneven(name, cells, uneven, delimiter), delimiter=delimiter)


def _delimiter(name: str, text: str) -> str:
    with TemporaryDirectory() as private, sql.database() as database, sql.reading(name):
        lines = islice(io.StringIO(text, newline=None), _SAMPLE_ROWS)
        sample = Path(private, "sample.csv")
        sample.write_text("".join(line for line in lines if line.strip()), "utf-8")
        [(delimiter,)] = database.execute(
            """SELECT Delimiter FROM sniff_csv(?, all_varchar = true, ignore_errors = true,
                quote = '"', escape = '"', comment = '')""",
            [str(sample)],
        ).fetchall()
    return delimiter


def _with_uneven(
    name: str, cells: pd.DataFrame, uneven: dict[int, str], delimiter: str
) -> pd.DataFrame:
    """Rows of another width are a title or a header if they come first, and else an error."""
    width, leading = cells.shape[1], {}
    start = next((row for row, *texts in cells.itertuples() if "".join(texts).strip()), np.inf)
    for number, line in uneven.items():
        row = next(csv.reader([line], delimiter=delimiter))
        if not "".join(row).strip():
            continue
        if "".join(row[width:]).strip() or (len(row) < width and number > start):
            raise LacunaError(
                f"{name}, row {number}: there are {len(row)} cells, but most rows have {width}; "
                f"complete or delete the row, and quote any text that holds {delimiter!r}"
            )
        leading[number] = (row + [""] * width)[:width]
    if not leading:
        return cells
    added = pd.DataFrame.from_dict(leading, "index", columns=cells.columns)
    return pd.concat([added, cells]).sort_index().astype("str").astype("category")


def _workbook(file: Path, sheet: str | None) -> Grid:
    with CalamineWorkbook.from_path(file) as book:
        names = [name for name in book.sheet_names if book.get_sheet_by_name(name).height]
        if sheet not in names and (sheet is not None or len(names) != 1):
            raise LacunaError(f"{file} has the sheets {names}; name one with dataset.sheet")
        rows = book.get_sheet_by_name(sheet or names[0]).to_python(skip_empty_area=False)
    cells = pd.DataFrame([[_cell_text(cell) for cell in row] for row in rows], dtype="str")
    return Grid(cells.astype("category").set_axis(cells.index + 1), decimal=".")


def _cell_text(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _parquet(file: Path) -> Grid:
    table = pyarrow.parquet.ParquetFile(file).read()
    table = table.drop_columns([name for name in table.column_names if name.startswith("__index_")])
    for column in table.schema:
        if pa.types.is_nested(column.type):
            raise LacunaError(f"{file}: the column {column.name!r} holds lists or records")
    texts = [column.cast(pa.string()).fill_null("") for column in table]
    cells = _categories(pa.table(texts, [str(position) for position in range(len(texts))]))
    return Grid(cells.set_axis(cells.index + 1), table.column_names, decimal=".")


def _categories(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(strings_to_categorical=True)
