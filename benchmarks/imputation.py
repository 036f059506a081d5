"""The GPLVM's error and coverage beside its peers', with 20% of held-out cells hidden at random."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.figures import Figure
from benchmarks.peer_environment import run_peer
from lacuna.core.masks import at_random
from lacuna.core.splits import folds_by_patient
from lacuna.imputers.baselines import KNN, MICE, MissForest
from lacuna.imputers.gplvm import GPLVMImputer
from lacuna.imputers.gplvm.warp import Warp
from lacuna.imputers.mean import MeanImputer
from lacuna.sources.physionet2012 import PhysioNet2012
from lacuna.sources.tables.table import Table

DATA_SET = "heart-failure-icu"  # beside physionet2012
VARIABLES = [
    "blood_urea_nitrogen", "creatinine", "diastolic_bp", "fio2", "glucose", "heart_rate",
    "mean_bp", "oxygen_saturation", "ph", "respiratory_rate", "systolic_bp", "temperature",
    "weight",
]  # fmt: skip
MASKS, ENOUGH_CELLS = 3, 100

Fill = Callable[[np.ndarray, np.ndarray], np.ndarray]


def own(imputer) -> Fill:
    return lambda train, test: imputer.fit(train).transform(test)


def foreign(name: str) -> Fill:
    return lambda train, test: run_peer(name, train, test)["filled"]


def warped(fill: Fill) -> Fill:
    """A peer is given the GPLVM's own normalisation of the columns."""

    def fill_scores(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        warps = [Warp.normalising(column[~np.isnan(column)]) for column in train.T]
        scores = (np.column_stack(list(map(Warp.forward, warps, rows.T))) for rows in (train, test))
        return np.column_stack(list(map(Warp.backward, warps, fill(*scores).T)))

    return fill_scores


def one_mask_at_a_time(fill: Fill) -> Fill:
    """For a peer that fits on the test rows, where a row's copies would reveal its cells."""
    return lambda train, test: np.vstack([fill(train, part) for part in np.split(test, MASKS)])


PEERS = {
    "mean": own(MeanImputer()),
    "knn": own(KNN()),
    "knn_warped": warped(own(KNN())),
    "mice": own(MICE()),
    "mice_warped": warped(own(MICE())),
    "missforest_warped": warped(own(MissForest())),
    "miceforest_warped": one_mask_at_a_time(warped(foreign("miceforest"))),
    "gaussian_copula": foreign("copula"),
    "plain_gplvm_warped": own(GPLVMImputer(correlated_noise=False, correct=False, steps=100)),
}
ABLATION = own(GPLVMImputer(correct=False))


def heart_failure(data: Path) -> np.ndarray:
    table = Table(path=str(data / "data01.csv"), id="ID", label="outcome").load().descriptors
    return table.loc[:, table.nunique() > 2].to_numpy()


def physionet(data: Path, name: str) -> np.ndarray:
    events = PhysioNet2012([name], [], str(data.with_name("physionet2012"))).load().events
    merged = events["variable"].astype("str").str.replace("^(arterial|cuff)_", "", regex=True)
    events = events.assign(variable=merged)[merged.isin(VARIABLES)]
    series = events.groupby(["episode_id", "variable"])["value"]
    return np.hstack([series.mean().unstack(), series.std(ddof=0).unstack()])


def compare(name: str, splits: list[tuple[np.ndarray, np.ndarray]]) -> list[Figure]:
    rng, errors = np.random.default_rng(0), {}
    masks, covered = [], []
    for train, test in splits:
        mean, sd = np.nanmean(train, axis=0), np.nanstd(train, axis=0)
        truth = np.tile(test, (MASKS, 1))
        hidden = at_random(truth, 0.2, rng)
        gappy = np.where(hidden, np.nan, truth)
        posterior = GPLVMImputer().fit(train).posterior(gappy)
        low, high = posterior.interval()
        masks.append(hidden)
        covered.append((low <= truth) & (truth <= high))
        fills = {"gplvm": posterior.estimate}
        for peer, fill in (PEERS | {"uncorrected": ABLATION}).items():
            fills[peer] = fill((train - mean) / sd, (gappy - mean) / sd) * sd + mean
        for method, filled in fills.items():
            errors.setdefault(method, []).extend((np.abs(filled - truth) / sd)[hidden])
    mae = {method: float(np.mean(found)) for method, found in errors.items()}
    peers = {peer: mae[peer] for peer in PEERS}
    hidden, inside = np.vstack(masks), np.vstack(covered)
    counts = hidden.sum(axis=0)
    by_column = ((inside & hidden).sum(axis=0) / counts)[counts >= ENOUGH_CELLS]
    method = f"{hidden.sum():,} hidden cells of {hidden.shape[1]} columns, in training SDs"
    best, coverage = min(peers.values()), inside[hidden].mean()
    return [
        Figure(f"imputation_mae_{name}", mae["gplvm"], method, below=best, peer=peers),
        Figure(f"imputation_gain_{name}", 1 - mae["gplvm"] / best, "Below the best peer", 0.05),
        Figure(f"imputation_mae_uncorrected_{name}", mae["uncorrected"], "With correct=false"),
        Figure(f"coverage_floor_{name}", coverage, method, at_least=0.94),
        Figure(f"coverage_ceiling_{name}", coverage, method, below=0.97),
        Figure(f"coverage_worst_column_{name}", by_column.min(), method, at_least=0.9),
    ]


def run(data: Path) -> list[Figure]:
    table = heart_failure(data)
    folds = folds_by_patient(np.arange(len(table)), 5, seed=0)
    return [
        *compare("heart_failure", [(table[train], table[test]) for train, test in folds]),
        *compare("physionet", [(physionet(data, "a"), physionet(data, "b"))]),
    ]
