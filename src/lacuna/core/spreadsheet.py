"""CSV files that are safe to open in a spreadsheet."""

from pathlib import Path

import pandas as pd

from lacuna.core.files import atomic_write

_FORMULA = r"\s*[-+=@]"
_NUMBER = r"[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?"
# Without brackets, bars or exclamation marks, these can call no function and no program.
_WORDS = r"[^()|!=@&\r\n]*"
_HARMLESS = (
    rf"\s*[-+][-+/ ]*(?:"
    rf"ve \({_WORDS}\)"  # +ve (weak)
    rf"|[A-Za-z]{{2}}{_WORDS}"  # +ve
    rf"|{_NUMBER}(?:[ %A-Za-z]{_WORDS}|-{{1,2}}{_NUMBER})?"  # -2, -2 SD, -5-0
    rf")?\s*"
)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table atomically and without its index, so that no cell can run as a formula.

    A cell or a header that begins like a formula gets an apostrophe before it. Numbers, and
    clinical findings such as "+ve" or "-2 SD", are left as they are.
    """

    def as_text(column: pd.Series) -> pd.Series:
        if pd.api.types.is_numeric_dtype(column):
            return column
        texts = column.astype("str")
        return texts.mask(texts.str.match(_FORMULA) & ~texts.str.fullmatch(_HARMLESS), "'" + texts)

    header = as_text(table.columns.to_series()).tolist()
    with atomic_write(path) as partial:
        table.apply(as_text).to_csv(partial, index=False, header=header)
