import json
import os
import stat
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lacuna.cli.cache import cache as cache_command
from lacuna.core.errors import LacunaError
from lacuna.core.files import PARTIAL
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
        _, result = evaluate(
            cohort,
            *QUICK["epmd"],
            "features=summary",
            "model.head.folds=2",
            *overrides,
            cache=cache,
        )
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


def test_a_changed_setting_of_the_embedding_reuses_only_the_features(cohort, reused):
    few = cohort.take(cohort.ids[:100])
    reused(few, "features.max_variables=2")
    assert reused(few, "features.max_variables=2", "model.margin=1")[0] == ["features", "features"]


@pytest.mark.exhaustive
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


@pytest.mark.exhaustive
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
    [
        lambda data: data[: len(data) // 2],
        lambda data: b"",
        lambda data: data.replace(b"2", b"3"),
        lambda data: data.replace(b"-\x00\x00\x00\x00\x00", b"-\x00\x00\x00\x63\x00"),  # its method
    ],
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


def test_a_full_disk_costs_only_the_entry(tmp_path, monkeypatch):
    def half_written(value, file):
        file.write(b"PK")
        raise OSError("No space left on device")

    monkeypatch.setattr("lacuna.pipeline.cache.write_state", half_written)
    assert Cache(tmp_path / "cache").fetch("stage", 1, lambda: "result") == "result"
    assert os.listdir("cache") == [".gitignore"]


def test_a_file_edited_while_it_is_read_leaves_no_entry_under_its_old_content(monkeypatch):
    file, load, cache = Path("t.csv"), Table.load, Cache(Path("cache"))
    file.write_text("x,y\n1,5\n")
    with monkeypatch.context() as patch:
        patch.setattr(
            Table, "load", lambda *given: (file.write_text("x,y\n2,5\n"), load(*given))[1]
        )
        with pytest.raises(LacunaError, match="changed while they were read"):
            cache.cohort(Table(path="t.csv"), Window())
    file.write_text("x,y\n1,5\n")
    assert cache.cohort(Table(path="t.csv"), Window()).descriptors["x"].tolist() == [1]


def test_another_version_of_a_library_gets_no_entry(monkeypatch):
    cache, versions = Cache(Path("cache")), version.library_versions()
    cache.fetch("stage", 1, lambda: "old")
    monkeypatch.setattr(version, "library_versions", lambda: versions | {"numpy": "0"})
    assert cache.fetch("stage", 1, lambda: "new") == "new"


def test_one_command_shows_the_size_and_clears_nothing_but_the_cache(capsys):
    cache = Cache(Path(".lacuna_cache"))
    for key in (1, 2):
        cache.fetch("features", key, lambda: np.zeros(125_000))
    (broken_off := cache.folder / f"{PARTIAL}x").mkdir()
    (broken_off / f"cohort-{'0' * 64}.npz").write_bytes(bytes(500_000))
    (cache.folder / "my-own.npz").touch()
    cache_command([])
    assert [line.split() for line in capsys.readouterr().out.splitlines()[:-1]] == [
        ["unfinished", "1", "files", "0.5", "MB"],
        ["features", "2", "files", "2.0", "MB"],
        ["all", "3", "files", "2.5", "MB"],
    ]
    cache_command(["clear", "cache_dir=elsewhere"])
    assert len(os.listdir(cache.folder)) == 5
    cache_command(["clear"])
    assert sorted(os.listdir(cache.folder)) == [".gitignore", "my-own.npz"]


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
