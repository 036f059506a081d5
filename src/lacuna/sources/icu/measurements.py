"""Turns the rows of mapped items into events, one for each measurement, in standard units."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lacuna.sources.groupings import Groupings
from lacuna.sources.icu.items import GCS_PARTS, TO_CANONICAL, number_in, recorded
from lacuna.sources.variables import as_ranges, split_implausible

_OCCASION = ["episode_id", "variable", "hour"]

KeptAndDropped = tuple[pd.DataFrame, pd.DataFrame]  # events


@dataclass
class Measurements:
    """Converts a database's rows to events, a batch at a time.

    Attributes:
        items: The item map.
        wanted: The variables that the user chose, or None for all.
        limits: Each variable's plausible range.
        groupings: The rules that turn charted texts into numbers.
    """

    items: pd.DataFrame
    wanted: list[str] | None
    limits: pd.DataFrame
    groupings: Groupings

    def __post_init__(self) -> None:
        self.variables = recorded(self.items)

    def of_batch(self, batch: pa.RecordBatch) -> KeptAndDropped:
        """Return a batch's plausible events, and those dropped as implausible.

        The batch has the columns `episode_id`, `item` (a position in the item map), `hour`,
        `known_hour`, `number` and `text`.
        """
        batch = batch.filter(pc.field("number").is_valid() | pc.field("text").is_valid())
        item = batch["item"].to_numpy()
        value = batch["number"].to_numpy(zero_copy_only=False, writable=True)
        self._read_texts(batch["text"], item, value)
        units = self.items["unit"].to_numpy()
        for unit in set(units) - {""}:
            rows = np.flatnonzero((units == unit)[item])
            # Rounded, so that a reading entered in two units comes out equal.
            value[rows] = TO_CANONICAL[unit](value[rows]).round(6)
        codes = self.variables.get_indexer(self.items["variable"])[item]
        events = {name: batch[name].to_numpy() for name in ("episode_id", "hour", "known_hour")} | {
            "variable": pd.Categorical.from_codes(codes, self.variables),
            "value": value,
            "rank": self.items["rank"].to_numpy(np.int8)[item],
        }
        return split_implausible(pd.DataFrame(events, copy=False), as_ranges(self.limits))

    def _read_texts(self, texts: pa.Array, item: np.ndarray, value: np.ndarray) -> None:
        """Overwrite `value` where a text can be read, since "120/80" holds two variables."""
        rows = np.flatnonzero(texts.is_valid().to_numpy(zero_copy_only=False))
        coded, variables = texts.drop_null().dictionary_encode(), self.items["variable"].tolist()
        words, n_items = coded.dictionary.to_pylist(), len(self.items)
        pair_of_row, pairs = pd.factorize(coded.indices.to_numpy() * np.int64(n_items) + item[rows])
        numbers = [
            number_in(words[pair // n_items], variables[pair % n_items], self.groupings)
            for pair in pairs
        ]
        read = np.array(numbers, float)[pair_of_row]
        value[rows] = np.where(np.isnan(read), value[rows], read)

    def joined(self, parts: list[KeptAndDropped]) -> KeptAndDropped:
        """Join the batches' results, remove copies of a measurement, and add coma totals.

        It empties `parts`, to free their memory before the events are sorted.
        """
        events, dropped = (pd.concat(own, ignore_index=True) for own in zip(*parts, strict=True))
        parts.clear()
        events = _without_copies(events)
        if "gcs_total" in self.variables:
            events = pd.concat([events, _coma_totals(events)], ignore_index=True)
        if self.wanted is not None and len(helpers := self.variables.difference(self.wanted)):
            events = events[~events["variable"].isin(helpers)].reset_index(drop=True)
            events["variable"] = events["variable"].cat.remove_categories(helpers)
        return events, dropped


def _without_copies(events: pd.DataFrame) -> pd.DataFrame:
    """At one time, only a variable's best-ranked items count, and each value once.

    The result is sorted, so it does not depend on the order of rows or threads.
    """
    occasion = pd.factorize(events["episode_id"], sort=True)[0]
    occasion = occasion * len(events["variable"].cat.categories) + events["variable"].cat.codes
    hour, distinct = pd.factorize(events["hour"], sort=True)
    occasion = occasion.to_numpy() * len(distinct) + hour
    order = np.argsort(occasion)
    first = np.diff(occasion[order], prepend=-1) != 0
    # Most occasions have one row, and only the others need sorting by more keys.
    shared = np.flatnonzero(~(first & np.roll(first, -1)))
    rank, value, known = (events[name].to_numpy() for name in ("rank", "value", "known_hour"))
    rows = order[shared]
    rows = rows[np.lexsort((known[rows], value[rows], rank[rows], occasion[rows]))]
    leads = first[shared]
    best = rank[rows][leads][leads.cumsum() - 1]
    copy = (rank[rows] > best) | (~leads & (value[rows] == np.roll(value[rows], 1)))
    order[shared] = rows
    return events.drop(columns="rank").take(np.delete(order, shared[copy])).reset_index(drop=True)


def _coma_totals(events: pd.DataFrame) -> pd.DataFrame:
    """Return the sum of the coma scale's three parts, wherever no total was charted with them."""
    scale = events[events["variable"].isin([*GCS_PARTS, "gcs_total"])]
    scale = scale[~scale.duplicated(_OCCASION)]  # of two conflicting scores, the lower
    # A charted total counts for so much that no three rows with one make up three parts.
    scale = scale.assign(parts=np.where(scale["variable"] == "gcs_total", -1, 1))
    totals = scale.groupby(["episode_id", "hour"], as_index=False).agg(
        known_hour=("known_hour", "max"), value=("value", "sum"), parts=("parts", "sum")
    )
    totals = totals[totals.pop("parts") == len(GCS_PARTS)]
    return totals.assign(variable=pd.Series("gcs_total", totals.index, events["variable"].dtype))
