"""The kinds of outcome. All that differs between them is in these classes, and nowhere else."""

from typing import Annotated, TypeAlias

import pandas as pd

from lacuna.core.errors import LacunaError
from lacuna.core.parameters import Rule
from lacuna.targets.base import Predictions, Target
from lacuna.targets.classes import Classes, SeveralClasses, TwoClasses
from lacuna.targets.quantities import Duration, Number

__all__ = [
    "Classes", "Duration", "Number", "Outcome", "Predictions", "SeveralClasses", "Target",
    "TwoClasses", "target_of",
]  # fmt: skip

FEW_CODES = 10  # Whole numbers with no more values than this are classes.
Outcome: TypeAlias = Annotated[
    str | Target,
    Rule("classes or number or duration", lambda x: isinstance(x, Target) or x in Target.by_name),
]


def target_of(outcome: Outcome | None, labels: pd.Series | None = None) -> Target:
    """The target that `outcome` is or names. With `labels`, it is the one that suits them.

    Where `outcome` is None, the labels decide: text, 0 and 1, and a few integers are classes.

    >>> target_of(None, pd.Series([0, 1, 1])).main_metric
    'auroc'
    >>> target_of("duration").main_metric
    'mae'
    """
    if outcome is None:
        outcome = Number.name if labels is not None and _is_quantity(labels) else Classes.name
    if isinstance(outcome, str):
        if outcome not in Target.by_name:
            raise LacunaError(f"no kind of outcome is called {outcome!r}; import its Target first")
        outcome = Target.by_name[outcome]()
    return outcome if labels is None else outcome.suited_to(labels)


def _is_quantity(labels: pd.Series) -> bool:
    if labels.dtype.kind == "f":
        return not labels.isin([0, 1]).all()
    return labels.dtype.kind in "iu" and labels.nunique() > FEW_CODES
