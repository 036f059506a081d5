"""One look for every figure, and its files."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import ceil
from pathlib import Path
from textwrap import fill
from typing import Any

from cycler import cycler
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lacuna.core.files import atomic_write
from lacuna.protocols.result import Result

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
_STYLE: Any = {
    "text.parse_math": False,  # a user's $ is a dollar sign
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(linestyle=["-", "--", "-.", ":"]) * cycler(color=_COLOURS),
    "legend.frameon": False,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
}
_WIDTH, _SHORT_NAME = 4.4, 24


@contextmanager
def style() -> Iterator[None]:
    """Apply Lacuna's fonts and colours to the figures that are drawn inside this context."""
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a browser has more fonts
        yield


def new_figure(height: float = 3.3) -> tuple[Figure, Axes]:
    """Return an empty figure of the report's width, and its axes. `height` is in inches."""
    figure = Figure((_WIDTH, height), layout="constrained")
    return figure, figure.subplots()


def wrapped(name: str) -> str:
    """Return a variable's name on as many lines as it needs; a cut one could match another."""
    return fill(name, _SHORT_NAME + 4)


def legend(axes: Axes, handles: Sequence[Any], names: list[str]) -> None:
    """Add a legend below the plot, and make the figure taller so that the plot keeps its size."""
    figure: Any = axes.figure
    texts = [fill(name, 56) for name in names]
    columns = 2 if max(map(len, names)) <= _SHORT_NAME else 1
    figure.legend(list(handles), texts, loc="outside lower center", ncols=columns)
    lines = sum(1 + text.count("\n") for text in texts)
    figure.set_figheight(figure.get_figheight() + 0.19 * ceil(lines / columns))


def save(figure: Figure, stem: Path, results: Sequence[Result]) -> Path:
    """Write a figure of these results as SVG and PDF, and return the SVG file's path.

    A figure may be copied out of its report, so its own title says if the data are simulated or
    the embedding is transductive.
    """
    marks = []
    if any(result.simulated for result in results):
        marks.append("Simulated data")
    if any(result.transductive for result in results):
        marks.append("Transductive embedding")
    if marks:
        figure.suptitle("; ".join(marks), fontsize=8, color="dimgrey")
    write_figure(figure, svg := stem.with_suffix(".svg"))
    figure.set_layout_engine("none")  # it is laid out already, which is half of the time
    write_figure(figure, stem.with_suffix(".pdf"))
    return svg


def write_figure(figure: Figure, path: Path, dpi: int | None = None) -> None:
    """Write a figure in the format of the path's suffix. The file appears only when whole."""
    with atomic_write(path) as partial:
        figure.savefig(partial, dpi=dpi)
