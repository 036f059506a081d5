"""What a reader must know before trusting a result's figures."""

from collections.abc import Iterator

from lacuna.evaluation.description import Description
from lacuna.evaluation.giveaways import about_giveaways
from lacuna.evaluation.ranking import can_be_ranked
from lacuna.protocols.result import Result

SIMULATED = "Simulated data: these figures are no evidence for a method."
_METRIC_NAMES = {"brier": "Brier score", "mae": "MAE", "mc_auroc": "Multi-class AUROC"}
_FEW_EVENTS = 10  # below this, a percentile bootstrap is not to be trusted


def metric_name(metric: str) -> str:
    return _METRIC_NAMES.get(metric, metric.upper())


def about_the_data(found: Result | Description) -> Iterator[str]:
    if found.simulated:
        yield SIMULATED
    yield from about_giveaways(found.giveaways)
    yield from found.notices


def cautions(result: Result) -> Iterator[str]:
    yield from about_the_data(result)
    if result.transductive:
        yield "Transductive: the embedding saw held-out episodes, without their labels."
    if any(result.unlinked.values()):
        train, test = result.unlinked["train"], result.unlinked["test"]
        yield f"Episodes with no neighbour: {train:.1%} in training, {test:.1%} held out."
    if result.has_pooled_metrics:
        bias = "AUROC may be too low and its " if result.outcome == "classes" else ""
        yield (
            "An earlier Lacuna pooled the folds' predictions for this result, so its "
            f"{bias}intervals may be too narrow. Run it again for figures within folds."
        )
    if "mae" not in result.metrics:
        yield from _about_the_classes(result)


def _about_the_classes(result: Result) -> Iterator[str]:
    labels = result.predictions["label"]
    ranked = can_be_ranked(labels.to_numpy(), result.folds)
    if not ranked.all():
        yield (
            f"{(~ranked).sum():,} of {len(labels):,} episodes are in folds with only one outcome, "
            "so they add nothing to the AUROC."
        )
    if (rarer := labels[ranked].value_counts().min()) < _FEW_EVENTS:
        yield f"Held-out episodes with the rarest outcome: {rarer}. The intervals are too narrow."
