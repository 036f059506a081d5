"""Applies the labels that SPSS, Stata and SAS give to the codes in a column."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from lacuna.sources.tables.grids import Grid

GAP = "NA"  # not an empty cell, which may count as no
_NO_ANSWER = re.compile(
    r"missing(?: data| values?)?|unknown|no (?:answer|data|response)|n/a|dk"
    r"|(?:do not|don.?t) know|not (?:known|asked|answered|applicable|available|assessed|done"
    r"|measured|recorded|reported|stated|tested|ascertained)",
    re.IGNORECASE,
)
_REFUSED = re.compile("(?:refused|refusal|declined)(?: to answer)?", re.IGNORECASE)
_STRAY_SHARE = 0.02


def with_value_labels(grid: Grid, labels: Mapping[str, Mapping[Any, str]]) -> Grid:
    """Return the grid with labels in place of codes, and gaps for labels such as "unknown".

    A column keeps its codes if only some have labels, as the two ends of a pain scale do.
    """
    cells, kept, partly, gappy = grid.cells.copy(), {}, [], []
    for name in filter(labels.__contains__, cells):
        named = _named_codes(labels[name])
        gaps = [code for code, label in named.items() if _means_a_gap(code, label)]
        if (is_gap := cells[name].isin(gaps)).any():
            cells.loc[is_gap, name] = GAP
            gappy.append(name)
        kept[name] = _told_apart({code: label for code, label in named.items() if code not in gaps})
        codes = cells[name][~cells[name].isin(["", GAP])]
        if _are_categories(codes, kept[name]):
            cells[name] = cells[name].replace(kept[name])
        elif codes.isin(kept[name]).any():
            partly.append(name)
    findings = {
        "codes labelled as unknown or the like are read as gaps": gappy,
        "only some values have labels, so the codes are read": partly,
    }
    notices = [f"In {', '.join(names)}, {what}." for what, names in findings.items() if names]
    return replace(grid, cells=cells, value_labels=kept, notices=notices)


def _named_codes(labels: Mapping[Any, str]) -> dict[str, str]:
    """Return the labels by their code as text, without the leading code of `1 = Yes`."""
    named = {}
    for value, label in labels.items():
        code = value if isinstance(value, str) else str(value).removesuffix(".0")
        text = re.sub(rf"^\(?{re.escape(code)}(?: ?[.=:)]| -) ?(?=[^\W\d])", "", label.strip())
        if text not in ("", code):
            named[code] = text
    return named


def _means_a_gap(code: str, label: str) -> bool:
    # As code 2 of a treatment, "refused" is a finding. As -1, 9 or 77 it is none.
    is_set_apart = re.fullmatch("-[0-9]+|[789]+", code)
    return bool(_NO_ANSWER.fullmatch(label) or (is_set_apart and _REFUSED.fullmatch(label)))


def _told_apart(labels: dict[str, str]) -> dict[str, str]:
    uses = Counter(labels.values())
    return {code: f"{text} ({code})" if uses[text] > 1 else text for code, text in labels.items()}


def _are_categories(codes: pd.Series, labels: dict[str, str]) -> bool:
    """Whether the codes have labels, but for the odd typing error."""
    labelled = codes.isin(labels)
    few_others = codes[~labelled].nunique() < codes[labelled].nunique()
    return few_others and labelled.mean() >= 1 - _STRAY_SHARE
