"""Checks of `dataset.predictors`, the user's own list of the columns and variables to use."""

import difflib
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from lacuna.core.cohort import Cohort
from lacuna.core.conventions import Conventions
from lacuna.core.errors import LacunaError
from lacuna.sources.tables.columns import kind_of
from lacuna.sources.tables.sheet import Sheet, plain_name

Names = Sequence[str | int]
_NEARLY_THE_SAME, _LONG_NAME = 0.85, 5
_REASONS = {
    "dates": "holds dates; turn them into a number, such as an age, or remove it from the list",
    "free text": "holds free text; list it in dataset.categories too, or remove it from the list",
    "empty": "is empty; remove it from the list",
}


def check_settings(predictors: Names, drop: Names, keep: Names, roles: Names) -> None:
    """Refuse an empty list of predictors, or one that another setting contradicts."""
    if not (chosen := {*map(plain_name, predictors)}):
        raise LacunaError("predictors must list at least one name, or be null for all")
    if both := chosen & {*map(plain_name, drop)}:
        raise LacunaError(f"{min(both)} is listed in both predictors and drop; remove it from one")
    if unused := {*map(plain_name, keep)} - chosen:
        raise LacunaError(f"{min(unused)} is listed in keep, so list it in predictors too")
    if both := chosen & {*map(plain_name, roles)}:
        raise LacunaError(
            f"predictors lists {min(both)}, which is already the label, an id or a time; remove it"
        )


def check_exist(predictors: Names, sheet: Sheet, variables: Iterable[str] = ()) -> None:
    """Refuse a predictor that is neither a column nor a variable, and suggest the nearest names."""
    variables = list(variables)
    known = {plain_name(name): name for name in [*variables, *sheet.cells]}
    for name in predictors:
        if (plain := plain_name(name)) in known:
            continue
        advice = "correct it, or remove it from the list"
        if nearest := difflib.get_close_matches(plain, known):
            advice = f"did you mean {' or '.join(repr(known[each]) for each in nearest)}?"
        raise LacunaError(
            f"predictors lists {str(name)!r}, which is no column of {sheet.name}"
            f"{' and no variable of the events' if variables else ''}; {advice}"
        )


def check_usable(predictors: Names, sheet: Sheet, cohort: Cohort) -> None:
    """Refuse a predictor that was left out in reading the `cohort`, such as one of dates."""
    variables = {plain_name(name): kind for name, kind in cohort.conventions.variables.items()}
    for name in predictors:
        if kind := variables.get(plain_name(name)):
            if kind not in ("dates", "free text"):
                continue
        elif (column := sheet.column(name)) in cohort.descriptors:
            continue
        else:
            kind = kind_of(sheet, column)
        reason = _REASONS.get(kind, "looks like an id; if it is none, list it in dataset.keep too")
        raise LacunaError(f"predictors lists {name}, which {reason}")


def other_spellings(used: Iterable[str], left_out: pd.Series) -> Iterator[str]:
    """Yield a notice for each `used` variable whose name some events may only spell another way.

    `left_out` holds the variable of each unused event. Their names may be private.
    """
    counts = left_out.astype("str").value_counts()
    for name in used:
        alike = difflib.get_close_matches(name, counts.index, len(counts) + 1, _NEARLY_THE_SAME)
        holds_it = counts.index.str.contains(name, regex=False) & (len(name) >= _LONG_NAME)
        if count := counts[counts.index.isin(alike) | holds_it].sum():
            yield (
                f"Events that are not used, although their variable is named much like {name}: "
                f"{count:,}. If it is the same variable, spell it the same way."
            )


def notices_for_a_model(predictors: Names, known: Conventions) -> list[str]:
    """Refuse a list that lacks one of a saved model's predictors, and name any that it adds."""
    used = {*map(plain_name, [*known.descriptors, *known.variables])}
    if needed := used - {*map(plain_name, predictors)}:
        raise LacunaError(
            f"predictors leaves out {min(needed)}, which the model needs; remove the setting, "
            "since a saved model keeps its own predictors"
        )
    if others := [str(name) for name in predictors if plain_name(name) not in used]:
        return [f"Listed in predictors, but not used by the saved model: {', '.join(others)}."]
    return []
