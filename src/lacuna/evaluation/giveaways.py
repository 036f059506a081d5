"""Finds the columns that, each on its own, all but give the label away."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from lacuna.core.cohort import Cohort
from lacuna.core.privacy import LEAST_PATIENTS
from lacuna.features.notes import bag, count_words

THRESHOLD = 0.9  # of the AUROC or, for a numeric label, the rank correlation
_STANDARD_ERRORS = 3.5  # below this, a small cohort reaches the threshold by chance
_MAX_ROWS, _MAX_CODES, _BINS, _FOLDS = 20_000, 1_000, 20, 5
Column = tuple[Any, pd.Series]  # with its name


def giveaways(observed: Cohort, labels: pd.Series) -> dict[str, float]:
    """The strength of each such descriptor or variable, strongest first."""
    if len(labels) > _MAX_ROWS:
        labels = labels.sample(_MAX_ROWS, random_state=0)
    if numeric := labels.dtype.kind == "f":
        targets = [rankdata(labels)]
    else:
        classes = sorted(labels.unique())
        targets = [(labels == name).to_numpy(float) for name in classes[len(classes) == 2 :]]
    patients = observed.patients.loc[labels.index]
    folds = pd.factorize(patients)[0] % _FOLDS

    def strong(columns: Iterable[Column]) -> list[tuple[str, pd.Series, float]]:
        return [
            (name, column, strength)
            for name, column in columns
            if (strength := _strength(column.reindex(labels.index), targets, folds, numeric))
        ]

    named = [(name, strength) for name, _, strength in strong(observed.descriptors.items())]
    variables = strong(_variables(observed, labels.index))
    rare = observed.rare_variables() if variables else set()  # a pass over all events
    for name, _, strength in variables:  # a category's level is a cell, and may be private
        named.append(("a rare variable" if name in rare else name.partition("=")[0], strength))
    for name, held, strength in strong(_codes(observed, labels.index)):
        is_rare = patients[held > 0].nunique() < LEAST_PATIENTS
        named.append(("a rare code" if is_rare else name, strength))
    found: dict[str, float] = {}
    for name, strength in named:
        if strength > found.get(name, 0):
            found[name] = round(strength, 3)
    return dict(sorted(found.items(), key=lambda pair: -pair[1]))


def _variables(observed: Cohort, ids: pd.Index) -> Iterator[Column]:
    """Each one's mean and last value in an episode."""
    events = observed.events[observed.events["episode_id"].isin(ids)]
    for name, own in events.groupby("variable"):
        values = own.sort_values("hour", kind="stable").groupby("episode_id")["value"]
        yield from ((str(name), values.agg(summary)) for summary in ("mean", "last"))


def _codes(observed: Cohort, ids: pd.Index) -> list[Column]:
    """Whether an episode has each of the commonest codes, which a source gives as words."""
    notes = observed.notes[
        (observed.notes["type"] == "code") & observed.notes["episode_id"].isin(ids)
    ]
    words = count_words(notes["text"])
    rows = ids.get_indexer(notes["episode_id"].array)
    held = bag(words, rows, len(ids), np.ones(len(rows), bool)).values.sign().tocsc()
    return [
        (f"the code {words.columns[word]}", pd.Series(held[:, [word]].toarray()[:, 0], ids))
        for word in np.argsort(-held.sum(axis=0), kind="stable")[:_MAX_CODES]
    ]


def _strength(column: pd.Series, targets: list, folds: np.ndarray, numeric: bool) -> float:
    """By the column's order, or by its levels, of which a gap is one."""
    strengths, levels = [], column
    if pd.api.types.is_numeric_dtype(column):
        present = column.notna().to_numpy()
        if present.mean() >= 0.5:
            ranks = rankdata(column[present])
            for target in targets:
                strengths += [_score(r, target[present], numeric) for r in (ranks, -ranks)]
        if column.nunique() > _BINS:
            levels = column.rank(pct=True) * _BINS // 1
    codes = pd.factorize(levels, use_na_sentinel=False)[0]
    for target in targets:
        strengths.append(_score(rankdata(_level_means(codes, target, folds)), target, numeric))
    return max(strengths)


def _level_means(codes: np.ndarray, target: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """The target's mean at each row's level, in the other folds."""
    cells, size = codes * _FOLDS + folds, (codes.max() + 1) * _FOLDS
    sums, counts = (np.bincount(cells, w, size).reshape(-1, _FOLDS) for w in (target, None))
    sums, counts = (total.sum(axis=1, keepdims=True) - total for total in (sums, counts))
    return ((sums + target.mean()) / (counts + 1))[codes, folds]


def _score(ranks: np.ndarray, target: np.ndarray, numeric: bool) -> float:
    if not (ranks.std() and target.std()):
        return 0.0
    correlation = np.corrcoef(ranks, target)[0, 1]
    if correlation * np.sqrt(len(ranks) - 1) < _STANDARD_ERRORS:
        return 0.0
    strength, count = correlation, len(ranks)
    if not numeric:
        strength = 0.5 + (ranks[target == 1].mean() - ranks[target == 0].mean()) / len(ranks)
        count = min(target.sum(), len(ranks) - target.sum())
    error = np.sqrt(abs(strength * (1 - strength)) / count)
    return float(strength) if strength - error >= THRESHOLD else 0.0
