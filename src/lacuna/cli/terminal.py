"""Progress bars on standard error, and the table of results on standard output."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

import pandas as pd
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table

from lacuna.cli.job import JobSummary
from lacuna.core.progress import Advance, display
from lacuna.evaluation.calibration import IDEAL
from lacuna.evaluation.metrics import main_metric, metric_name
from lacuna.evaluation.roc import at_fixed_rates
from lacuna.inspection.description import attrition_table
from lacuna.protocols.claims import Verdict
from lacuna.protocols.comparison import Comparison
from lacuna.protocols.imputation_result import ImputationResult
from lacuna.protocols.result import EQUATION_FILE, ODDS_FILE, REPORT_FILE, TRIPOD_FILE, Result
from lacuna.report import elsewhere, overview, publishing
from lacuna.report.words import aim_in_words, capitalised, limits_in_words

_IMPUTATION_HEADINGS = {
    "mae": "error,\nin SDs",
    "mean_mae": "mean fill's\nerror",
    "coverage": "share in 95%\ninterval",
    "width": "width,\nin SDs",
    "mean_width": "mean fill's\nwidth",
}


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show the progress of the work done inside this context, if standard error is a terminal."""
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
    """Print what the run `name` found. docs/first-run.md explains each line."""
    console = plain_console()
    _print_lines(console, [name], "bold")
    _print_lines(console, result.cautions(), "yellow")
    _print_lines(console, _who_was_studied(result))
    console.print(_errors(result) if isinstance(result, ImputationResult) else _scores(result))
    if result.subsamples:
        console.print(_curve(result))
    _print_lines(console, _further_figures(result))
    if result.optimism:
        _print_optimism(console, result)
    _print_lines(console, elsewhere.terminal_lines(result))
    _print_lines(console, publishing.terminal_lines(result))
    files = {"Odds ratios": folder / ODDS_FILE, "Report": folder / REPORT_FILE}
    files = {"Equation": folder / EQUATION_FILE} | files | {"TRIPOD+AI": folder / TRIPOD_FILE}
    _print_lines(console, [f"{label}: {file}" for label, file in files.items() if file.exists()])
    _print_lines(console, [f"Run:    {result.run_id}", f"Folder: {folder}"])


def print_jobs(jobs: list[tuple[str, JobSummary]]) -> None:
    """Print each named job's main metric, and then the errors of the jobs that failed."""
    table = _table("job", "metric", "tuning", "held out")
    for name, job in jobs:
        if job.error:
            table.add_row(name, "failed")
        else:
            metric = main_metric(job.metrics)
            figures = (f"{own[metric]:.3f}" if own else "" for own in (job.validation, job.metrics))
            table.add_row(name, metric_name(metric), *figures)
    console = plain_console()
    console.print(table)
    _print_lines(console, [f"{name}: {job.error}" for name, job in jobs if job.error], "red")


def print_comparison(comparison: Comparison) -> None:
    """Print the verdict, each run's main metric and calibration, and each test between two runs."""
    console, metric = plain_console(), comparison.metric
    _print_lines(console, [comparison.verdict()], "bold")
    cautions = (caution for run in comparison.runs.values() for caution in run.cautions())
    _print_lines(console, dict.fromkeys(cautions), "yellow")
    measured = [m for m in IDEAL if any(m in run.metrics for run in comparison.runs.values())]
    headings = ["\n".join(metric_name(each).rsplit(" ", 1)) for each in measured]  # to fit a line
    scores = _table("run", metric_name(metric), "95% interval", *headings)
    for column in scores.columns[1:]:
        column.no_wrap = True
    for name, run in comparison.runs.items():
        main = _figure(run.metrics[metric]), limits_in_words(run.intervals[metric])
        scores.add_row(name, *main, *(_figure(run.metrics.get(each)) for each in measured))
    console.print(scores)
    _print_lines(console, map(comparison.sentence, comparison.tests.itertuples()))


def print_study(marks: list[str], verdicts: list[Verdict], left_out: list[str]) -> None:
    """Print a study's cautions (`marks`), what it left out, and whether each claim held."""
    console, table = plain_console(), _table("claim", "verdict", "evidence")
    _print_lines(console, marks + left_out, "yellow")
    for verdict in verdicts:
        table.add_row(verdict.says, verdict.verdict, verdict.evidence)
    console.print(table)


