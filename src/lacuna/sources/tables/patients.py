"""Finds which rows belong to one patient, so that a split never separates them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from lacuna.sources.tables import identifiers
from lacuna.sources.tables.likeness import Likeness, RowComparison

LABEL = "\0label"  # a name for the label's column that no header can hold
# The fewer patients a column would give, the more evidence it needs to count as their id.
_LEAST_PATIENTS, _SOME_PATIENTS, _MANY_PATIENTS = 6, 15, 40
_MOST_SITES, _MOST_TRIED = 100, 8
_VISIT_SUFFIX = r"[-_./ ]+[^-_./ ]*$"
_LARGEST_SHARE = 0.2  # of the rows, for one patient
_LEAST_COLUMNS = 5  # with fewer, a derived one such as body mass index makes rows look like copies


@dataclass
class Patients:
    """The patients that were found in a table, and the columns that showed them.

    Attributes:
        of_rows: For each row, a number that it shares only with the same patient's rows.
        ids: The id columns, from the finest, such as an admission's number, to the coarsest.
        is_whole_id: False if the id is only a part of that column, or holds only within a site.
        measurements: Other columns whose equal values mark rows that are near copies.
    """

    of_rows: np.ndarray
    ids: list[str] = field(default_factory=list)
    measurements: list[str] = field(default_factory=list)
    is_whole_id: bool = True

    def notices(self) -> Iterator[str]:
        """Yield the notices that tell the user how the patients were found."""
        if not (self.ids or self.measurements):
            yield (
                "Each row counts as a different patient, because dataset.patient is not set and "
                "no column looks like a patient's id."
            )
        for name in self.ids:
            how = "" if self.is_whole_id else ", within each site or without its last part"
            yield f"{name} is taken as dataset.patient{how}."
        for name in self.measurements:
            yield (
                f"Rows with the same {name} are often near copies, so they count as one patient's. "
                "If the table has a column of patient ids, name it in dataset.patient."
            )


@dataclass(frozen=True)
class _Key:
    name: str
    values: pd.Series
    is_id: bool
    is_whole: bool
    likeness: float


def find_patients(table: pd.DataFrame, candidates: list[str], dates: list[str]) -> Patients:
    """Find the rows that belong together, in a table whose patient column the user did not name.

    After one column has joined some rows, the search goes on with one row from each group, because
    that column may only number a patient's admissions.

    Args:
        table: All the columns, as numbers or text, with the label under the name `LABEL`.
        candidates: The columns that may tell patients apart.
        dates: The columns that hold dates, which are never taken as ids.
    """
    found, least = Patients(np.arange(len(table))), 0.0
    if name := next((name for name in candidates if identifiers.names_patients(table[name])), None):
        found = Patients(_joined(found.of_rows, table[name]), [name])
    while True:
        one_each = table.iloc[np.unique(found.of_rows, return_index=True)[1]]
        others = [name for name in candidates if name not in found.ids + found.measurements]
        is_first = len(one_each) == len(table)
        key = _best_key(one_each, others, dates, is_first)
        if key is None or key.likeness < least:
            return found
        joined = _joined(found.of_rows, key.values if is_first else table[key.name])
        if not is_first and np.bincount(joined).max() > _LARGEST_SHARE * len(table):
            return found
        found.of_rows, least = joined, key.likeness / 2
        found.is_whole_id &= key.is_whole
        (found.ids if key.is_id else found.measurements).append(key.name)


def _best_key(
    table: pd.DataFrame, candidates: list[str], dates: list[str], is_first: bool
) -> _Key | None:
    """Return the column that best groups the rows by patient, if any does.

    In the first round, an obvious id counts even if its rows are not alike.
    """
    columns = [table[name] for name in candidates]
    derived = _derived_ids(table, [c for c in columns if c.name not in dates]) if is_first else []
    comparison, keys = None, []
    for place, column in enumerate([*columns, *derived]):
        name, sizes = str(column.name), column.value_counts(sort=False).to_numpy()
        if len(sizes) < 2 or sizes.max() == 1:
            continue
        is_whole = place < len(columns)
        plainly_an_id = is_first and is_whole and identifiers.is_id(column)
        is_category = len(sizes) < _LEAST_PATIENTS or sizes.max() > _LARGEST_SHARE * len(table)
        if is_category and not plainly_an_id:
            continue
        comparison = comparison or RowComparison(table)
        likeness = comparison.likeness(column)
        if plainly_an_id:
            is_id = likeness.is_clear or identifiers.has_few_rows_for_a_value(column)
        else:
            is_id = name not in dates and _is_patients_id(column, likeness)
        can_tell = len(sizes) >= _SOME_PATIENTS and len(likeness.by_column) >= _LEAST_COLUMNS
        if is_id or (can_tell and likeness.reached_by(0.75) >= 0.3):
            keys.append(_Key(name, column, is_id, is_whole, max(likeness.mean, 0)))
    best = max((key.likeness for key in keys), default=0)
    good = [key for key in keys if key.likeness >= best / 2]
    return max(good, key=lambda key: (key.is_id, key.is_whole, key.likeness), default=None)


def _derived_ids(table: pd.DataFrame, columns: list[pd.Series]) -> list[pd.Series]:
    """Return ids that no column holds whole: the 34 of `34_v2`, or a number within a site."""
    counts = table.nunique()
    stems = [
        column.str.replace(_VISIT_SUFFIX, "", regex=True)
        for column in columns
        if column.dtype.kind != "f" and counts[column.name] > 0.9 * len(table)
    ]
    numberings = [
        column
        for column in columns
        if column.dtype.kind == "f"
        and _LEAST_PATIENTS <= counts[column.name] == column.max()
        and column.min() == 1
    ]
    sites = counts.index[counts.between(2, _MOST_SITES) & (counts.index != LABEL)]
    sites = sorted(sites, key=lambda name: table[name].dtype.kind == "f")[:_MOST_TRIED]
    return stems + [
        column + table[site].factorize()[0] * column.max()
        for column in numberings[:_MOST_TRIED]
        for site in sites
        if site != column.name
    ]


def _is_patients_id(column: pd.Series, likeness: Likeness) -> bool:
    count, outcome = column.nunique(), likeness.by_column.get(LABEL, 0)
    if column.dtype.kind == "f":
        # Ages are consecutive too, but they start neither at 1 nor above 100.
        is_run = count >= 0.9 * (column.max() - column.min()) and not 1 < column.min() < 100
        is_no_measurement = is_run or column.abs().median() >= 1000 or bool(likeness.fixed)
        if not (identifiers.holds_whole_numbers(column) and is_no_measurement):
            return False
    if count < _SOME_PATIENTS and not identifiers.is_named_like_an_id(column):
        return LABEL in likeness.fixed and len(likeness.fixed) > 1
    if likeness.reached_by(0.5) >= 0.2:
        return True
    # A procedure fixes its specialty, and a hospital its own traits, but their outcomes differ.
    has_few_rows = identifiers.has_few_rows_for_a_value(column)
    if has_few_rows and count >= _MANY_PATIENTS:
        return likeness.is_broad or (bool(likeness.fixed) and outcome >= 0.5)
    # A category that fixes nothing but the label is no id: it gives the label away.
    fixed = likeness.fixed if column.dtype.kind == "f" else likeness.fixed - {LABEL}
    return bool(fixed) and outcome >= (0.8 if has_few_rows else 0.3)


def _joined(groups: np.ndarray, column: pd.Series) -> np.ndarray:
    """Return the groups of rows, merged wherever two of them share a value in the column."""
    codes = column.factorize()[0]
    known, size = codes >= 0, 2 * len(groups)
    ends = groups[known], len(groups) + codes[known]
    links = coo_array((np.ones(known.sum()), ends), (size, size))
    return pd.factorize(connected_components(links, directed=False)[1][groups])[0]
