"""Finds which rows are one patient's, when the user has not said, so that no split parts them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from lacuna.sources.tables import identifiers
from lacuna.sources.tables.likeness import Likeness, RowComparison

LABEL = "\0label"  # its name among the columns, which no header can hold
_LEAST_PATIENTS, _MANY_PATIENTS = 15, 40  # fewer values are more likely a category
_LARGEST_SHARE = 0.2  # of the rows, for one patient
_LEAST_COLUMNS = 5  # with fewer, a derived one such as body mass index makes rows look like copies


@dataclass
class Patients:
    """Who each row belongs to.

    Attributes:
        of_rows: For each row, a number that it shares only with the same patient's rows.
        ids: The columns that tell, from the finest, such as an admission's number, to the coarsest.
        measurements: Other columns that tell, since rows that are equal in them are near copies.
    """

    of_rows: np.ndarray
    ids: list[str] = field(default_factory=list)
    measurements: list[str] = field(default_factory=list)

    def notices(self) -> Iterator[str]:
        for name in self.ids:
            yield f"{name} is taken as dataset.patient."
        for name in self.measurements:
            yield (
                f"Rows with the same {name} are often near copies, so they count as one patient's. "
                "If the table has a column of patient ids, name it in dataset.patient."
            )


@dataclass(frozen=True)
class _Key:
    name: str
    is_id: bool
    likeness: float


def find_patients(table: pd.DataFrame, candidates: list[str], dates: list[str]) -> Patients:
    """`table` holds numbers or text, and `candidates` are the columns that may tell patients apart.

    After a column has joined some rows, the search goes on with one row for each group, since that
    column may only number a patient's admissions.
    """
    found, least = Patients(np.arange(len(table))), 0.0
    for name in candidates:
        if identifiers.names_patients(table[name]):
            found = Patients(_joined(found.of_rows, table[name]), [name])
            break
    while True:
        one_each = table.iloc[np.unique(found.of_rows, return_index=True)[1]]
        others = [name for name in candidates if name not in found.ids + found.measurements]
        key = _best_key(one_each, others, dates, by_name=len(one_each) == len(table))
        if key is None or key.likeness < least:
            return found
        joined = _joined(found.of_rows, table[key.name])
        if len(one_each) < len(table) and np.bincount(joined).max() > _LARGEST_SHARE * len(table):
            return found
        found.of_rows, least = joined, key.likeness / 2
        (found.ids if key.is_id else found.measurements).append(key.name)


def _best_key(
    table: pd.DataFrame, candidates: list[str], dates: list[str], by_name: bool
) -> _Key | None:
    """With `by_name`, a column that is plainly an id counts even if its rows are not alike."""
    comparison, keys = None, []
    for name in candidates:
        column = table[name]
        sizes = column.value_counts(sort=False).to_numpy()
        if len(sizes) < 2 or sizes.max() == 1:
            continue
        plainly_an_id = by_name and identifiers.is_id(column)
        if not plainly_an_id and sizes.max() > _LARGEST_SHARE * len(table):
            continue
        if len(sizes) < _LEAST_PATIENTS and not identifiers.is_named_like_an_id(column):
            continue
        comparison = comparison or RowComparison(table)
        likeness = comparison.likeness(column)
        if plainly_an_id:
            is_id = likeness.is_clear or identifiers.has_few_rows_for_a_value(column)
        else:
            is_id = name not in dates and _is_patients_id(column, likeness)
        if is_id:
            keys.append(_Key(name, True, max(likeness.mean, 0)))
        elif len(likeness.by_column) >= _LEAST_COLUMNS and likeness.reached_by(0.75) >= 0.3:
            keys.append(_Key(name, False, likeness.mean))
    best = max((key.likeness for key in keys), default=0)
    good = [key for key in keys if key.likeness >= best / 2]
    return max(good, key=lambda key: (key.is_id, key.likeness), default=None)


def _is_patients_id(column: pd.Series, likeness: Likeness) -> bool:
    count = column.nunique()
    if column.dtype.kind == "f":
        is_consecutive = count >= 0.9 * (column.max() - column.min())
        is_no_measurement = is_consecutive or column.median() >= 1000 or bool(likeness.fixed)
        if not (identifiers.holds_whole_numbers(column) and is_no_measurement):
            return False
    if likeness.reached_by(0.5) >= 0.2:
        return True
    if identifiers.has_few_rows_for_a_value(column) and count >= _MANY_PATIENTS:
        return likeness.is_clear
    # A category that fixes nothing but the label is no id: it gives the label away.
    fixed = likeness.fixed if column.dtype.kind == "f" else likeness.fixed - {LABEL}
    # A hospital's many rows agree in a few columns too, but their outcomes differ.
    least = 0.8 if identifiers.has_few_rows_for_a_value(column) else 0.3
    return bool(fixed) and likeness.by_column.get(LABEL, 0) >= least


def _joined(groups: np.ndarray, column: pd.Series) -> np.ndarray:
    """The groups of rows, merged wherever two of them share a value."""
    codes = column.factorize()[0]
    known, size = codes >= 0, 2 * len(groups)
    ends = groups[known], len(groups) + codes[known]
    links = coo_array((np.ones(known.sum()), ends), (size, size))
    return pd.factorize(connected_components(links, directed=False)[1][groups])[0]
