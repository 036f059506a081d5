"""Runs DuckDB safely on patient data: in this process, offline, with private temporary files."""

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pandas as pd
import pyarrow

from lacuna.core.errors import LacunaError

Database = duckdb.DuckDBPyConnection
_COLUMN = re.compile(r'column (?:named )?"(\w+)"', re.IGNORECASE)


@contextmanager
def database() -> Iterator[Database]:
    """Open an empty database in memory, and remove its temporary files afterwards."""
    with TemporaryDirectory() as private:
        settings: dict = {
            "temp_directory": private,
            "threads": pyarrow.cpu_count(),  # unlike DuckDB, it heeds OMP_NUM_THREADS
            "arrow_large_buffer_size": True,  # or a column cannot hold over 2 GiB of text
            "autoinstall_known_extensions": False,
            "enable_external_file_cache": False,
            "preserve_insertion_order": False,
        }
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield connection


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turn DuckDB's errors about the file `name` into a `LacunaError` of one line."""
    try:
        yield
    except (duckdb.Error, OSError) as error:  # a stream of batches raises the latter
        if isinstance(error, duckdb.InterruptException):
            raise KeyboardInterrupt from error
        if isinstance(error, duckdb.BinderException) and (absent := _COLUMN.search(str(error))):
            raise LacunaError(f"{name} has no column {absent[1]!r}") from None
        paragraph = str(error).split("\n\n")[0].split("Possible ")[0].splitlines()
        cause = " ".join(line for line in paragraph if not line.startswith("Original Line"))
        raise LacunaError(f"{name} cannot be read: {cause[:300]}") from None


def frame(database: Database, query: str, **parameters: object) -> pd.DataFrame:
    """Return a query's result, through Arrow, so that a text does not become a Python object."""
    return database.sql(query, params=parameters).to_arrow_table().to_pandas()


def text(value: str) -> str:
    """Return a value quoted as an SQL string."""
    return "'" + value.replace("'", "''") + "'"


def identifier(name: str) -> str:
    """Return a name quoted as an SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def file_list(*paths: Path) -> str:
    """Return the paths as an SQL list, escaped so that DuckDB takes none for a pattern."""
    return f"[{', '.join(text(glob.escape(str(path.absolute()))) for path in paths)}]"


def parquet(*paths: Path) -> str:
    """Return SQL that reads these Parquet files as one table, matching columns by name."""
    return f"read_parquet({file_list(*paths)}, union_by_name = true, hive_partitioning = false)"
