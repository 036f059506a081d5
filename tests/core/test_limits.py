"""Past each limit there is a refusal, before the memory or the time is spent."""

import gzip
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from lacuna import api
from lacuna.core import limits
from lacuna.core.window import Window
from lacuna.sources.tables import numbers, sheet
from lacuna.sources.tables.table import Table
from tests import TESTS
from tests.awkward import exhaustive, refused

ROOT = TESTS.parent
# Threads, a GPU and Arrow's own allocator reserve memory that would count against the cap.
ALONE = {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": "", "ARROW_DEFAULT_MEMORY_POOL": "system"}
oversized = pytest.importorskip("tests.oversized", reason="the caps need Unix")
CASES = oversized.CASES
# These are refused quickly, and before any thread, GPU or Arrow array takes much memory.
QUICK = [
    "file", "xlsx", "zip", "far table", "rows", "simulated", "classes", "features",
    "carried forward", "description", "folds", "one-hot", "dense model", "terms", "knn", "mice",
    "missforest", "forests", "draws", "embedding", "neighbours",
]  # fmt: skip
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps the memory")


@on_linux
@pytest.mark.parametrize("name", QUICK)
def test_an_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time(name):
    attempt, message = CASES[name]
    with oversized.capped(), refused(message):
        attempt()


@on_linux
@pytest.mark.exhaustive
def test_every_limit_holds_under_the_caps_in_a_fresh_process():
    child = subprocess.run(
        [sys.executable, ROOT / "tests" / "oversized.py"],
        env=os.environ | ALONE,
        capture_output=True,
        text=True,
    )
    outcomes = dict(map(json.loads, child.stdout.splitlines()))
    assert list(outcomes) == list(CASES), child.stderr
    assert not {
        name: said for name, said in outcomes.items() if not re.search(CASES[name][1], said)
    }


@pytest.mark.parametrize(
    ("overrides", "limit"),
    [
        exhaustive("dataset.episodes", "1,000,000"),
        exhaustive("model.dim", "1,024"),
        exhaustive("model.steps", "1,000,000"),
        ("model.graph.neighbours", "1,024"),
        exhaustive("model/graph=admission_text model.graph.least_words", "1,000,000,000"),
        exhaustive("imputer=gplvm imputer.inducing", "1,024"),
        ("imputer=missforest imputer.trees", "1,000,000"),
        exhaustive("model=svm model.max_exact_rows", "20,000"),
        exhaustive("model=svm model.rank", "20,000"),
        exhaustive("model=lightgbm model.max_trees", "1,000,000"),
        exhaustive("protocol.bootstrap_draws", "1,000,000"),
    ],
)
def test_a_setting_is_taken_up_to_its_limit_and_no_further(overrides, limit):
    most = int(limit.replace(",", ""))
    api.configure(f"{overrides}={most}".split())
    with refused(f"{overrides.rpartition('.')[2]} must be .* to the limit of {limit}, not"):
        api.configure(f"{overrides}={most + 1}".split())


def test_the_work_on_a_wide_table_grows_only_with_its_width():
    """Each column leaves the decimal mark in doubt, and asks the others."""
    calls = []
    for width in (4, 12):
        names = [f"x{column}" for column in range(width)]
        Path("wide.csv").write_text(",".join(names) + "\n" + ",".join(["1.234"] * width))
        with (
            mock.patch.object(numbers, "_evidence", wraps=numbers._evidence) as marks,
            mock.patch.object(sheet, "plain_name", wraps=sheet.plain_name) as spellings,
        ):
            source = Table(path="wide.csv")
            next(source.new_episodes(Window(), source.load().conventions))
        calls.append([marks.call_count, spellings.call_count])
    assert all(wide <= 3 * narrow for narrow, wide in zip(*calls, strict=True))


@pytest.mark.parametrize("held", [5, 6, 100])
def test_a_gzip_file_is_read_whole_however_much_of_it_is_held_at_first(held):
    Path("t.csv.gz").write_bytes(gzip.compress(b"x\n2\n3\n"))
    with mock.patch.object(limits, "UNPACKED_BYTES", held):
        assert Table(path="t.csv.gz").load().descriptors["x"].tolist() == [2, 3]


def test_the_docs_give_each_limit():
    page = (ROOT / "docs" / "limits.md").read_text()
    stated = [each for each in vars(limits).values() if isinstance(each, limits.Limit)]
    assert stated
    assert not [each for each in stated if f"| {each.most:,} {each.unit} |" not in page]
