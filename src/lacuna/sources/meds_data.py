"""The data files of a MEDS data set, as one view that has only the standard's columns."""

import re
from pathlib import Path

from lacuna.core.errors import LacunaError
from lacuna.sources import sql

NUMBERS, _TEXTS, _REQUIRED = "numeric_value", "text_value", ["subject_id", "time", "code"]
_ID = re.compile(r"(.*[_ ])?id")
_NUMBER_TYPE = re.compile(r"FLOAT|DOUBLE|DECIMAL[0-9(,)]*|U?[A-Z]*INT|U?INTEGER")


def is_code(name: str) -> str:
    """SQL for whether a row has this code, alone or with details."""
    return f"(code = '{name}' OR starts_with(code, '{name}//'))"


def define_data(database: sql.Database, files: list[Path], value_column: str | None) -> list[str]:
    """Makes the view `data`, and returns the notices about it.

    Its columns are `subject_id`, `time`, `code`, `value` and `text`. No other column of the files
    reaches a query, where it could stand in for a computed one of the same name.
    """
    numbers = (value_column or NUMBERS).lower()
    columns = {file: _columns(database, [file]) for file in files}
    for file, own in columns.items():
        if absent := [name for name in _REQUIRED if name not in own]:
            raise LacunaError(f"{file} has no column {absent[0]!r}")
    types = {name: kind for own in columns.values() for name, kind in own.items()}
    if numbers not in (*types, NUMBERS):
        raise LacunaError(f"value_column: the data files have no column {value_column!r}")
    value, text = (sql.identifier(n) if n in types else "NULL" for n in (numbers, _TEXTS))
    database.execute(f"""
        CREATE TEMP VIEW data AS SELECT subject_id, time::TIMESTAMP AS time, code::VARCHAR AS code,
            {value}::DOUBLE AS value, {text}::VARCHAR AS text
        FROM {sql.parquet(*files)}""")
    if value_column is not None:
        return []
    has_numbers = database.sql("FROM data WHERE isfinite(value) LIMIT 1").fetchall()
    if without := [f for f, own in columns.items() if not (has_numbers and NUMBERS in own)]:
        _refuse_other_numbers(database, without)
    if unread := [name for name in _further(types) if _NUMBER_TYPE.fullmatch(types[name])]:
        return [f"Only {NUMBERS} is read, and not the numbers in: {', '.join(unread)}."]
    return []


def _columns(database: sql.Database, files: list[Path]) -> dict[str, str]:
    """Each one's type, by its name in lower case."""
    table = database.sql(f"FROM {sql.parquet(*files)}")
    return {name.lower(): str(kind) for name, kind in zip(table.columns, table.types, strict=True)}


def _further(columns: dict[str, str]) -> list[str]:
    """Those that are neither the standard's nor an id."""
    standard = {*_REQUIRED, NUMBERS, _TEXTS}
    return [name for name in columns if name not in standard and not _ID.fullmatch(name)]


def _refuse_other_numbers(database: sql.Database, files: list[Path]) -> None:
    """These files have no `numeric_value`, so they may hold their measurements elsewhere."""
    for name in _further(_columns(database, files)):
        cell = f"{sql.identifier(name)}::VARCHAR"
        [(numbers, at_birth_or_death)] = database.sql(f"""
            SELECT count(*), count(*) FILTER ({is_code("MEDS_BIRTH")} OR {is_code("MEDS_DEATH")})
            FROM {sql.parquet(*files)} WHERE isfinite(try_cast({cell} AS DOUBLE))""").fetchall()
        if numbers and not at_birth_or_death:  # where nothing is measured
            raise LacunaError(
                f"{files[0]} has no numbers in {NUMBERS}, but the data have some in {name!r}; if "
                f"those are the measurements, set dataset.value_column={name}, or rename the "
                f"column if only some files have it; if not, set dataset.value_column={NUMBERS}"
            )
