"""Training stops at a predictor that gives the label away, and at events that may."""

import numpy as np
import pandas as pd
import pytest

from lacuna import LacunaError, api
from tests.awkward import exhaustive
from tests.inspection.test_describe import suspects
from tests.sources import test_meds

pytestmark = pytest.mark.usefixtures("quick_store")
ROWS = 400
_rng = np.random.default_rng(0)
DIED, NOISE = (_rng.random(ROWS) < 0.3).astype(int), _rng.normal(size=ROWS).round(2)
HALF = _rng.random(ROWS) < 0.5
CAUSES = _rng.choice(["heart", "lung", "cancer"], ROWS)
LEAKS = {
    "values": np.where(DIED, "expired", "home"),
    "many values": [f"{died} place {row % 13}" for row, died in enumerate(DIED)],
    "gaps": np.where(DIED, CAUSES, None),
    "gaps in half of the dead": np.where(DIED & HALF, CAUSES, None),
    "none for a gap": np.where(DIED & HALF, CAUSES, "none"),
    "a tick for half of the dead": np.where(DIED & HALF, "yes", ""),
    "gaps in half of the living": np.where(~DIED & HALF, NOISE, np.nan),
}
QUICK = ["model=linear", "report=false", "save_model=false", "protocol.bootstrap_draws=5"]
TABLE = ["dataset=table", "dataset.path=t.csv", "dataset.label=died"]


def run(*overrides):
    return api.run(api.configure([*overrides, *QUICK]), "out")


@pytest.mark.parametrize("leak", LEAKS)
def test_each_kind_of_leak_is_found(leak):
    assert list(suspects({"age": NOISE[::-1], "exit": LEAKS[leak]}, DIED)) == ["exit"]


@pytest.mark.parametrize("leak", ["gaps", *map(exhaustive, sorted(LEAKS.keys() - {"gaps"}))])
def test_training_stops_until_the_column_is_dropped_or_kept(leak):
    columns = {"age": NOISE[::-1], "At exit": LEAKS[leak], "died": DIED}
    pd.DataFrame(columns).to_csv("t.csv", index=False)
    with pytest.raises(LacunaError, match=r"^At exit: alone .*drop=\['At exit'\].*keep=\['At exit"):
        run(*TABLE)
    assert run(*TABLE, "dataset.drop=['At exit']").giveaways == {}
    assert list(run(*TABLE, "dataset.keep=['at exit']").giveaways) == ["At exit"]


def test_a_search_stops_too_but_describe_and_impute_only_name_it():
    pd.DataFrame({"age": NOISE, "exit": LEAKS["gaps"], "died": DIED}).to_csv("t.csv", index=False)
    with pytest.raises(LacunaError, match="exit: alone all but gives"):
        api.run_trial(api.configure([*TABLE, *QUICK]), "out")
    assert list(api.describe(api.configure(TABLE)).giveaways) == ["exit"]
    notices = api.impute(api.configure([*TABLE, "imputer=mean", "out=filled.csv"]))
    assert notices[0].startswith("exit alone all but gives the label away")


def test_a_test_that_the_sick_get_more_often_gives_nothing_away():
    ordered = _rng.random(ROWS) < np.where(DIED, 0.7, 0.05)
    assert suspects({"lactate": np.where(ordered, NOISE, np.nan)}, DIED) == {}


@pytest.mark.exhaustive
def test_a_meds_code_is_dropped_or_kept_under_the_name_that_the_refusal_gives():
    data = [(s, test_meds.NOON, "GO//HOSPICE" if s % 2 else "WARD", None) for s in range(80)]
    data += [(s, test_meds.NOON, "PULSE", NOISE[s]) for s in range(80)]
    source = test_meds.write(data, [(s, test_meds.NOON, s % 2 == 1) for s in range(80)])
    meds = ["dataset=meds", f"dataset.path={source.path}"]
    meds += [f"dataset.labels_path={source.labels_path}"]
    with pytest.raises(LacunaError, match="gives the label away") as refusal:
        run(*meds)
    drop, keep = (w.rstrip(".") for w in str(refusal.value).split() if w.startswith("dataset."))
    assert run(*meds, drop).giveaways == {}
    assert run(*meds, keep).metrics["auroc"] == 1


@pytest.mark.exhaustive
def test_events_need_their_end_and_hour_and_then_silence_tells_nothing():
    """Most of the dead, and some others, are gone by hour 20. Every value is noise."""
    ends = np.where(_rng.random(ROWS) < np.where(DIED, 0.7, 0.1), 20, 100)
    pd.DataFrame({"died": DIED, "left": ends, "age": NOISE}).to_csv("s.csv", index_label="id")
    rows = [(id, hour) for id in range(ROWS) for hour in range(0, min(ends[id], 48), 4)]
    events = pd.DataFrame(rows, columns=["id", "time"]).assign(variable="pulse")
    events.assign(value=_rng.normal(80, 9, len(rows)).round()).to_csv("e.csv", index=False)
    files = ["dataset.path=s.csv", "dataset.events_path=e.csv", "dataset.label=died"]
    events = ["dataset=events", *files, "protocol=cv"]
    for given, needs in {
        (): "task.hour, .*; and dataset.end",
        ("task.hour=48",): "dataset.end, .*dataset.end=none$",
        ("dataset.end=left",): "task.hour, [^;]*$",
    }.items():
        with pytest.raises(LacunaError, match=f"training on events needs {needs}"):
            run(*events, *given)
    result = run(*events, "task.hour=48", "dataset.end=left")
    assert result.n["test"] == (ends == 100).sum()
    assert result.intervals["auroc"][0] < 0.5
    for unknown in (np.nan, 999):
        stays = pd.read_csv("s.csv").assign(out=np.where(DIED, unknown, ends))
        stays.to_csv("open.csv", index=False)
        with pytest.raises(LacunaError, match=r"have no end, .* records stop before hour 24"):
            run(*events, "task.hour=48", "dataset.end=out", "dataset.path=open.csv")
    stated = run(*events, "task.hour=48", "dataset.end=none", "dataset.drop=[left]")
    assert stated.intervals["auroc"][0] > 0.6
    assert any(f"of {(ends == 20).sum()} episodes stop before" in n for n in stated.notices)
    assert api.describe(api.configure(events)).attrition["left"].iloc[-1] == ROWS
