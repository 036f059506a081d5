"""Statistics of irregular series over segments of their span, for all episodes at once."""

from typing import Literal, get_args

import numpy as np

from lacuna.core.limits import SMALLEST

Segment = Literal["all", "first10", "first25", "first50", "last10", "last25", "last50"]
OfValues = Literal[
    "count", "min", "max", "mean", "sd", "skew", "kurtosis", "median", "max_deviation"
]
OverTime = Literal["sum", "first", "last", "recent", "trend", "since_last"]
Statistic = Literal[OfValues, OverTime]
SEGMENTS: tuple[Segment, ...] = get_args(Segment)
STATISTICS: tuple[Statistic, ...] = get_args(OfValues)

# Shares of the time from a variable's first measurement in an episode to its last.
_SPANS: dict[Segment, tuple[float, float]] = {
    "all": (0, 1),
    "first10": (0, 0.1),
    "first25": (0, 0.25),
    "first50": (0, 0.5),
    "last10": (0.9, 1),
    "last25": (0.75, 1),
    "last50": (0.5, 1),
}
_RECENT_HOURS = 6  # a value this much older weighs 1 / e as much
_TREND_HOURS = 7  # the slope of values that span less is shrunk towards zero
_HOURS_OF_ROUNDING = 1e-9  # a measurement on a segment's edge belongs to the segment


def summarise(
    rows: np.ndarray,
    hours: np.ndarray,
    values: np.ndarray,
    ends: np.ndarray,
    segments: list[Segment],
    statistics: list[Statistic],
) -> np.ndarray:
    """One variable's features, `[n_rows, segments * statistics]`; `rows` places each value.

    `ends` has the hour of each row's last record of any variable. A row without measurements has
    counts of zero and gaps elsewhere.
    """
    n_rows = len(ends)
    features = np.empty((n_rows, len(segments), len(statistics)), np.float32)
    features[:] = [0 if name == "count" else np.nan for name in statistics]
    if len(rows):
        # One sort serves every segment's minimum, median and maximum.
        order = np.lexsort((values, rows))
        rows, hours, values = rows[order], hours[order], values[order]
        starts, counts = _runs(rows)
        elapsed = hours - np.repeat(np.minimum.reduceat(hours, starts), counts)
        span = np.repeat(np.maximum.reduceat(elapsed, starts), counts)
        for position, segment in enumerate(segments):
            begin, end = _SPANS[segment]
            inside = np.flatnonzero(
                (elapsed >= begin * span - _HOURS_OF_ROUNDING)
                & (elapsed <= end * span + _HOURS_OF_ROUNDING)
            )
            runs = _runs(rows[inside])
            found = _statistics(values[inside], *runs)
            if not found.keys() >= set(statistics):
                found |= _over_time(values[inside], hours[inside] - ends[rows[inside]], *runs)
            # Every segment holds the first or the last measurement, so no row drops out.
            features[rows[starts], position] = np.column_stack([found[s] for s in statistics])
    return features.reshape(n_rows, len(segments) * len(statistics))


def _runs(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    starts = np.flatnonzero(np.diff(rows, prepend=-1))
    return starts, np.diff(starts, append=len(rows))


def _statistics(
    values: np.ndarray, starts: np.ndarray, counts: np.ndarray
) -> dict[Statistic, np.ndarray]:
    """Statistics of each run of sorted values. Moments are those of the population."""

    def mean_of(terms: np.ndarray) -> np.ndarray:
        return np.add.reduceat(terms, starts) / counts

    low, high = values[starts], values[starts + counts - 1]
    # Measured from the lowest, values that are equal or all but equal lose nothing to rounding.
    deviation = values - np.repeat(low, counts)
    rise = mean_of(deviation)
    deviation -= np.repeat(rise, counts)
    square = deviation * deviation
    variance = mean_of(square)
    spread = np.where(variance > SMALLEST**2, variance, np.nan)
    return {
        "count": counts,
        "min": low,
        "max": high,
        "mean": low + rise,
        "sd": np.sqrt(variance),
        "skew": mean_of(square * deviation) / (spread * np.sqrt(spread)),
        "kurtosis": mean_of(square * square) / spread**2 - 3,
        "median": (values[starts + (counts - 1) // 2] + values[starts + counts // 2]) / 2,
        "max_deviation": np.maximum(high - low - rise, rise),
    }


def _over_time(
    values: np.ndarray, hours: np.ndarray, starts: np.ndarray, counts: np.ndarray
) -> dict[Statistic, np.ndarray]:
    """`hours` count back from the episode's last record. Values at one time count as their mean."""

    def total(terms: np.ndarray) -> np.ndarray:
        return np.add.reduceat(terms, starts, dtype=float)

    def weighted(weights: np.ndarray) -> np.ndarray:
        return total(weights * values) / total(weights)

    first, last = np.minimum.reduceat(hours, starts), np.maximum.reduceat(hours, starts)
    centred = hours - np.repeat(total(hours) / counts, counts)
    return {
        "sum": total(values),
        "first": weighted(hours == np.repeat(first, counts)),
        "last": weighted(hours == np.repeat(last, counts)),
        "recent": weighted(np.exp((hours - np.repeat(last, counts)) / _RECENT_HOURS)),
        "trend": total(centred * values) / (total(centred**2) + _TREND_HOURS**2),
        "since_last": -last,
    }