def _print_lines(console: Console, lines: Iterable[str], style: str = "") -> None:
    for line in lines:
        console.print(line, style=style, soft_wrap=True)


def _print_optimism(console: Console, result: Result) -> None:
    table = _table("", "apparent", "optimism", "corrected", "95% interval")
    for name, *figures, limits in publishing.optimism_table(result).itertuples():
        table.add_row(name, *map(_figure, figures), limits_in_words(limits))
    _print_lines(console, ["", f"Bootstrap: corrected {publishing.about_optimism(result)}"])
    console.print(table)


def _who_was_studied(result: Result) -> Iterator[str]:
    if "event" in result.question:
        yield f"Outcome: {overview.definition(result)}"
    yield f"{capitalised(result.episode_noun)}: {_left_after_each_rule(result.attrition)}"
    if result.external_attrition:
        yield f"External data: {_left_after_each_rule(result.external_attrition)}"
    yield f"Split: {result.split_in_words()}"
    each = ", in an average fold" if result.is_cross_validated else ""
    if result.unlabelled:
        yield f"With an unknown outcome, and used only for preprocessing: {result.unlabelled:,}"
    if result.straddling:
        reason = "Left out, so that no patient is on both sides of the split"
        yield f"{reason}: {result.straddling:,}{each}"


def _further_figures(result: Result) -> Iterator[str]:
    if result.roc:
        if sentence := result.calibration_in_words():
            yield f"Calibration: {sentence}"
        rates = at_fixed_rates(result.roc)
        found = ", ".join(f"{values[0]:.0%} at {rate:.0%}" for rate, values in rates.items())
        yield f"Sensitivity by false-positive rate: {found}"
    for aim, point in result.operating_points.items():
        yield (
            f"Threshold for {aim_in_words(aim)} in training (risk {fmean(point['thresholds']):.1%})"
            f": held-out sensitivity {point['sensitivity']:.0%}, "
            f"specificity {point['specificity']:.0%}"
        )
    for score, own in result.comparators.items():
        alone, (gain, *limits) = own["auroc"][0], own["gain"]
        yield (
            f"{score} alone has an AUROC of {alone:.3f} on {own['n']:,} {result.episode_noun}, "
            f"and the model {alone + gain:.3f}: a gain of {gain:.3f} ({limits_in_words(limits)})"
        )


def plain_console() -> Console:
    """A console that prints users' text as it is, without reading markup in it."""
    return Console(markup=False, highlight=False, emoji=False)


def _table(*headings: str) -> Table:
    columns = (Column(heading, overflow="fold") for heading in headings)
    return Table(*columns, box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))


def _curve(result: Result) -> Table:
    table = _table("training labels", f"mean {metric_name(result.main_metric)}", "SD")
    for point in result.curve:
        sd = "" if point["sd"] is None else f"{point['sd']:.3f}"
        table.add_row(f"{point['size']:,}", f"{point['mean']:.3f}", sd)
    return table


def _scores(result: Result) -> Table:
    table = _table("", "held out", "95% interval", "tuning", "no-skill baseline")
    for name, value, low, high, *others in result.summary().itertuples():
        table.add_row(name, _figure(value), limits_in_words((low, high)), *map(_figure, others))
    return table


def _figure(value: float | None) -> str:
    return "" if pd.isna(value) else f"{value:z.3f}"


def _errors(result: ImputationResult) -> Table:
    table = _table("", *_IMPUTATION_HEADINGS.values())
    overall = {f"all, {float(share):.0%} hidden": row for share, row in result.by_share.items()}
    for rows, style in [(result.by_column, ""), (overall, "bold")]:
        for name, row in rows.items():
            cells = (f"{row[key]:.3f}" if key in row else "" for key in _IMPUTATION_HEADINGS)
            table.add_row(name, *cells, style=style)
    return table


def _left_after_each_rule(attrition: dict[str, int]) -> str:
    table = attrition_table(attrition)
    shown = table[(table["removed"] > 0) | (table.index == table.index[0])]
    return ", ".join(f"{count:,} {rule}" for rule, count in shown["left"].items())
