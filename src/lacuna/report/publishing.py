"""What the terminal and the report say of a run's sample size, odds ratios and optimism."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from lacuna.evaluation.metrics import metric_name
from lacuna.pipeline.odds import fit_in_words
from lacuna.protocols.bootstrap import OUT_OF_BAG
from lacuna.protocols.result import Result

_FEW_EVENTS_PER_TERM = 10


def sample_size_verdict(size: dict[str, Any]) -> str:
    """Set `Result.sample_size`'s actual size beside its minimum, in one sentence."""
    verdict = "reach" if size["actual"] >= size["minimum"] else "are fewer than"
    return (
        f"The {size['actual']:,} training patients, {size['events']:,} of them with the outcome, "
        f"{verdict} Riley's minimum of {size['minimum']:,}."
    )


def sample_size_assumptions(size: dict[str, Any]) -> str:
    """Say what the minimum of `Result.sample_size` rests on."""
    counted = "" if size["is_regression"] else " (this model's input columns)"
    return (
        "That is a guide for regression models without a penalty. It assumes "
        f"{size['parameters']:,} {'parameter' if size['parameters'] == 1 else 'parameters'}"
        f"{counted} and a Cox-Snell R squared of "
        f"{size['r_squared']:.3f}, from the tuning AUROC, taken as {size['auroc']:.3f}."
    )


def about_odds_ratios(fit: dict[str, Any]) -> str:
    """Say where the odds ratios come from, given `Result.odds_ratio_fit`."""
    sentence = f"Odds ratios come from {fit_in_words(fit)}."
    if fit["events"] >= _FEW_EVENTS_PER_TERM * fit["terms"]:
        return sentence
    effect = "owe much to the prior" if fit["prior_sd"] else "may lie too far from 1"
    return (
        f"{sentence} With only {fit['events']:,} of the rarest outcome for {fit['terms']:,} terms, "
        f"they {effect}."
    )


def last_stage(equation: pd.DataFrame) -> pd.DataFrame:
    """Return `Result.equation` without the stages that an updated model took over."""
    if "stage" not in equation:
        return equation
    stages = equation["stage"]
    return equation[stages.isna() | (stages == stages.max())]


def optimism_table(result: Result) -> pd.DataFrame:
    """Return each metric's apparent value, optimism, corrected value and that one's limits."""
    found = result.optimism
    table = pd.DataFrame({name: found[name] for name in ("corrected", "apparent")})
    table = table.loc[list(found["corrected"])].assign(limits=pd.Series(found["intervals"]))
    table["optimism"] = table["apparent"] - table["corrected"]
    return table[["apparent", "optimism", "corrected", "limits"]].rename(index=metric_name)


def about_optimism(result: Result) -> str:
    """Say how the bootstrap corrected the figures."""
    found = result.optimism
    sentence = f"by the {found['estimator']} estimate from {found['resamples']:,} resamples"
    if found["estimator"] == OUT_OF_BAG:
        return (
            f"{sentence}. That errs on the poor side, but this model could memorise its patients."
        )
    return f"{sentence}."


def about_instability(result: Result) -> str:
    """Say how far the resamples' models were from the model of all patients."""
    target = result.target
    size = result.instability["mean_difference"] * target.change_factor
    return (
        f"A refit on a resample moves a patient's prediction by {size:.3g}"
        f"{target.change_unit.removeprefix(',')} on average."
    )


def terminal_lines(result: Result) -> Iterator[str]:
    """Yield the lines that a run prints about these matters."""
    if result.instability:
        yield f"Instability: {about_instability(result)}"
    if (size := result.sample_size) and size["is_regression"]:
        yield f"Sample size: {sample_size_verdict(size)} {sample_size_assumptions(size)}"
    if result.odds_ratio_fit:
        yield about_odds_ratios(result.odds_ratio_fit)
