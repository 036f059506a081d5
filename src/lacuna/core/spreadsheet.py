"""CSV files that are safe to open in a spreadsheet."""

from pathlib import Path

import pandas as pd

from lacuna.core.files import whole

_FORMULA = r"\s*[-+=@]"
_HARMLESS = r"\s*([-+]+|[-+]\s*[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*%?)\s*"  # signs alone, or a number


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def as_text(column: pd.Series) -> pd.Series:
        if pd.api.types.is_numeric_dtype(column):
            return column
        texts = column.astype("str")
        return texts.mask(texts.str.match(_FORMULA) & ~texts.str.fullmatch(_HARMLESS), "'" + texts)

    header = as_text(table.columns.to_series()).tolist()
    with whole(path) as partial:
        table.apply(as_text).to_csv(partial, index=False, header=header)
