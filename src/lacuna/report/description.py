"""A cohort's description as a page, as a CSV file or as a workbook."""

import base64
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from lacuna.core.spreadsheet import write_csv, write_workbook
from lacuna.inspection.description import Description
from lacuna.inspection.table_one import DIFFERENCE
from lacuna.report.description_cells import EXTREME, NO_OVERLAP, gap_cells, notes, table_one_cells
from lacuna.report.page import write_page
from lacuna.report.style import style, wrapped

_PREDICTORS_DRAWN, _SLICES = 50, 1200


def write_description(description: Description, path: Path) -> None:
    """Write the page, or Table 1 as CSV or as the first sheet of a workbook, by `path`'s suffix."""
    writers = {".csv": _write_csv, ".xlsx": _write_workbook}
    writers.get(path.suffix.lower(), _write_page)(description, path)


def gap_pattern(missing: pd.DataFrame) -> pd.DataFrame:
    """Return the part of `Description.missing` to draw, with episodes of like gaps side by side.

    Of many predictors, those are kept that are missing in nearest to half of the episodes.
    """
    shares = missing.mean().to_numpy()
    gappy = np.flatnonzero(shares > 0)
    kept = gappy[np.argsort(abs(shares[gappy] - 0.5), kind="stable")[:_PREDICTORS_DRAWN]]
    if not len(kept):
        return missing.iloc[:, []]
    # The gaps that divide the episodes most evenly order them first, which gives the widest blocks.
    order = np.lexsort(missing.to_numpy()[:, kept[::-1]].T)
    return missing.iloc[order, np.sort(kept)]


def _write_csv(description: Description, path: Path) -> None:
    write_csv(_table_one(description), path)


def _write_workbook(description: Description, path: Path) -> None:
    gaps = _rounded(description.gaps).rename(
        columns={"missing": "share missing", "values": "median values where recorded"}
    )
    sheets = {
        "Table 1": _table_one(description),
        "Gaps": gaps.rename_axis("predictor").reset_index(),
        "Cohort": description.attrition.reset_index(),
        "Notes": pd.DataFrame({"note": [*description.cautions(), *notes(description)]}),
    }
    write_workbook(sheets, path)


def _table_one(description: Description) -> pd.DataFrame:
    table = _rounded(description.table_one)
    if DIFFERENCE in table:
        table[DIFFERENCE] = table[DIFFERENCE].replace(np.inf, NO_OVERLAP)
    heading = "predictor (simulated data)" if description.simulated else "predictor"
    return table.rename_axis(heading).reset_index()


def _rounded(table: pd.DataFrame) -> pd.DataFrame:
    extremes = table[["lowest", "highest"]].map(lambda value: float(EXTREME.format(value)))
    return table.assign(**extremes).round({DIFFERENCE: 3, "missing": 4})


def _write_page(description: Description, path: Path) -> None:
    pattern = gap_pattern(description.missing)
    write_page(
        "description",
        path,
        f"The {description.noun} in {description.question['data']}",
        description.cautions(),
        description=description,
        table_one=table_one_cells(description),
        gaps=gap_cells(description),
        remarks=notes(description),
        drawn=len(pattern.columns),
        figure="" if pattern.empty else _picture(pattern, description),
    )


def _picture(pattern: pd.DataFrame, description: Description) -> str:
    """Return the pattern of gaps as an image's address that holds the image itself."""
    slices = np.arange(len(pattern)) * _SLICES // len(pattern)
    shades = pattern.groupby(slices).mean().T
    names = [wrapped(str(name)) for name in pattern.columns]
    lines = max(1 + name.count("\n") for name in names)
    with style():
        figure = Figure((9, 0.9 + 0.17 * lines * len(names)), layout="constrained")
        axes = figure.subplots()
        edges = (0, 1, len(names) - 0.5, -0.5)
        axes.imshow(
            shades, "Blues", aspect="auto", interpolation="none", vmin=-0.1, vmax=1.2, extent=edges
        )
        axes.hlines(np.arange(1, len(names)) - 0.5, 0, 1, "white", linewidth=1.5)
        axes.set_yticks(range(len(names)), names)
        shares = [f"{share:.1%}" for share in pattern.mean()]
        axes.secondary_yaxis("right").set_yticks(range(len(names)), shares)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.set_xlabel(f"The {len(pattern):,} {description.noun}, sorted by their gaps")
        if description.simulated:
            figure.suptitle("Simulated data", fontsize=8, color="dimgrey")
        figure.savefig(image := BytesIO(), format="svg")
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
