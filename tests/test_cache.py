import json
import os
import stat
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lacuna.core.errors import LacunaError
from lacuna.core.window import Window
from lacuna.pipeline import version
from lacuna.pipeline.cache import Cache
from lacuna.pipeline.state import fingerprint, from_state, to_state
from lacuna.sources.tables.table import Table
from tests.helpers import QUICK, evaluate, predictions


@pytest.fixture
def reused(tmp_path):
    """Run EP-md, and return the stages that came from the cache and the predictions."""

    def run(cohort, *overrides):
        cache = Cache(tmp_path / "cache")
        _, result = evaluate(cohort, *QUICK["epmd"], "features=summary", *overrides, cache=cache)
        return cache.reused, predictions(result).tolist()

    return run


EVERYTHING = ["features", "features", "embedding", "embedding"]


def test_heads_share_the_label_free_stages(cohort, reused):
    stages, fresh = reused(cohort)
    assert stages == []
    assert reused(cohort) == (EVERYTHING, fresh)
    for head in ["model.head.C=5", "model.representation=embedded", "task=length_of_stay"]:
        stages, other = reused(cohort, head)
        assert stages == EVERYTHING
        assert other != fresh


def test_changed_settings_or_data_are_computed_again(cohort, reused):
    reused(cohort)
    for setting in ["model.margin=1", "seed=1", "scaling.clip=1", "model.graph.neighbours=5"]:
        assert reused(cohort, setting)[0] == ["features", "features"]
    assert reused(cohort, "task.hour=24")[0] == []
    assert reused(replace(cohort, events=cohort.events.assign(value=1.0)))[0] == []


def test_edited_code_neither_reads_nor_leaves_a_stale_entry(tmp_path, monkeypatch):
    source = tmp_path / "package" / "module.py"
    source.parent.mkdir()
    monkeypatch.setattr(version, "_PACKAGE", source.parent)
    cache = Cache(tmp_path / "cache")

    def result(code, running, edited_after_import=False):
        source.write_text(code)
        os.utime(source, (0, version.IMPORTED_AT + (1 if edited_after_import else -1)))
        return cache.fetch("stage", 1, lambda: running)

    assert result("old", running="old") == "old"
    assert result("old", running="not computed") == "old"
    assert result("new", running="still old", edited_after_import=True) == "still old"
    assert result("new", running="new") == "new"


def test_a_changed_file_of_edges_is_read_again(cohort, reused, tmp_path):
    found = []
    for step in (1, 2, 1):
        edges = pd.DataFrame({"source": cohort.ids, "target": np.roll(cohort.ids, step)})
        edges.to_csv(tmp_path / "my edges.csv", index=False)
        found.append(reused(cohort, "model/graph=edges", "model.graph.path=my edges.csv"))
    assert found[1][1] != found[0][1]
    assert found[2] == (EVERYTHING, found[0][1])


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[: len(data) // 2], lambda data: b"", lambda data: data.replace(b"2", b"3")],
)
def test_a_damaged_entry_is_made_again(tmp_path, damage):
    cache = Cache(tmp_path / "cache")
    cache.fetch("stage", 1, lambda: [1, 2])
    [entry] = cache.folder.glob("*.npz")
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.fetch("stage", 1, lambda: "again") == "again"


def test_entries_are_private(tmp_path):
    cache = Cache(tmp_path / "cache")
    cache.fetch("stage", 1, lambda: 1)
    modes = [stat.S_IMODE(p.stat().st_mode) for p in (cache.folder, *cache.folder.glob("*.npz"))]
    assert modes == [0o700, 0o600]


def test_a_cohort_survives_storage(cohort):
    restored = from_state(*to_state(cohort))
    for name in ("episodes", "descriptors", "outcomes", "events", "notes"):
        pd.testing.assert_frame_equal(getattr(restored, name), getattr(cohort, name))
    assert fingerprint(restored) == fingerprint(cohort)


@pytest.mark.parametrize("name", ["pathlib:Path", "lacuna.pipeline.state:Path"])
def test_state_names_only_lacunas_own_classes(name):
    with pytest.raises(LacunaError, match="cannot be stored"):
        from_state(json.dumps({"object": [name, {"dict": []}]}), [])


def test_a_large_file_is_not_hashed_and_an_edit_that_hides_itself_is_still_seen(monkeypatch):
    monkeypatch.setattr("lacuna.pipeline.cache._LARGEST_HASHED", 0)
    monkeypatch.setattr("lacuna.pipeline.cache.file_digest", None)
    cache, file, found = Cache(Path("cache")), Path("t.csv"), []
    for value in (1, 2):
        file.write_text(f"x,y\n{value},5\n")
        os.utime(file, (0, 0))
        for _ in range(2):
            found.append(cache.cohort(Table(path="t.csv"), Window()).descriptors["x"].iloc[0])
    assert (found, len(cache.reused)) == ([1, 1, 2, 2], 2)


def test_text_survives_storage_with_its_gaps():
    frame = pd.DataFrame({"text": ["skipped", "é", None, "", "two\nlines"]})[1:]
    pd.testing.assert_frame_equal(from_state(*to_state(frame)), frame)
    assert fingerprint(frame) != fingerprint(frame.fillna(""))
