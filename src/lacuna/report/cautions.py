"""What a reader must know before trusting a result's figures."""

from collections.abc import Iterator

from lacuna.evaluation.description import Description
from lacuna.protocols.result import Result

SIMULATED = "Simulated data: these figures are no evidence for a method."
_METRIC_NAMES = {"brier": "Brier score", "mae": "MAE", "mc_auroc": "Multi-class AUROC"}
_BIASED_POOL = 0.45  # a constant's AUROC
_FEW_EVENTS = 10  # below this, a percentile bootstrap is not to be trusted


def metric_name(metric: str) -> str:
    return _METRIC_NAMES.get(metric, metric.upper())


def about_the_data(found: Result | Description) -> Iterator[str]:
    if found.simulated:
        yield SIMULATED
    for name, strength in found.giveaways.items():
        yield (
            f"{name} alone all but gives the label away ({strength:.2f} of 1). "
            "Leave it out, unless it is known at the prediction time."
        )
    yield from found.notices


def cautions(result: Result) -> Iterator[str]:
    yield from about_the_data(result)
    if result.transductive:
        yield "Transductive: the embedding saw held-out episodes, without their labels."
    if any(result.unlinked.values()):
        train, test = result.unlinked["train"], result.unlinked["test"]
        yield f"Episodes with no neighbour: {train:.1%} in training, {test:.1%} held out."
    ranking = result.constant_baseline.get("auroc", result.constant_baseline.get("mc_auroc", 0.5))
    if ranking < _BIASED_POOL:
        yield (
            "The folds differ in prevalence, which lowers the pooled AUROC (see constant). "
            "Read the one in folds."
        )
    rarer = result.predictions["label"].value_counts().min()
    if "mae" not in result.metrics and rarer < _FEW_EVENTS:
        yield f"Held-out episodes with the rarest outcome: {rarer}. The intervals are too narrow."
