"""The figures of an imputation study: Fig. 1 and 2 of Hu and Du (2020), and the latent space."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lacuna.protocols.imputation_result import (
    ERRORS_FIGURE,
    LATENT_FIGURE,
    PATIENT_FIGURE,
    ImputationResult,
)
from lacuna.report.style import wrapped, write_figure

_GAPS_SHOWN, _POINTS_SHOWN = 6, 5000


def draw_figures(result: ImputationResult, folder: Path) -> None:
    """Write the figures of an imputer's test into `folder`, as PNG files."""
    figures = {ERRORS_FIGURE: _errors(result.repeats)}
    if result.example is not None:
        figures[PATIENT_FIGURE] = _one_patient(*result.example)
    if result.latent is not None and result.latent.shape[1] >= 2:
        figures[LATENT_FIGURE] = _latent_space(result.latent)
    for name, figure in figures.items():
        if result.simulated:
            figure.suptitle("Simulated data")
        write_figure(figure, folder / name, dpi=200)


def _errors(repeats: pd.DataFrame) -> Figure:
    figure = Figure((8, 3.5), layout="constrained")
    titles = {"mae": "Mean absolute error, in SDs", "coverage": "Share within the 95% interval"}
    titles = {metric: title for metric, title in titles.items() if repeats[metric].notna().any()}
    shares, [panels] = repeats["share"].unique(), figure.subplots(1, len(titles), squeeze=False)
    for axes, (metric, title) in zip(panels, titles.items(), strict=True):
        for shift, prefix, name, colour in [
            (-0.18, "", "imputer", "C0"),
            (0.18, "mean_", "column mean", "darkgrey"),
        ]:
            axes.boxplot(
                [repeats.loc[repeats["share"] == s, prefix + metric].dropna() for s in shares],
                positions=np.arange(len(shares)) + shift,
                widths=0.3,
                patch_artist=True,
                boxprops={"facecolor": colour},
                medianprops={"color": "black"},
                label=name,
            )
        axes.set_xticks(range(len(shares)), [f"{share:.0%}" for share in shares])
        axes.set(xlabel="Share hidden", ylabel=title)
    if "coverage" in titles:
        axes.axhline(0.95, color="black", linestyle=":")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def _one_patient(cells: pd.DataFrame, draws: pd.DataFrame) -> Figure:
    """Each hidden value beside its posterior. Both tables are in SDs from the training mean."""
    cells = cells.head(_GAPS_SHOWN)
    figure = Figure((9, 4), layout="constrained")
    densities, intervals = figure.subplots(1, 2)
    for place, (name, cell) in enumerate(cells.iterrows()):
        heights, edges = np.histogram(draws[name], 30)
        middles, colour = (edges[1:] + edges[:-1]) / 2, f"C{place}"
        densities.fill_betweenx(
            middles,
            cell["label"],
            cell["label"] + 0.3 * heights / heights.max(),
            color=colour,
            alpha=0.5,
        )
        densities.plot(cell["label"], cell["prediction"], "o", color=colour)
        intervals.plot([cell["low"], cell["high"]], [place, place], color=colour, linewidth=2)
    densities.axline((0, 0), slope=1, color="black", linestyle="--", linewidth=1)
    densities.set(xlabel="True value, in SDs", ylabel="Estimate and its density, in SDs")
    intervals.plot(
        cells["prediction"], range(len(cells)), "ko", label="estimate, with 95% interval"
    )
    intervals.plot(cells["label"], range(len(cells)), "rx", label="true value")
    intervals.set_yticks(range(len(cells)), [wrapped(name) for name in cells.index])
    intervals.set(xlabel="SDs from the training mean")
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def _latent_space(latent: pd.DataFrame) -> Figure:
    points = latent.head(_POINTS_SHOWN)
    figure = Figure((5, 4), layout="constrained")
    axes = figure.subplots()
    dots = axes.scatter(points.iloc[:, 0], points.iloc[:, 1], 8, points.index, alpha=0.8)
    figure.colorbar(dots, label="Gaps in the row")
    axes.set(xlabel="Most relevant latent dimension", ylabel="Second most relevant")
    return figure
