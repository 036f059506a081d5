"""Reading MIMIC-III beside a bare DuckDB scan, on made-up files in the full release's format."""

import gzip
import statistics
import sys
import tempfile
from pathlib import Path

import duckdb

from benchmarks.figures import Figure
from benchmarks.mimic_files import FULL_CHART_ROWS, write_release
from benchmarks.timing import profiled, timed, with_peak_memory
from lacuna.core.window import Window
from lacuna.pipeline.cache import Cache
from lacuna.pipeline.state import fingerprint
from lacuna.sources.icu.mimic3 import Mimic3
from lacuna.sources.icu.release import BUFFER_BYTES

DATA_SET = None
SIZES = {"3m": 3_000_000, "30m": 30_000_000}
REPEATS = 5
LOAD = """
import sys
from pathlib import Path
from lacuna.core.window import Window
from lacuna.pipeline.cache import Cache
from lacuna.sources.icu.mimic3 import Mimic3
Cache(Path(sys.argv[2])).cohort(Mimic3(path=sys.argv[1], min_age=float(sys.argv[3])), Window())
"""


def bare_scan(folder: Path) -> int:
    """All files in one query, the dialect and buffer given, and no cell converted."""
    counts = []
    for file in sorted(folder.glob("*.csv.gz")):
        with gzip.open(file, "rt") as lines:
            columns = dict.fromkeys(next(lines).strip().replace('"', "").split(","), "VARCHAR")
        counts.append(f"""SELECT count(*) AS n FROM read_csv('{file}', columns = {columns},
            auto_detect = false, header = true, delim = ',', quote = '"', escape = '"',
            buffer_size = {BUFFER_BYTES})""")
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        return database.sql(f"SELECT sum(n) FROM ({' UNION ALL '.join(counts)})").fetchall()[0][0]


def measure(name: str, folder: Path) -> tuple[list[Figure], float]:
    source, cache = Mimic3(path=str(folder)), folder / "cache"
    scans, loads = [], []
    for _ in range(REPEATS):  # in turns, so that a busy spell slows both
        scans.append(timed(lambda: bare_scan(folder))[0])
        seconds, cohort = timed(lambda: source.load(Window()))
        loads.append(seconds)
    scan, load = statistics.median(scans), statistics.median(loads)
    _, peak = with_peak_memory([sys.executable, "-c", LOAD, folder, cache, "18"])
    _, few = with_peak_memory([sys.executable, "-c", LOAD, folder, cache, "91"])
    Cache(cache).cohort(source, Window())
    warm, _ = timed(lambda: fingerprint(Cache(cache).cohort(source, Window())), REPEATS)
    method = (
        f"{SIZES[name]:,} chart rows; kept {len(cohort.events):,} events, "
        f"{len(cohort.notes):,} notes"
    )
    return [
        Figure(
            f"ingest_over_scan_{name}",
            load / scan,
            method,
            below=1.5,
            peer={"scan_seconds": scan, "lacuna_seconds": load},
            profile=profiled(lambda: source.load(Window())),
        ),
        Figure(
            f"ingest_peak_gb_{name}", peak, method, peer={"keeping_a_twentieth_of_the_stays": few}
        ),
        Figure(
            f"ingest_cached_seconds_{name}",
            warm,
            "Reading the cached cohort, and its fingerprint",
            below=1,
        ),
    ], peak


def run() -> list[Figure]:
    figures, peaks = [], []
    for name, rows in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            write_release(Path(folder), rows)
            found, peak = measure(name, Path(folder))
        figures += found
        peaks.append(peak)
    (small, large), (low, high) = SIZES.values(), peaks
    projected = high + (high - low) * (FULL_CHART_ROWS - large) / (large - small)
    method = f"The line through the two measured peaks, at {FULL_CHART_ROWS:,} chart rows"
    return [*figures, Figure("ingest_peak_gb_projected", projected, method, below=8)]
