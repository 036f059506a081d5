"""The calibration figure: what was observed, against what was predicted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from scipy.ndimage import gaussian_filter1d

from lacuna.core.privacy import LEAST_PATIENTS
from lacuna.protocols.result import Result
from lacuna.report.style import legend

_BAND_DRAWS, _STEPS, _SMOOTHING = 200, 200, 4  # the last is in steps
_MOST_WITH_LIMITS = 3  # the limits of more lines would hide them


@dataclass
class Series:
    """One line of a figure: a run, or one class of a run against the rest."""

    name: str
    labels: np.ndarray
    predicted: np.ndarray
    run: Result


def draw_calibration(axes: Axes, series: list[Series]) -> None:
    """Draw each series' smooth curve over the spread of its risks, or else its groups' means."""
    target, handles = series[0].run.target, []
    curves = [
        target.smooth_calibration(each.labels, each.predicted, each.run.bootstrap(_BAND_DRAWS))
        for each in series
    ]
    for each, curve in zip(series, curves, strict=True):
        handles.append(_one_series(axes, each, curve, lines=len(series)))
    axes.axline((series[0].predicted.mean(),) * 2, slope=1, color="grey", linestyle=":")
    axes.set(xlabel=f"Predicted{target.unit}", ylabel=f"Observed{target.unit}")
    if curves[0] is not None:
        _risks_by_outcome(axes, series, [line.get_color() for line in handles])
    legend(axes, handles, [each.name for each in series])


def _one_series(axes: Axes, each: Series, curve: pd.DataFrame | None, lines: int) -> Any:
    groups = each.run.target.calibration(each.labels, each.predicted, each.run.patients.to_numpy())
    if curve is None or curve.empty:
        [line] = axes.plot(groups["predicted"], groups["observed"], marker="o", markersize=3)
        if lines <= _MOST_WITH_LIMITS:
            limits = groups["low"], groups["high"]
            axes.vlines(groups["predicted"], *limits, line.get_color(), alpha=0.4)
        return line
    [line] = axes.plot(curve["predicted"], curve["observed"])
    colour = line.get_color()
    axes.fill_between(curve["predicted"], curve["low"], curve["high"], fc=colour, alpha=0.15)
    if lines == 1:
        axes.scatter(groups["predicted"], groups["observed"], 9, color=colour)
    return line


def _risks_by_outcome(axes: Axes, series: list[Series], colours: list[str]) -> None:
    """Add a strip below `axes` with the risks' density: up for events, and down for the others."""
    figure: Any = axes.figure
    highest = min(1, 1.05 * max(axes.dataLim.x1, axes.dataLim.y1))
    grid = figure.add_gridspec(2, height_ratios=[3.2, 1])
    axes.set_subplotspec(grid[0])
    strip = figure.add_subplot(grid[1], sharex=axes)
    figure.set_figheight(figure.get_figheight() + 0.9)
    edges = np.linspace(0, highest, _STEPS + 1)
    for each, colour in zip(series, colours, strict=True):
        for label, side in ((1, 1), (0, -1)):
            own = each.labels == label
            counts, _ = np.histogram(each.predicted[own], edges)
            if each.run.patients[own].nunique() < LEAST_PATIENTS or not counts.any():
                continue
            density = gaussian_filter1d(counts / 1.0, _SMOOTHING)
            heights, middles = side * density / density.max(), (edges[1:] + edges[:-1]) / 2
            strip.fill_between(middles, heights, fc=colour, alpha=0.45 / len(series))
            strip.plot(middles, heights, color=colour, linewidth=0.7)
    strip.axhline(0, color="grey", linewidth=0.5)
    strip.set_yticks([0.55, -0.55], ["with the\noutcome", "without"], fontsize=8)
    strip.tick_params(axis="y", length=0)
    strip.set(xlabel=axes.get_xlabel(), ylim=(-1.1, 1.1))
    axes.set(xlabel="", xlim=(0, highest), ylim=(0, highest))
    axes.tick_params(labelbottom=False)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
