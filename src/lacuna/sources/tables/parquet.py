"""Reads a Parquet file as a grid."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from lacuna.core.errors import LacunaError
from lacuna.sources.sizes import check_shape, check_unpacked
from lacuna.sources.tables.grids import HOUR, Grid, typed_grid


def read_parquet(file: Path) -> Grid:
    """Return a Parquet file's cells, with a named pandas index as a column."""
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
    texts = [arrow_texts(column) for column in table]
    cells = pa.table(texts, [str(position) for position in range(len(texts))]).to_pandas()
    grid = typed_grid(cells, [is_text(column.type) for column in table], table.column_names)
    return replace(grid, durations=[c.name for c in table.schema if pa.types.is_duration(c.type)])


def is_text(kind: pa.DataType) -> bool:
    """Return whether a column of this Arrow type holds text."""
    stored = kind.value_type if pa.types.is_dictionary(kind) else kind
    return stored in (pa.string(), pa.large_string(), pa.string_view())


def arrow_texts(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """Return the values as text, with a duration in hours and a gap as the empty text."""
    if pa.types.is_duration(column.type):
        column = pa.array(column.to_pandas() / HOUR)
    return column.cast(pa.string()).fill_null("")


def _text_bytes(values: pa.Array) -> int:
    if not pa.types.is_dictionary(values.type):
        return 0
    return pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
