"""Progress bars on standard error, and the table of results on standard output."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table

from lacuna.cli.job import JobSummary
from lacuna.core.progress import Advance, display
from lacuna.evaluation.description import Description, attrition_table
from lacuna.evaluation.metrics import main_metric
from lacuna.evaluation.roc import at_fixed_rates
from lacuna.protocols.claims import Verdict
from lacuna.protocols.comparison import Comparison
from lacuna.protocols.imputation_result import ImputationResult
from lacuna.protocols.result import ODDS_FILE, Result
from lacuna.report.cautions import about_the_data, cautions, metric_name

_WIDEST = 1000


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
    console = _console()

    def line(text: str, style: str = "") -> None:
        console.print(text, style=style, soft_wrap=True)

    line(name, "bold")
    for caution in cautions(result):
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
    if result.subsamples:
        console.print(_curve(result))
    if result.roc:
        rates = at_fixed_rates(result.roc)
        found = ", ".join(f"{values[0]:.2f} at {rate}" for rate, values in rates.items())
        line(f"Sensitivity by false-positive rate: {found}")
    for aim, point in result.operating_points.items():
        found = ", ".join(f"{name} {point[name]:.2f}" for name in ("sensitivity", "specificity"))
        line(f"Threshold for {aim.replace('_', ' ')} in training: held-out {found}")
    for score, own in result.comparators.items():
        line(
            "{} alone, on {:,} episodes: AUROC {:.3f}; ".format(score, own["n"], own["auroc"][0])
            + "the model gains {:+.3f} ({:+.3f} to {:+.3f})".format(*own["gain"])
        )
    if result.odds_ratios is not None:
        line(f"Odds ratios: {folder / ODDS_FILE}")
    line(f"Run:    {result.run_id}")
    line(f"Folder: {folder}")


def print_jobs(jobs: list[tuple[str, JobSummary]]) -> None:
    table = _table("job", "metric", "validation", "held out")
    for name, job in jobs:
        if job.error:
            table.add_row(name, "failed")
        else:
            metric = main_metric(job.metrics)
            figures = (f"{own[metric]:.3f}" if own else "" for own in (job.validation, job.metrics))
            table.add_row(name, metric_name(metric), *figures)
    console = _console()
    console.print(table)
    for name, job in jobs:
        if job.error:
            console.print(f"{name}: {job.error}", style="red", soft_wrap=True)


def print_comparison(comparison: Comparison) -> None:
    console, metric = _console(), comparison.metric
    for caution in dict.fromkeys(c for run in comparison.runs.values() for c in cautions(run)):
        console.print(caution, style="yellow", soft_wrap=True)
    scores = _table("run", metric_name(metric), "95% interval")
    for name, run in comparison.runs.items():
        scores.add_row(
            name, f"{run.metrics[metric]:.3f}", "{:.3f} to {:.3f}".format(*run.intervals[metric])
        )
    tests = _table("pair", "labels", "difference", "95% interval", "adjusted p", "better")
    for test in comparison.tests.itertuples():
        figures = (
            f"{test.difference:+.3f}",
            f"{test.low:+.3f} to {test.high:+.3f}",
            f"{test.adjusted_p:.2g}",
        )
        tests.add_row(f"{test.first} less {test.second}", test.labels, *figures, test.better)
    console.print(scores, tests)


def print_study(marks: list[str], verdicts: list[Verdict], left_out: list[str]) -> None:
    console, table = _console(), _table("claim", "here", "evidence")
    for caution in marks + left_out:
        console.print(caution, style="yellow", soft_wrap=True)
    for verdict in verdicts:
        table.add_row(verdict.says, verdict.verdict, verdict.evidence)
    console.print(table)


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


def _table(*headings: str) -> Table:
    columns = (Column(heading, overflow="fold") for heading in headings)
    return Table(*columns, box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))


def _curve(result: Result) -> Table:
    table = _table("labels", f"mean {metric_name(result.main_metric)}", "SD")
    for point in result.curve:
        sd = "" if point["sd"] is None else f"{point['sd']:.3f}"
        table.add_row(f"{point['size']:,}", f"{point['mean']:.3f}", sd)
    return table


def _scores(result: Result) -> Table:
    table = _table("", "held out", "95% interval", "validation", "constant")
    for metric, value in result.metrics.items():
        low, high = result.intervals[metric]
        table.add_row(
            metric_name(metric),
            f"{value:.3f}",
            f"{low:.3f} to {high:.3f}",
            f"{result.validation[metric]:.3f}" if result.validation else "",
            f"{result.constant_baseline[metric]:.3f}",
        )
    return table


def _errors(result: ImputationResult) -> Table:
    headings = ["MAE\nin SDs", "coverage", "width\nin SDs", "mean's\nMAE", "mean's\nwidth"]
    table = _table("", *headings)
    overall = {f"all, {float(share):.0%} hidden": row for share, row in result.by_share.items()}
    for rows, style in [(result.by_column, ""), (overall, "bold")]:
        for name, row in rows.items():
            figures = (
                row.get(key) for key in ("mae", "coverage", "width", "mean_mae", "mean_width")
            )
            table.add_row(name, *("" if x is None else f"{x:.3f}" for x in figures), style=style)
    return table


def print_description(description: Description) -> None:
    console = _console()
    for caution in about_the_data(description):
        console.print(caution, style="yellow", soft_wrap=True)
    gaps, width = description.gaps, console.width
    extremes = gaps.reindex(columns=["lowest", "highest"])
    cells = {
        "episodes with none": gaps["missing"].map("{:.1%}".format, na_action="ignore"),
        "values in the others (median)": gaps["values"].map("{:g}".format, na_action="ignore"),
        "lowest": extremes["lowest"].map("{:g}".format, na_action="ignore"),
        "highest": extremes["highest"].map("{:g}".format, na_action="ignore"),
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
