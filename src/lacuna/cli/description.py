"""Prints the tables of `lacuna describe`."""

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from lacuna.inspection.description import Description
from lacuna.report.words import capitalised

_WIDEST = 1000


def print_description(description: Description, noun: str) -> None:
    """Print the tables of `lacuna describe`. `noun` names the episodes, as "ICU stays" does."""
    console = Console(markup=False, highlight=False, emoji=False)
    for caution in description.cautions():
        console.print(caution, style="yellow", soft_wrap=True)
    gaps, width = description.gaps, console.width
    cells = {
        "missing in": gaps["missing"].map(lambda x: f"{x:.1%} of {noun}", na_action="ignore"),
        "values where recorded (median)": gaps["values"].map("{:g}".format, na_action="ignore"),
        "lowest": gaps["lowest"].map("{:g}".format, na_action="ignore"),
        "highest": gaps["highest"].map("{:g}".format, na_action="ignore"),
        "out of range or unreadable": gaps["dropped"].map("{:,.0f}".format, na_action="ignore"),
    }
    by_outcome = description.by_outcome.rename(index={"episodes": noun})
    tables = {
        capitalised(noun): description.attrition.map("{:,}".format),
        "By outcome: median (quartiles) or count (share)": by_outcome,
        "Gaps at the prediction time": pd.DataFrame(cells).dropna(axis="columns", how="all"),
    }
    for title, frame in tables.items():
        table = Table(box=box.SIMPLE_HEAD)
        for position, heading in enumerate(["", *frame.columns]):
            table.add_column(heading, justify="right" if position else "left", overflow="fold")
        for row in frame.fillna("").itertuples():
            table.add_row(*row)
        # A file has room for whole lines, and a terminal must not break a number.
        needed = console.measure(table, options=console.options.update_width(_WIDEST))
        console.width = max(width, needed.minimum if console.is_terminal else needed.maximum)
        console.print(title, style="bold")
        console.print(table)
