"""A publisher's tables, as CSV, gzipped CSV or Parquet files in one folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

from lacuna.core.errors import LacunaError
from lacuna.sources import sql
from lacuna.sources.icu.checksums import verify_gzip

_SUFFIXES = (".parquet", ".csv", ".csv.gz")  # quickest first
_MODULES = ("hosp", "icu")  # MIMIC-IV's subfolders
BUFFER_BYTES = 6 * 2**20  # a fifth of the default, so that unzipping and parsing overlap better
_ROWS_A_BATCH = 500_000


def find_table(path: str, table: str) -> Path:
    folder = Path(path).expanduser()
    found = {
        file.name.lower(): file
        for place in (*(folder / module for module in _MODULES), folder)
        if place.is_dir()
        for file in place.iterdir()
        if file.is_file()
    }
    for suffix in _SUFFIXES:
        if file := found.get(table + suffix):
            return file
    raise LacunaError(f"{folder} must be a folder that holds {table}.csv.gz, .csv or .parquet")


@dataclass
class Release:
    """Queries read `FROM source`. Its columns may all be text, so they cast what they use.

    Attributes:
        optional: Columns that count as empty in a table that lacks them.
    """

    path: str
    database: sql.Database
    optional: tuple[str, ...] = ()

    def table(self, table: str, columns: str) -> pd.DataFrame:
        file = self._verified(table)
        with sql.reading(file):
            source = f"FROM {_reader(file)}"
            if empty := ", ".join(f"NULL AS {name}" for name in self.optional):
                source += f" UNION ALL BY NAME SELECT {empty} WHERE false"
            query = f"WITH source AS ({source}) SELECT {columns} FROM source"
            return self.database.sql(query).to_arrow_table().to_pandas()

    def stream(self, table: str, query: str, **others: pa.Table) -> Iterator[pa.RecordBatch]:
        """A large table's result, in batches. Each stream may run in a thread of its own."""
        file = self._verified(table)
        with sql.reading(file), self.database.cursor() as cursor:
            for name, other in others.items():
                cursor.register(name, other)
            # DuckDB cannot tell a gzipped file's size, and might load it whole to join it.
            cursor.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
            rows = cursor.sql(f"WITH source AS (FROM {_reader(file)}) {query}")
            yield from rows.to_arrow_reader(_ROWS_A_BATCH)

    def _verified(self, table: str) -> Path:
        if (file := find_table(self.path, table)).suffix.lower() == ".gz":
            verify_gzip(file, Path(self.path).expanduser())
        return file


def _reader(file: Path) -> str:
    if file.suffix.lower() == ".parquet":
        return f"read_parquet({sql.file_list(file)}, hive_partitioning = false)"
    try:
        header = pd.read_csv(file, nrows=0).columns
    except (ValueError, EOFError) as error:
        raise LacunaError(f"{file} is not the publisher's CSV file: {error}") from None
    if len(header) < 2 or header.str.contains("^ | $").any():
        raise LacunaError(f"{file} must be as published: separated by commas, without spaces")
    columns = ", ".join(f"{sql.text(name)}: 'VARCHAR'" for name in header)
    # Nothing is sniffed: the first quoted comma can come after 100,000 rows.
    return f"""read_csv({sql.file_list(file)}, columns = {{{columns}}}, auto_detect = false,
        header = true, delim = ',', quote = '"', escape = '"', hive_partitioning = false,
        buffer_size = {BUFFER_BYTES})"""
