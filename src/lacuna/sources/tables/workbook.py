"""Reads one sheet of an Excel or OpenDocument workbook as a grid."""

from pathlib import Path

import pandas as pd
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from lacuna.core.errors import LacunaError
from lacuna.sources.sizes import check_shape
from lacuna.sources.tables.grids import Grid, cell_text, typed_grid


def read_workbook(file: Path, sheet: str | None) -> Grid:
    """Return the cells of the named sheet, or of the only visible sheet that has any."""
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
    for (top, left), (bottom, right) in page.merged_cell_ranges or []:
        if left == right and top < len(rows) and left < len(rows[top]):
            for row in rows[top : bottom + 1]:  # one value for several rows
                row[left] = rows[top][left]
    cells = pd.DataFrame([[cell_text(cell) for cell in row] for row in rows], dtype="str")
    is_text = pd.DataFrame([[isinstance(cell, str) for cell in row] for row in rows])
    return typed_grid(cells, [column for _, column in is_text.items()])
