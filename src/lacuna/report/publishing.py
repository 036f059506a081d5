"""The sentences about a run's sample size and odds ratios, for the terminal and the report."""

from collections.abc import Iterator
from typing import Any

from lacuna.pipeline.odds import fit_in_words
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
        f"{size['parameters']:,} parameters{counted} and a Cox-Snell R squared of "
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


def terminal_lines(result: Result) -> Iterator[str]:
    """Yield the lines that a run prints about these matters."""
    if (size := result.sample_size) and size["is_regression"]:
        yield f"Sample size: {sample_size_verdict(size)} {sample_size_assumptions(size)}"
    if result.odds_ratio_fit:
        yield about_odds_ratios(result.odds_ratio_fit)
