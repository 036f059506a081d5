"""EP-md's whole-graph steps beside the paper's loop, on PhysioNet 2012 set a."""

from pathlib import Path

import numpy as np

from benchmarks.figures import Figure
from benchmarks.paper_loop import PaperLoop
from benchmarks.studies import validation_auroc
from benchmarks.timing import profiled, timed
from lacuna.core.blocks import Blocks
from lacuna.features.featuriser import Featuriser
from lacuna.features.scaling import Standardiser
from lacuna.features.series import SEGMENTS, STATISTICS
from lacuna.models.embedded import AttributeScaler
from lacuna.models.epmd import EPMD
from lacuna.models.linear import Linear
from lacuna.sources.physionet2012 import PhysioNet2012
from lacuna.tasks.mortality import Mortality

DATA_SET = "physionet2012"
CV_REPEATS = 5


def mean_validation_auroc(X: np.ndarray, labels: np.ndarray) -> float:
    heads = [Linear(random_state=seed).fit(X, labels) for seed in range(CV_REPEATS)]
    return float(
        np.mean([validation_auroc(head, labels, np.arange(len(labels))) for head in heads])
    )


def head_inputs(model: EPMD, embedded: np.ndarray, blocks: Blocks) -> dict[str, np.ndarray]:
    scale = AttributeScaler(model.dim).fit(embedded).transform
    beside_raw = [
        scale(embedded - model.numeric_part(blocks)),
        blocks.masked().unit_length().matrix(),
    ]
    return {"embedded": scale(embedded), "combined": np.hstack(beside_raw)}


def run(data: Path) -> list[Figure]:
    cohort, task = PhysioNet2012(["a"], [], str(data)).load(), Mortality()
    features = Featuriser(list(SEGMENTS), list(STATISTICS)).fit_transform(task.observed(cohort))
    blocks, labels = Standardiser().fit_transform(features), task.labels(cohort).to_numpy()
    ours, paper = EPMD(accelerator="cpu"), PaperLoop()
    EPMD(steps=1, accelerator="cpu").fit(blocks)  # neither side is timed importing its libraries
    seconds, embedded = timed(lambda: ours.fit_transform(blocks), repeats=3)
    peer_seconds, peer_embedded = timed(lambda: paper.fit_transform(blocks))
    figures = [
        Figure(
            "epmd_speedup",
            peer_seconds / seconds,
            at_least=50,
            peer={
                "paper_loop_seconds": peer_seconds,
                "lacuna_seconds": seconds,
                "paper_loop_loss": paper.curve_[-1],
                "lacuna_loss": ours.curve_[-1],
            },
            profile=profiled(lambda: ours.fit_transform(blocks)),
            method=f"Graph, training and embedding of {len(ours.weights_)} attributes of "
            f"{len(blocks)} stays, on the CPU",
        )
    ]
    found = head_inputs(ours, embedded, blocks), head_inputs(paper, peer_embedded, blocks)
    for name in ("embedded", "combined"):
        auroc, peer_auroc = (mean_validation_auroc(inputs[name], labels) for inputs in found)
        method = f"Mortality in set a, {CV_REPEATS} x 5 folds; the target is the paper's loop's"
        peer = {"paper_loop": peer_auroc}
        figures.append(Figure(f"epmd_val_auroc_{name}", auroc, method, peer_auroc, peer=peer))
    return figures
