"""Divisions of rows that keep each patient on one side."""

import numpy as np
import pandas as pd

from lacuna.core import limits
from lacuna.core.errors import LacunaError

Split = tuple[np.ndarray, np.ndarray]


def folds_by_patient(
    patients: np.ndarray, folds: int, seed: int, strata: np.ndarray | None = None
) -> list[Split]:
    """(training rows, held-out rows) for each fold; every row is held out once."""
    rank, count = _shuffled_rank(patients, seed, strata)
    if count < folds:
        raise LacunaError(f"{folds} folds need at least {folds} patients, but there are {count}")
    limits.MATRIX.check(folds * len(rank), f"the rows of {folds:,} folds", "use fewer folds")
    return [_split(rank % folds == fold) for fold in range(folds)]


def fold_numbers(splits: list[Split]) -> np.ndarray:
    """For each row, the position of the split that holds it out."""
    numbers = np.empty(sum(map(len, splits[0])), int)
    for number, (_, held_out) in enumerate(splits):
        numbers[held_out] = number
    return numbers


def holdout_by_patient(patients: np.ndarray, share: float, seed: int) -> Split:
    """(training rows, held-out rows), with `share` of the patients held out."""
    rank, count = _shuffled_rank(patients, seed, None)
    return _split(rank < round(share * count))


def _shuffled_rank(
    patients: np.ndarray, seed: int, strata: np.ndarray | None
) -> tuple[np.ndarray, int]:
    """Each row's patient's place in a random order, one stratum after another."""
    codes, distinct = pd.factorize(patients, sort=True)
    order = np.random.default_rng(seed).permutation(len(distinct))
    if strata is not None:
        # A patient with several classes is dealt with the rarest, which is the one to spread.
        _, stratum, sizes = np.unique(strata, return_inverse=True, return_counts=True)
        rarity = np.argsort(np.argsort(sizes, kind="stable"))[stratum]
        rarest = pd.Series(rarity).groupby(codes).min().to_numpy()
        order = order[np.argsort(rarest[order], kind="stable")]
    return np.argsort(order)[codes], len(distinct)


def _split(held_out: np.ndarray) -> Split:
    return np.flatnonzero(~held_out), np.flatnonzero(held_out)


def stratified_sample(strata: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """`size` rows, in order, with each stratum's share of them rounded up or down by chance.

    Of two strata, the smaller gives at least three rows, or cross-validation would have too few.
    """
    shuffled = rng.permutation(len(strata))
    ordered = shuffled[np.argsort(strata[shuffled], kind="stable")]
    sizes = np.unique(strata, return_counts=True)[1]
    ends = np.floor(sizes.cumsum() * size / len(strata) + rng.random()).astype(int)
    if len(sizes) == 2:
        ends[0] = np.clip(ends[0], min(3, sizes[0]), size - min(3, sizes[1]))
    places = zip(sizes.cumsum() - sizes, np.diff(ends, prepend=0), strict=True)
    return np.sort(np.hstack([ordered[start : start + count] for start, count in places]))
