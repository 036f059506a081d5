"""CSV and Excel files that are safe to open in a spreadsheet."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from lacuna.core.files import atomic_write

_WIDEST_COLUMN = 100  # in characters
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


def write_workbook(sheets: Mapping[str, pd.DataFrame], path: Path) -> None:
    """Write each table, without its index, as a sheet of an Excel file. Text stays text."""
    from openpyxl import Workbook  # slow to import
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Font

    workbook = Workbook()
    workbook.remove(workbook.active)
    for name, table in sheets.items():
        sheet = workbook.create_sheet(name)
        for column, (heading, values) in enumerate(table.items(), 1):
            for row, value in enumerate([heading, *values], 1):
                if isinstance(value, str) and value:
                    cell = sheet.cell(row, column, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
                    # Otherwise "=1+1" is a formula, at once or when the cell is edited.
                    cell.data_type, cell.quotePrefix = "s", True
                elif value != "" and pd.notna(value):
                    sheet.cell(row, column, value)
            (top := sheet.cell(1, column)).font = Font(bold=True)
            longest = max(len(str(value)) for value in [heading, *values])
            sheet.column_dimensions[top.column_letter].width = min(longest + 2, _WIDEST_COLUMN)
        sheet.freeze_panes = "A2"
    with atomic_write(path) as partial:
        workbook.save(partial)
