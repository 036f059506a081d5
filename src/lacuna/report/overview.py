"""The sentences of a report's first screen. They also serve a result that has no `question`."""

from lacuna.evaluation.metrics import LOWER_IS_BETTER, metric_name
from lacuna.protocols.result import Result
from lacuna.report.tables import LEAST_EVENTS
from lacuna.report.words import capitalised, limits_in_words

_MEANINGS = {
    "auroc": "Of two patients, one with the outcome and one without, the model gives the first the "
    "higher risk {value:.0%} of the time.",
    "mc_auroc": "The model ranks two patients of different classes the right way round "
    "{value:.0%} of the time.",
    "mae": "On average, a prediction is off by {value:,.2f}{unit}.",
}


def outcome(run: Result) -> str:
    """Return what is predicted, as in "death in hospital"."""
    return run.question.get("outcome") or run.predicts.replace("_", " ") or "the outcome"


def data(run: Result) -> str:
    """Return the name of the data that the model learned from, and of any it was tested on."""
    own = run.question.get("data") or run.source or "the data"
    return f"{own} and {run.question['external']}" if "external" in run.question else own


def title(run: Result) -> str:
    """Return the title of a run's report."""
    verb = "Predicting"
    if run.parent:
        verb = "Validating a model of" if run.is_frozen else "Updating a model of"
    return f"{verb} {outcome(run)}" + (f" ({data(run)})" if run.source else "")


def definition(run: Result) -> str:
    """Return the outcome, with the label's value that counts as the event."""
    event = f", where the event is {run.question['event']}" if "event" in run.question else ""
    return f"{outcome(run)}{event}"


def how_often(run: Result) -> str:
    """Return how the outcome was spread among the scored episodes."""
    return run.target.labels_in_words(run.predictions["label"], f"scored {run.episode_noun}")


def times(runs: dict[str, Result]) -> list[str]:
    """Return when the prediction is made: once if the runs agree on it, and else for each run."""
    known = {name: run.question["time"] for name, run in runs.items() if "time" in run.question}
    if len(known) == len(runs) and len(set(known.values())) == 1:
        return [capitalised(next(iter(known.values())))]
    return [f"{name}: {time}" for name, time in known.items()]


def who(run: Result) -> str:
    """Return how many episodes were studied, with the rules that left any out."""
    rules = run.external_attrition or run.attrition
    (_, read), *later = rules.items()
    counts = list(rules.values())
    applied = [rule for (rule, left), before in zip(later, counts, strict=False) if left < before]
    source = run.question.get("external") or data(run)
    if not applied:
        return f"all {read:,} {run.episode_noun} in {source}"
    kept = f"{counts[-1]:,} of the {read:,} {run.episode_noun} in {source}"
    return f"{kept} (inclusion: {'; '.join(applied)})"


def how_tested(run: Result, subject: str = "The model") -> str:
    """Return which episodes trained the model, and which tested it."""
    noun, train, test = run.episode_noun, run.n["train"], run.n["test"]
    if run.is_frozen:
        return f"{subject} was trained earlier, and scored these {test:,} {noun} unchanged."
    if run.update:
        return (
            f"{subject} was trained earlier. It scored each of these {test:,} {noun} after an "
            f"update on about {train:,} {noun} of other patients here."
        )
    if run.is_cross_validated:
        return (
            f"Each of {test:,} {noun} was scored by a model that learned from about {train:,} "
            f"{noun} of other patients."
        )
    origin = f" in {run.question['data']}" if "external" in run.question else ""
    return (
        f"{subject} learned from {train:,} {noun}{origin}, and was scored on {test:,} held-out "
        f"{noun} of other patients."
    )


def score(run: Result, metric: str = "") -> str:
    """Return a metric with its interval, as in "AUROC 0.865 (0.850 to 0.880)"."""
    metric = metric or run.main_metric
    limits = limits_in_words(run.intervals[metric])
    return f"{metric_name(metric)} {run.metrics[metric]:z.3f} ({limits})"


def corrected_score(run: Result) -> str:
    """Return the main metric as the bootstrap corrected it, if the run has such a figure."""
    if not run.optimism:
        return ""
    metric = run.main_metric
    limits = limits_in_words(run.optimism["intervals"][metric])
    value = run.optimism["corrected"][metric]
    return f"The bootstrap's optimism-corrected {metric_name(metric)} is {value:.3f} ({limits})."


def meaning(run: Result) -> str:
    """Return what the main metric means, and whether it clearly beats the no-skill baseline."""
    metric = run.main_metric
    value, baseline = run.metrics[metric], run.constant_baseline[metric]
    low, high = run.intervals[metric]
    if not run.target.can_score(run.predictions["label"].to_numpy(), run.folds, LEAST_EVENTS):
        verdict = "The events are too few to set that against"
    elif low <= baseline <= high:
        verdict = "That is no different from" if low == high else "The interval includes"
    elif (value < baseline) == (metric in LOWER_IS_BETTER):
        verdict = "That is better than"
    else:
        verdict = "That is worse than"
    plain = _MEANINGS.get(metric, "").format(value=value, unit=run.target.unit)
    return f"{plain} {verdict} the no-skill baseline's {baseline:.3f}.".strip()
