"""Progress bars on standard error, and the table of results on standard output."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table

from lacuna.core.progress import Advance, display
from lacuna.evaluation.description import Description, attrition_table
from lacuna.evaluation.roc import at_fixed_rates
from lacuna.protocols.imputation_result import ImputationResult
from lacuna.protocols.result import Result

_METRIC_NAMES = {"brier": "Brier score", "mae": "MAE", "mc_auroc": "Multi-class AUROC"}
_BIASED_POOL = 0.45  # a constant's AUROC
_WIDEST = 1000
_FEW_EVENTS = 10  # below this, a percentile bootstrap is not to be trusted


@contextmanager
def progress_bars() -> Iterator[None]:
    console = Console(stderr=True)
    bars = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        refresh_per_second=5,
        disable=not console.is_terminal,
    )

    @contextmanager
    def show(description: str, steps: int | None) -> Iterator[Advance]:
        task = bars.add_task("  " * len(bars.tasks) + description, total=steps)
        try:
            yield lambda: bars.advance(task)
        finally:
            bars.remove_task(task)

    token = display.set(show)
    try:
        with bars:
            yield
    finally:
        display.reset(token)


def print_result(result: Result, name: str, folder: Path) -> None:
    console = Console(markup=False, highlight=False, emoji=False)

    def line(text: str, style: str = "") -> None:
        console.print(text, style=style, soft_wrap=True)

    line(name, "bold")
    for caution in _cautions(result):
        line(caution, "yellow")
    line(f"Episodes: {_steps(result.attrition)}")
    if result.external_attrition:
        line(f"External: {_steps(result.external_attrition)}")
    parts = {
        "train": result.n["train"],
        "test": result.n["test"],
        "without a label, for the label-free stages": result.unlabelled,
        "left out, as their patients are on the other side": result.straddling,
    }
    line(f"Split:    {', '.join(f'{count:,} {part}' for part, count in parts.items() if count)}")

    console.print(_errors(result) if isinstance(result, ImputationResult) else _scores(result))
    if result.roc:
        rates = at_fixed_rates(result.roc)
        found = ", ".join(f"{values[0]:.2f} at {rate}" for rate, values in rates.items())
        line(f"Sensitivity by false-positive rate: {found}")
    for aim, point in result.operating_points.items():
        found = ", ".join(f"{name} {point[name]:.2f}" for name in ("sensitivity", "specificity"))
        line(f"Threshold for {aim.replace('_', ' ')} in training: held-out {found}")
    line(f"Run:    {result.run_id}")
    line(f"Folder: {folder}")


def _scores(result: Result) -> Table:
    table = Table(
        "",
        "held out",
        "95% interval",
        "validation",
        "constant",
        box=box.SIMPLE_HEAD,
        padding=(0, 1, 0, 0),
    )
    if result.within_folds:
        table.add_column("in folds")
    for metric, value in result.metrics.items():
        low, high = result.intervals[metric]
        table.add_row(
            _METRIC_NAMES.get(metric, metric.upper()),
            f"{value:.3f}",
            f"{low:.3f} to {high:.3f}",
            f"{result.validation[metric]:.3f}",
            f"{result.constant_baseline[metric]:.3f}",
            *[f"{result.within_folds.get(metric, math.nan):.3f}"] * bool(result.within_folds),
        )
    return table


def _errors(result: ImputationResult) -> Table:
    headings = ["MAE\nin SDs", "coverage", "width\nin SDs", "mean's\nMAE", "mean's\nwidth"]
    table = Table(Column(overflow="fold"), *headings, box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))
    overall = {f"all, {float(share):.0%} hidden": row for share, row in result.by_share.items()}
    for rows, style in [(result.by_column, ""), (overall, "bold")]:
        for name, row in rows.items():
            figures = (
                row.get(key) for key in ("mae", "coverage", "width", "mean_mae", "mean_width")
            )
            table.add_row(name, *("" if x is None else f"{x:.3f}" for x in figures), style=style)
    return table


def print_description(description: Description) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    for caution in _about_the_data(description):
        console.print(caution, style="yellow", soft_wrap=True)
    gaps, width = description.gaps, console.width
    cells = {
        "episodes with none": gaps["missing"].map("{:.1%}".format, na_action="ignore"),
        "values in the others (median)": gaps["values"].map("{:g}".format, na_action="ignore"),
        "out of range or unreadable": gaps["dropped"].map("{:,.0f}".format, na_action="ignore"),
    }
    tables = {
        "Episodes": description.attrition.map("{:,}".format),
        "By outcome: median (quartiles) or count (share)": description.by_outcome,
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


def _steps(attrition: dict[str, int]) -> str:
    table = attrition_table(attrition)
    shown = table[(table["removed"] > 0) | (table.index == table.index[0])]
    return ", ".join(f"{count:,} {rule}" for rule, count in shown["left"].items())


def _about_the_data(found: Result | Description) -> Iterator[str]:
    if found.simulated:
        yield "Simulated data: these figures are no evidence for a method."
    for name, strength in found.giveaways.items():
        yield (
            f"{name} alone all but gives the label away ({strength:.2f} of 1). "
            "Leave it out, unless it is known at the prediction time."
        )
    yield from found.notices


def _cautions(result: Result) -> Iterator[str]:
    yield from _about_the_data(result)
    if result.transductive:
        yield "Transductive: the embedding saw held-out episodes, without their labels."
    if any(result.unlinked.values()):
        train, test = result.unlinked["train"], result.unlinked["test"]
        yield f"Episodes with no neighbour: {train:.1%} in training, {test:.1%} held out."
    ranking = result.constant_baseline.get("auroc", result.constant_baseline.get("mc_auroc", 0.5))
    if ranking < _BIASED_POOL:
        yield (
            "The folds differ in prevalence, which lowers the pooled AUROC (see constant). "
            "Read the one in folds."
        )
    rarer = result.predictions["label"].value_counts().min()
    if "mae" not in result.metrics and rarer < _FEW_EVENTS:
        yield f"Held-out episodes with the rarest outcome: {rarer}. The intervals are too narrow."
