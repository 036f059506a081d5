"""What a run of `lacuna validate` or `lacuna update` says beyond an ordinary run's figures."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from lacuna.evaluation.metrics import metric_name
from lacuna.pipeline.revision import INTERCEPT, REFIT, SLOPE
from lacuna.protocols.result import Result

_STEPS_IN_WORDS = {
    INTERCEPT: "a new intercept, which moves all predictions up or down",
    SLOPE: "a new intercept and slope, which also spreads the predictions out or draws them in",
    REFIT: "a refit that starts from the old model and lets each variable correct it",
}
_NOTABLE_DIFFERENCE, _NOTABLE_SHARE = 0.2, 0.1
_NAMED_IN_A_SENTENCE = 3


def terminal_lines(result: Result) -> Iterator[str]:
    """The lines that follow the scores of such a run. Any other run has none."""
    if not result.parent:
        return
    for label, key in {"In its own study": "metrics", "Before the update": "metrics_here"}.items():
        if figures := result.parent.get(key):
            shown = ", ".join(f"{metric_name(name)} {x:.3f}" for name, x in figures.items())
            yield f"{label}: {shown}"
    if result.update:
        yield f"Update: {step_in_words(result)}"
    yield from (f"{label}: {text}" for label, text in findings(result).items())
    yield f"Parent run: {result.parent['run_id']}"


def step_in_words(result: Result) -> str:
    """Which step an update took, with its intercept and slope where it has one of each."""
    update = result.update
    if "slope" not in update:
        return _STEPS_IN_WORDS[update["step"]]
    line = f"intercept {update['intercept']:z.3f}, slope {update['slope']:.3f}"
    return f"{_STEPS_IN_WORDS[update['step']]} ({line})"


def findings(result: Result) -> dict[str, str]:
    """By a heading, the few variables that differ most, or that move the predictions most."""
    table, target = differences(result), result.target
    unlike = table["difference"].loc[lambda values: values.abs() >= _NOTABLE_DIFFERENCE]
    gaps = _largest_first(table["missing"] - table["training_missing"])
    gaps = gaps[gaps.abs() >= _NOTABLE_SHARE]
    unit = target.change_unit.removeprefix(",")
    found = {
        "Most unlike the training patients": [f"{n} ({x:+.2f} SD)" for n, x in unlike.items()],
        "Missing more or less often": [
            "{} ({:.0%} in training, {:.0%} here)".format(
                name, *table.loc[name, ["training_missing", "missing"]]
            )
            for name in gaps.index
        ],
        "Moving the mean prediction most": [
            f"{name} ({shift * target.change_factor:+.2g}{unit})"
            for name, shift in causes(result)["shift"].dropna().items()
            if shift
        ],
    }
    return {label: ", ".join(own[:_NAMED_IN_A_SENTENCE]) for label, own in found.items() if own}


def differences(result: Result) -> pd.DataFrame:
    """`Result.differences` as a table, with the largest standardised difference first."""
    columns = ["training_mean", "mean", "difference", "training_missing", "missing"]
    table = _as_table(result.differences, columns)
    return table.sort_values("difference", key=abs, ascending=False, kind="stable")


def causes(result: Result) -> pd.DataFrame:
    """`Result.causes` as a table, with the largest shift first, and else the least gain."""
    table = _as_table(result.causes, ["shift", "gain"]).sort_values("gain")
    return table.sort_values("shift", key=abs, ascending=False, kind="stable")


def _as_table(rows: dict[str, dict[str, Any]], columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values()), list(rows), columns, float)


def _largest_first(values: pd.Series) -> pd.Series:
    return values.dropna().sort_values(key=abs, ascending=False, kind="stable")
