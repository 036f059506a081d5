"""CSV files that are safe to open in a spreadsheet."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from lacuna.core.errors import LacunaError

_FORMULA = re.compile(r"^(?=[=@]|[-+].*[(=|!])", re.DOTALL)


def csv_path(out: str | None, command: str) -> Path:
    if out is None or not out.lower().endswith(".csv"):
        raise LacunaError(f"lacuna {command} needs out=FILE.csv")
    return Path(out).expanduser()


def check_writable(path: Path, inputs: Iterable[Path]) -> None:
    if not path.parent.is_dir():
        raise LacunaError(f"out: the folder {path.parent} does not exist")
    if path.is_dir():
        raise LacunaError(f"out: {path} is a folder")
    if path.exists() and any(map(path.samefile, inputs)):
        raise LacunaError(f"out: {path} is the input, which must not be overwritten")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def as_text(column: pd.Series) -> pd.Series:
        if pd.api.types.is_numeric_dtype(column):
            return column
        risky = column.str.match("[-+=@]", na=False)
        return column.mask(risky, column[risky].str.replace(_FORMULA, "'", regex=True))

    header = as_text(table.columns.to_series()).tolist()
    partial = path.with_name(f"{path.name}.partial")
    table.apply(as_text).to_csv(partial, index=False, header=header)
    partial.replace(path)
