"""Prints the tables of `lacuna describe`."""

from rich import box
from rich.table import Table

from lacuna.cli.terminal import plain_console
from lacuna.inspection.description import Description
from lacuna.report.description_cells import gap_cells, table_one_cells
from lacuna.report.words import capitalised

_WIDEST = 1000


def print_description(description: Description) -> None:
    """Print the cautions and the tables of `lacuna describe`."""
    console = plain_console()
    for caution in description.cautions():
        console.print(caution, style="yellow", soft_wrap=True)
    width = console.width
    tables = {
        capitalised(description.noun): description.attrition.map("{:,}".format),
        "By outcome: median (quartiles) or count (share)": table_one_cells(description).drop(
            columns="missing", errors="ignore"
        ),
        "Gaps at the prediction time": gap_cells(description),
    }
    for title, frame in tables.items():
        table = Table(box=box.SIMPLE_HEAD)
        for position, heading in enumerate(["", *frame.columns]):
            table.add_column(heading, justify="right" if position else "left", overflow="fold")
        for row in frame.itertuples():
            table.add_row(*row)
        # A file has room for whole lines, and a terminal must not break a number.
        needed = console.measure(table, options=console.options.update_width(_WIDEST))
        console.width = max(width, needed.minimum if console.is_terminal else needed.maximum)
        console.print(title, style="bold")
        console.print(table)
