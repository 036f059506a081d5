"""Reads CSV and other delimited text. Only the ICU databases' large tables bypass it."""

import csv
import re
from collections import Counter
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from charset_normalizer import from_bytes

from lacuna.core.errors import LacunaError
from lacuna.sources.sizes import check_shape
from lacuna.sources.tables.grids import Grid
from lacuna.sources.tables.ruled_lines import is_ruled

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SAMPLE_ROWS = 200
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
_QUOTED = re.compile(r'"[^"]*"')
_OTHER_DELIMITER = re.compile(r"[\t;|]|(?<![0-9]),|,(?![0-9])")  # so not a decimal comma
csv.field_size_limit(2**31 - 1)  # under a wrong delimiter, a whole line is one field


def decoded(name: str, content: bytes) -> str:
    """Return a file's bytes as text, or refuse a file in none of the supported encodings."""
    # With a sample of one character, the library goes by what decodes, not by how words look.
    match = from_bytes(
        content,
        cp_isolation=_ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=np.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in (text := str(match)):
        raise LacunaError(
            f"{name} is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark; "
            "save it as CSV UTF-8"
        )
    return text


def read_delimited(name: str, content: bytes) -> Grid:
    """Return a delimited file's cells, after finding its delimiter. `name` is for messages."""
    text = decoded(name, content)
    if not text.strip():
        raise LacunaError(f"{name} is empty")
    lines = [line[0] for line in islice(_LINE.finditer(text), _SAMPLE_ROWS)]
    delimiter, width = _layout(lines)
    check_shape(name, len(content), max(map(text.count, "\n\r")), width)
    cells, uneven = split_cells(name, text, delimiter, width, pa.string())
    if '"' in text:
        _refuse_swallowed_rows(name, cells, delimiter)
    cells, short_rows = _with_uneven(name, cells, uneven, delimiter)
    quotes = any(_quotes_row_number(line, delimiter) for line in lines)
    return Grid(cells, delimiter=delimiter, short_rows=short_rows, quotes_row_numbers=quotes)


def split_cells(
    name: str, text: str, delimiter: str, width: int, cell_type: pa.DataType
) -> tuple[pd.DataFrame, dict[int, str]]:
    """Return the cells of the rows that have this width, and the other rows' text by number."""
    uneven: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number] = row.text
        return "skip"

    names = [str(column) for column in range(width)]
    # An open quote would swallow the rest of the file, and with it this last row.
    ending = "" if text.endswith(("\n", "\r")) else "\n"
    table = pyarrow.csv.read_csv(
        pa.BufferReader(f"{text}{ending}{delimiter.join(names)}\n".encode()),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, cell_type)),
    )
    count = len(table) + len(uneven)
    if count in uneven or [column[-1].as_py() for column in table] != names:
        raise LacunaError(f"{name}, row {count}: a quotation mark is never closed")
    return table[:-1].to_pandas().set_axis(np.delete(np.arange(count), [0, *uneven])), uneven


def _refuse_swallowed_rows(name: str, cells: pd.DataFrame, delimiter: str) -> None:
    """Refuse two stray quotation marks that make one cell of all the rows between them."""
    last = cells.shape[1] - 1
    for position, (_, column) in enumerate(cells.items()):
        for row, text in column[column.str.contains("\n")].items():
            counts = [line.count(delimiter) for line in text.split("\n")]
            if last > 1 and counts == [last - position, *[last] * (len(counts) - 2), position]:
                raise LacunaError(
                    f"{name}, row {row}: a quotation mark takes in the next rows; remove it"
                )


def _layout(lines: list[str]) -> tuple[str, int]:
    """The delimiter and the width that fit the most rows.

    DuckDB's sniffer and Python's both split a table that is full of decimal commas at the commas.
    """
    rows = Counter(
        (delimiter, len(row))
        for delimiter in (" " if _is_spaced(lines) else "\t;|,")
        for row in reversed(list(csv.reader(lines, delimiter=delimiter)))
        if len(row) > 1
    )
    return max(rows, key=rows.__getitem__, default=(",", 1))


def _is_spaced(lines: list[str]) -> bool:
    """Whether spaces alone separate the cells, as R's `write.table` does by default."""
    bare = _QUOTED.sub('""', "".join(lines))
    spaced = [" " in line.rstrip() for line in bare.splitlines() if line.strip()]
    return not _OTHER_DELIMITER.search(bare) and sum(spaced) > 0.9 * len(spaced)


def _quotes_row_number(line: str, delimiter: str) -> bool:
    has_bare_cell = bool(_QUOTED.sub("", line).replace(delimiter, "").strip())
    return has_bare_cell and bool(re.match(r'"[0-9]+"', line))


def _with_uneven(
    name: str, cells: pd.DataFrame, uneven: dict[int, str], delimiter: str
) -> tuple[pd.DataFrame, dict[int, int]]:
    """Put back the rows of another width that are ruled lines, a title or a header.

    Any other such row is refused. Also return the number of cells in each short leading row.
    """
    width, leading, short = cells.shape[1], {}, {}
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
        elif len(row) < width:
            short[number] = len(row)
        leading[number] = (row + [""] * width)[:width]
    if not leading:
        return cells, short
    added = pd.DataFrame.from_dict(leading, "index", columns=cells.columns)
    return pd.concat([added, cells]).sort_index().astype("str"), short
