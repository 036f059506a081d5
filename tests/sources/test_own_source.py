"""A user's own source is one class with a `load`."""

from dataclasses import dataclass

import pytest

from lacuna.core.conventions import Conventions
from lacuna.core.window import Window
from lacuna.pipeline.cache import Cache
from lacuna.sources.base import Source
from lacuna.sources.simulated import Simulated
from tests.sources.cases import sampled


class Plain(Source):
    def __init__(self, size, seed=0):
        self.size, self.seed = size, seed

    def load(self, window):
        return Simulated(self.size, self.seed).load(window)


@dataclass
class AsDataclass(Source):
    size: int
    seed: int = 0
    load = Plain.load


@dataclass(frozen=True)
class Frozen(Source):
    size: int
    seed: int = 0
    load = Plain.load


@sampled("kind", [Plain, AsDataclass, Frozen], quick=[0])
def test_a_subclass_needs_only_load(kind, tmp_path):
    source = kind(5, seed=1)
    assert source.given == ["size", "seed"]
    assert (source.files(), source.outcomes, source.episode_noun) == ([], ("label",), "episodes")
    assert [len(part) for part in source.new_episodes(Window(), Conventions())] == [5]
    assert [len(Cache(tmp_path).cohort(kind(size), Window())) for size in (5, 6)] == [5, 6]


def test_a_subclass_without_load_cannot_be_made():
    with pytest.raises(TypeError, match="load"):
        type("Unfinished", (Source,), {})()
