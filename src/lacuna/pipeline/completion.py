"""`lacuna impute`: the user's table, written back with its gaps filled."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lacuna.core.errors import LacunaError
from lacuna.core.limits import Size
from lacuna.core.outputs import check_writable, csv_path
from lacuna.core.parameters import Text
from lacuna.core.progress import activity
from lacuna.core.spreadsheet import write_csv
from lacuna.imputers.multiple import draw_tables
from lacuna.imputers.tables import FEW_VALUES, TableImputer

_DIGITS = 8
_LABEL = "\0label"  # a name that no column has


@dataclass(kw_only=True)
class Completion:
    """Where the filled table goes; docs/imputation.md describes each setting."""

    out: Text | None = None
    draws: Size | None = None
    use_label: bool | None = None  # None is true for the draws, and false for the filled table

    def paths(self) -> list[Path]:
        """The path of the filled table, and then that of each draw."""
        out = csv_path(self.out, "impute")
        return [out, *(out.with_stem(f"{out.stem}_{n + 1}") for n in range(self.draws or 0))]

    def check(self, inputs: list[Path]) -> None:
        """Refuse to write over one of the `inputs`, or over any file of the user's."""
        for path in self.paths():
            check_writable(path, inputs)

    def write(
        self,
        imputer: Any,
        table: pd.DataFrame,
        labels: pd.Series | None,
        cells: pd.DataFrame,
        seed: int,
    ) -> list[str]:
        """Fill the gaps of `table` in `cells`, its text and more; return what to tell the user."""
        if self.use_label and labels is None:
            raise LacunaError("use_label=true needs a label; set dataset.label")
        ticked = [name for name in table if name in cells and is_tick_box(table[name])]
        table = table.assign(**{name: table[name].notna().astype(float) for name in ticked})
        computed = table.drop(columns=cells.columns, errors="ignore")
        cells = cells.astype("str").assign(
            **{name: _numerals(c) if c.dtype.kind in "fi" else c for name, c in computed.items()}
        )
        gaps = table.isna() & table.notna().any()
        gappy = [name for name in table if gaps[name].any()]
        numeric = table[gappy].select_dtypes("number")
        ranged = [name for name in numeric if not _is_in_words(table[name], cells[name])]
        limit_names = [f"{name}_{side}" for name in ranged for side in ("low", "high")]
        if taken := [name for name in limit_names if name in cells]:
            raise LacunaError(f"the output would have two columns called {taken[0]!r}; rename it")
        if table.columns.empty:
            raise LacunaError("the table has no column of numbers or categories to fill")
        drawn_with = None if self.use_label is False else labels
        draws = draw_tables(table, drawn_with, self.draws, seed) if self.draws else []
        inputs = table.assign(**{_LABEL: labels}) if self.use_label else table
        with activity("Filling gaps"):
            fitted = TableImputer(imputer, label=_LABEL).fit(inputs)
            filled, *limits = fitted.fill(inputs)

        def completed(values: pd.DataFrame) -> pd.DataFrame:
            fills = {
                name: _as_text(values[name][gaps[name]], table[name], cells[name]) for name in gappy
            }
            return cells.assign(
                **{name: cells[name].mask(gaps[name], fills[name]) for name in gappy}
            )

        shown = completed(filled)
        scarce = [name for name in gappy if table[name].count() < FEW_VALUES]
        bounds = [
            _numerals(limit[name].where(gaps[name] & (name not in scarce))).fillna(
                _exact(cells[name]).mask(gaps[name])
            )
            for name in ranged
            for limit in limits
        ]
        first, *others = self.paths()
        write_csv(
            pd.concat([shown, *map(pd.Series.rename, bounds, limit_names)], axis="columns"), first
        )
        for path, values in zip(others, draws, strict=True):
            write_csv(completed(values), path)
        notices = []
        if ticked:
            notices.append(
                "These columns hold one mark or a blank, so a blank is read as no, and is left "
                f"blank: {', '.join(ticked)}."
            )
        if scarce:
            notices.append(f"Too few values for an interval, or a sound fill: {', '.join(scarce)}.")
        if not fitted.has_posterior:
            notices.append("This imputer gives no intervals.")
        notices.append(f"Gaps filled: {gaps.sum().sum():,}, in {first}")
        if self.use_label:
            notices.append(
                "The filled table uses the label, so it must not be used to test a model."
            )
        if others:
            notices += [f"Draws: {len(others)}, from {others[0]}", self._about_draws(labels)]
            if (older := first.with_stem(f"{first.stem}_{len(others) + 1}")).exists():
                notices.append(f"{older} is older than these draws; do not pool it with them.")
        return notices

    def _about_draws(self, labels: pd.Series | None) -> str:
        if labels is None:
            return (
                "No label is named, so the draws use every predictor, and they must not be used to "
                "test a model. Name your analysis's outcome as dataset.label, or its coefficients "
                "may be biased."
            )
        if self.use_label is False:
            return (
                "The draws leave out the label (use_label=false), so in a regression on the label, "
                "the coefficients of columns with gaps will be biased towards zero. "
                "For Rubin's rules, remove use_label=false."
            )
        return (
            "The draws use the label, as Rubin's rules need, so they must not be used to test a "
            "model. To test one, choose imputer= in a run."
        )


def ids_and_outcomes(table: pd.DataFrame, outcomes: pd.Series | None) -> pd.DataFrame:
    """What is written beside the features of a source that has no table of its own."""
    cells = table.index.to_frame()
    if outcomes is None:
        return cells
    if outcomes.name in table:
        raise LacunaError(f"the output would have two columns called {outcomes.name!r}; rename it")
    return cells.join(_numerals(outcomes) if outcomes.dtype.kind in "bif" else outcomes)


def is_tick_box(column: pd.Series) -> bool:
    """Whether a column holds one mark, such as x, and blanks. Filling it would tick everyone."""
    return column.nunique() == 1 and column.hasnans and not pd.api.types.is_numeric_dtype(column)


def _exact(cells: pd.Series) -> pd.Series:
    """Not the cells that give only a limit, such as <0.1."""
    return cells.mask(cells.str.match("[<>\u2264\u2265]"))


def _is_in_words(known: pd.Series, cells: pd.Series) -> bool:
    """Whether a column that was read as 1 and 0 says yes and no."""
    return cells[known.notna()].str.match("[A-Za-z]").any()


def _as_text(fills: pd.Series, known: pd.Series, cells: pd.Series) -> pd.Series:
    """In the user's own spelling, where the column holds that value: Yes, not 1."""
    if not pd.api.types.is_numeric_dtype(known):
        return fills.map(cells.groupby(known).first())
    if _is_in_words(known, cells):
        fills = fills.round()  # the mean imputer's too
    return fills.map(_exact(cells).groupby(known).first()).astype("str").fillna(_numerals(fills))


def _numerals(values: pd.Series) -> pd.Series:
    def numeral(value: float) -> str:
        digits = _DIGITS + max(0, int(np.log10(abs(value) or 1)) - 2)  # never fewer than 5 decimals
        return np.format_float_positional(value, digits, fractional=False, trim="-")

    return values.astype(float).map(numeral, na_action="ignore").astype("str")
