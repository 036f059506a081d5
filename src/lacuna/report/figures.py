"""The figures of one run, or of several on the same episodes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from lacuna.core.privacy import LEAST_PATIENTS
from lacuna.evaluation.curves import net_benefit, precision_recall
from lacuna.evaluation.metrics import metric_name
from lacuna.evaluation.roc import RATES, sensitivities
from lacuna.protocols.result import Result
from lacuna.report import tables
from lacuna.report.calibration_figure import Series, draw_calibration
from lacuna.report.instability import instability_figure
from lacuna.report.style import legend, new_figure, wrapped
from lacuna.report.tables import Runs

_VARIABLES_SHOWN = 15


def draw(runs: Runs) -> Iterator[tuple[str, Figure]]:
    """Yield each figure that these runs have the data for, with the name of its file."""
    first_name, series = next(iter(runs)), _series(runs)
    first = runs[first_name]
    target = first.target
    drawers = {
        "roc": _roc,
        "precision_recall": _precision_recall,
        "calibration": draw_calibration,
        "decision": _decision,
    }
    for name in target.figures if series else ():
        figure, axes = new_figure()
        drawers[name](axes, series)
        yield name, figure
    if curves := {name: run for name, run in runs.items() if run.subsamples}:
        yield "learning_curve", _learning_curve(curves)
    if len(runs) == 1 and runs[first_name].instability.get("groups", {}).get("apparent"):
        yield "instability", instability_figure(runs[first_name])
    by_count, by_variable = tables.by_number_of_gaps(runs), tables.by_missing_variable(runs)
    if len(by_count[first_name]) > 1:
        yield "error_by_gaps", _error_by_gaps(by_count, target.error_name)
    if len(by_variable[first_name]):
        yield "error_by_variable", _by_variable(by_variable, target.error_name, first)
    moves = {name: tables.contributions(run) for name, run in runs.items()}
    sizes = pd.concat(moves.values()).dropna(thresh=2)["all"].groupby(level=0).mean()
    if len(largest_first := sizes[sizes > 0].sort_values(ascending=False).index):
        moves = {name: table.reindex(largest_first) for name, table in moves.items()}
        yield "contributions", _by_variable(moves, f"Mean change{target.change_unit}", first)


def _series(runs: Runs) -> list[Series]:
    """A line for each run. Where a run has several lines, they are drawn only if it is alone."""
    found = []
    for name, run in runs.items():
        for line, (labels, predicted) in run.target.curves(*run.arrays()).items():
            is_common = run.patients[labels > 0].nunique() >= LEAST_PATIENTS
            if not line or (len(runs) == 1 and is_common):
                found.append(Series(line or name, labels, predicted, run))
    return found


def _roc(axes: Axes, series: list[Series]) -> None:
    for each in series:
        once = np.ones((1, len(each.labels)))
        [hits] = sensitivities(each.labels, each.predicted, once, each.run.folds)
        [line] = axes.plot(np.r_[0, RATES], np.r_[0, hits])
        if roc := each.run.roc:
            axes.fill_between(
                RATES, roc["low"], roc["high"], color=line.get_color(), alpha=0.12, lw=0
            )
        for point in each.run.operating_points.values():
            axes.scatter(1 - point["specificity"], point["sensitivity"], color=line.get_color())
    legend(axes, axes.lines, [each.name for each in series])
    axes.axline((0, 0), slope=1, color="grey", linestyle=":")
    axes.set(xlabel="False-positive rate", ylabel="Sensitivity", xlim=(0, 1), ylim=(0, 1.01))


def _precision_recall(axes: Axes, series: list[Series]) -> None:
    for each in series:
        curve = precision_recall(each.labels, each.predicted, each.run.folds)
        axes.plot(curve.groupby(level=0).max(), drawstyle="steps-pre")
    legend(axes, axes.lines, [each.name for each in series])
    if series[0].run.roc:
        axes.axhline(series[0].labels.mean(), color="grey", linestyle=":")
    axes.set(xlabel="Sensitivity (recall)", ylabel="Positive predictive value (precision)")
    axes.set(xlim=(0, 1), ylim=(0, 1.01))


def _decision(axes: Axes, series: list[Series]) -> None:
    labels = series[0].labels
    thresholds = np.linspace(0.01, min(0.95, max(0.5, 2 * labels.mean())), 60)
    for each in series:
        axes.plot(thresholds, net_benefit(labels, each.predicted, thresholds))
    axes.plot(thresholds, net_benefit(labels, np.ones(len(labels)), thresholds), "--", color="grey")
    axes.axhline(0, color="grey", linestyle=":")
    legend(axes, axes.lines, [*(each.name for each in series), "act for all", "act for none"])
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.set(xlabel="Risk at which one would act", ylabel="Net benefit")
    axes.set_ylim(np.array([-0.15, 1.05]) * labels.mean())


def _learning_curve(runs: Runs) -> Figure:
    figure, axes = new_figure()
    for run in runs.values():
        whole = {"size": run.n["train"], "mean": run.metrics[run.main_metric], "sd": 0}
        points = pd.DataFrame([*run.curve, whole], dtype=float).fillna(0).drop_duplicates("size")
        size, mean, sd = points.to_numpy().T
        [line] = axes.plot(size, mean, marker="o", markersize=3)
        axes.fill_between(size, mean - sd, mean + sd, color=line.get_color(), alpha=0.12, lw=0)
    legend(axes, axes.lines, list(runs))
    axes.set(xscale="log", xlabel=f"Labelled training {run.episode_noun}")
    axes.set_ylabel(metric_name(run.main_metric))
    axes.set_xticks(size, [f"{count:,.0f}" for count in size], rotation=45 if len(size) > 7 else 0)
    axes.xaxis.set_minor_locator(NullLocator())
    return figure


def _error_by_gaps(by_count: dict[str, pd.DataFrame], label: str) -> Figure:
    figure, axes = new_figure()
    for number, table in enumerate(by_count.values()):
        places, reach = np.arange(len(table)) + 0.05 * number, 1.96 * table["sem"]
        [line] = axes.plot(places, table["mean"], marker="o", markersize=3)
        axes.vlines(
            places, table["mean"] - reach, table["mean"] + reach, line.get_color(), alpha=0.4
        )
    legend(axes, axes.lines, list(by_count))
    axes.set_xticks(range(len(table)), table.index)
    axes.set(xlabel="Number of missing variables", ylabel=label)
    return figure


def _by_variable(by_run: dict[str, pd.DataFrame], label: str, first: Result) -> Figure:
    """Dots for the columns `observed` and `missing`, and bars for `all` if there is one."""
    names, lacking = next(iter(by_run.values())).index[:_VARIABLES_SHOWN], first.gaps.mean()
    texts = [
        wrapped(f"{name} ({1 - lacking[name]:.0%})" if name in lacking else name) for name in names
    ]
    least = min(0.6, 0.14 + 0.07 * len(by_run))  # inches, like all the heights
    heights = np.array([max(least, 0.06 + 0.14 * len(text.splitlines())) for text in texts])
    middles, thickness = heights.cumsum() - heights / 2, 0.75 * least / len(by_run)
    figure, axes = new_figure(1.2 + max(heights.sum(), 0.8))
    for number, table in enumerate(by_run.values()):
        rows, shown = middles + thickness * (number - (len(by_run) - 1) / 2), table.reindex(names)
        [dots] = axes.plot(shown["observed"], rows, linestyle="", marker="o", markersize=4)
        colour = dots.get_color()
        if "all" in shown:
            axes.barh(rows, shown["all"].fillna(0), thickness, color=colour, alpha=0.35)
        else:
            axes.hlines(rows, shown["observed"], shown["missing"], colour, alpha=0.4)
        axes.scatter(shown["missing"], rows, 16, "white", edgecolors=colour, zorder=3)
    runs = list(by_run) if len(by_run) > 1 else []
    key = "k" if runs else colour
    axes.plot([], [], [], [], color=key, marker="o", markersize=4, linestyle="")
    axes.lines[-1].set_markerfacecolor("white")
    legend(axes, axes.lines[-2 - len(runs) :], [*runs, "where recorded", "where missing"])
    axes.set_yticks(middles, texts)
    axes.set(xlabel=label, ylim=(heights.sum(), 0))
    axes.set_ylabel("Variable (share recorded)")
    return figure
