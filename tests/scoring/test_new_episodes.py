"""Each source, read for a saved model: no outcomes, no rules, and one row as among thousands."""

import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lacuna
from lacuna import LacunaError
from lacuna.core.conventions import Conventions
from lacuna.core.window import Window
from lacuna.pipeline.state import fingerprint
from lacuna.sources import physionet2012
from tests import icu_fixtures, made_up
from tests.helpers import predictions, trained
from tests.sources import test_diabetes130, test_meds, test_physionet2012

ROWS = 120
MIDNIGHT = "2024-03-03 00:00"


def new(source, window=Window(), **known):
    return list(source.new_episodes(window, Conventions(**known)))


def test_physionet_gives_every_record_under_the_path(tmp_path, monkeypatch):
    test_physionet2012.write(tmp_path)
    source = lacuna.PhysioNet2012(path=".", train=["a"], test=[])
    expected = source.load().window(0, 48)
    for name in ("set-a", "set-b"):
        with tarfile.open(f"{name}.tar.gz", "w:gz") as archive:
            archive.add(name)
    shutil.rmtree("set-b")
    Path("Outcomes-a.txt").unlink()
    Path("SHA256SUMS.txt").write_text("abc set-a.tar.gz")
    Path("today.txt").write_text("Time,Parameter,Value\n00:00,RecordID,5\n")
    for month in (1, 2):
        with zipfile.ZipFile(f"set-a.{month}.zip", "w") as archive:
            archive.writestr("record.txt", f"Time,Parameter,Value\n00:00,RecordID,{month}\n")
    [cohort] = new(source)
    assert cohort.ids.tolist() == [1, 2, 5, 7, 8, 9]
    assert fingerprint(cohort.take(expected.ids).window(0, 48)) == fingerprint(expected)
    assert new(lacuna.PhysioNet2012(path="set-a/7.txt"))[0].ids.tolist() == [7]
    monkeypatch.setattr(physionet2012, "RECORDS_PER_SET", 3)
    assert list(map(len, new(source))) == [3, 3]


@pytest.mark.parametrize("name", ["mimic3", "mimic4", "eicu"])
@pytest.mark.exhaustive
def test_an_icu_stay_is_read_while_it_lasts_and_whatever_the_rules_say(tmp_path, name):
    tables, reader = getattr(icu_fixtures, name)(), getattr(lacuna, name.capitalize())
    icu_fixtures.write(tmp_path / "closed", tables)
    expected = reader(path="closed").load().window(0, 48)
    without = {
        table: rows[[column for column in rows if column.lower() not in reader.later_columns]]
        for table, rows in tables.items()
    }
    icu_fixtures.write(tmp_path / "open", without)
    source = reader(path="open", min_age=120)
    [cohort] = new(source)
    assert len(expected.events)
    assert fingerprint(cohort.window(0, 48)) == fingerprint(expected)
    with pytest.raises(LacunaError, match="1 stays have no end"):
        new(source, Window(48, "last"))


def test_diabetes130_needs_no_outcome_and_keeps_every_admission():
    test_diabetes130.ROWS.drop(columns=["readmitted", "patient_nbr"]).to_csv("new.csv", index=False)
    [cohort] = new(lacuna.Diabetes130(path="new.csv"))
    assert cohort.ids.tolist() == list(range(1, 15))


def test_meds_needs_only_prediction_times():
    source = test_meds.write(test_meds.DATA, [(3, test_meds.NOON, True)], [(3, "other")])
    labels = pd.read_parquet("labels/a/0.parquet")
    labels.drop(columns="boolean_value").to_parquet("labels/a/0.parquet")
    [cohort] = new(source, descriptors={"HEIGHT": "numbers"})
    assert cohort.events["value"].tolist() == [135]
    assert cohort.descriptors["HEIGHT"].isna().all()


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """A table each of whose columns would be misread from one row, with its events and model."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("clinic")
    table = pd.DataFrame(
        {
            "stay": np.arange(ROWS) + 100,
            "state": rng.choice(["SD", "NY"], ROWS),
            "start": "2024-03-01 08:00",
            "age": rng.choice([-999, *range(40, 90)], ROWS),
            "ward": rng.choice([1, 2, 3], ROWS),
            "grade": rng.choice(["N", "A", "None"], ROWS),
            "smoker": rng.choice(["Yes", "No", ""], ROWS),
            "stent": rng.choice(["yes", ""], ROWS),
            "weight": [f"{kg} kg" for kg in rng.integers(50, 160, ROWS)],
            "died": rng.integers(2, size=ROWS),
        }
    )
    parts = [
        (
            "Lactate",
            rng.choice(["2024-03-03 00:00", "2024-03-02 09:30"], ROWS),
            rng.random(ROWS) + 1,
        ),
        ("culture", "2024-03-03 00:00", rng.random(ROWS)),  # a bare date, so known too late
        ("culture", "2024-03-02 00:00", rng.random(ROWS)),
        ("intubated", "2024-03-01 10:00", ""),
        ("rhythm", "2024-03-01 10:00", rng.choice(["sinus", "1"], ROWS)),
    ]
    events = pd.concat(
        pd.DataFrame({"stay": table["stay"], "variable": name, "time": time, "value": values})
        for name, time, values in parts
    )
    events = events[(events["variable"] != "intubated") | (events["stay"] % 2 == 0)]
    events["unit"] = np.where(events["variable"] == "Lactate", "mmol/L", "")
    source = lacuna.Events(
        **save(folder, table, events), id="stay", time="start", label="died",
        categories=["ward", "rhythm"], missing=[-999],
    )  # fmt: skip
    result = trained(source, "model=linear", "model.C=10", "features=summary")
    return table.drop(columns="died"), events, result.model, predictions(result)


def save(folder, table, events):
    paths = {"path": str(folder / "stays.csv"), "events_path": str(folder / "events.csv")}
    for rows, path in zip((table, events), paths.values(), strict=True):
        rows.to_csv(path, index=False)
    return paths


def score(model, table, events):
    own = events[events["stay"].isin(table["stay"])]
    return model.score(lacuna.Events(**save(Path(), table, own)))


@pytest.mark.exhaustive
def test_one_row_is_read_as_it_was_among_all(clinic):
    table, events, model, expected = clinic
    for stay in expected.index[:8]:
        found = score(model, table[table["stay"] == stay], events).table["prediction"]
        assert found.to_dict() == pytest.approx({stay: expected[stay]}, abs=1e-9)


def test_order_capitals_and_extras_do_no_harm(clinic):
    table, events, model, expected = clinic
    table = table.iloc[::-1, ::-1].rename(columns={"age": "AGE"}).assign(remark="3 mg", died="?")
    extra = pd.DataFrame({"stay": [100, 101], "variable": "pain", "value": ["3 mg", "12/10"]})
    scores = score(model, table, pd.concat([events, extra.assign(time="2024-03-01 09:00")]))
    np.testing.assert_allclose(scores.table["prediction"][expected.index], expected, atol=1e-9)
    assert scores.table.index.tolist() == table["stay"].tolist()
    assert scores.notices[0] == "Variables that the model does not use: pain."


def test_a_data_frame_is_read_as_the_file_is(clinic):
    table, events, model, expected = clinic
    request = model.request(lacuna.Events(**save(Path(), table, events)))
    raw = table.replace("", None).set_index("stay").assign(events=request["events"].to_numpy())
    for frame in (request, raw):
        found = model.predict(frame)["prediction"]
        np.testing.assert_allclose(found[expected.index], expected, atol=1e-9)


def test_an_unseen_category_is_a_gap_and_is_named(clinic):
    table, events, model, _ = clinic
    unseen, empty = (score(model, table[:3].assign(ward=ward), events) for ward in (9, ""))
    pd.testing.assert_series_equal(unseen.table["prediction"], empty.table["prediction"])
    assert "never saw, taken as gaps: ward (3 of 3 episodes)" in unseen.notices[-1]


@pytest.mark.parametrize("rows", [1, ROWS])
def test_another_unit_is_named(clinic, rows):
    table, events, model, _ = clinic
    is_lactate = events["variable"] == "Lactate"
    for factor in (9, 0.11):
        other = events.assign(value=events["value"].mask(is_lactate, 1.5 * factor))
        notice = score(model, table[:rows], other).notices[-1]
        assert notice.endswith(f"check the units: lactate ({rows} of {rows} episodes).")


def test_a_shift_is_named_though_no_single_value_is_far(clinic):
    table, events, model, _ = clinic
    notice = score(model, table.assign(age=np.arange(ROWS) // 4 + 75), events).notices[-1]
    assert "check the units: age" in notice


def test_a_variable_that_has_vanished_is_named(clinic):
    table, events, model, _ = clinic
    notices = score(model, table, events[events["variable"] != "Lactate"]).notices
    assert "Common in training but never recorded here: lactate." in notices


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda t: t.drop(columns=["age", "stent"]),
            "lacks columns that the model needs: age, stent",
        ),
        (lambda t: t.assign(weight="150 lb"), "weight is in lb, but was in kg"),
        (lambda t: t.assign(age="old"), "row 2, column 'age': 'old' is not a number"),
        (
            lambda t: t.assign(smoker=["yes", "ex"]),
            "row 3, column 'smoker': 'ex' is neither yes nor",
        ),
    ],
)
def test_what_cannot_be_read_is_named(clinic, change, message):
    table, events, model, _ = clinic
    with pytest.raises(LacunaError, match=message):
        score(model, change(table[:2]), events)


@pytest.mark.parametrize(
    ("events", "message"),
    [([{"hour": 1}], "list of records with hour, variable"), ("none", "list of records")],
)
def test_a_malformed_request_is_named(clinic, events, message):
    table, _, model, _ = clinic
    with pytest.raises(LacunaError, match=message):
        model.score(table[:1].assign(events=[events]))
    with pytest.raises(LacunaError, match="no column 'events'"):
        model.score(table[:1])


def test_a_stated_unit_of_an_event_must_be_that_of_training(clinic):
    table, events, model, _ = clinic
    with pytest.raises(LacunaError, match="lactate is in mg/dl, but was in mmol/l"):
        score(model, table, events.replace("mmol/L", "mg/dL"))


def test_events_mean_the_same_however_they_are_spelt(clinic):
    table, _, model, _ = clinic
    table, time = table[:1], "2024-03-01 10:00"

    def from_file(**values):
        rows = pd.DataFrame({"variable": [*values], "value": [*values.values()]})
        return score(model, table, rows.assign(stay=100, time=time))

    def from_frame(*pairs):
        own = [{"hour": 2, "variable": name, "value": value} for name, value in pairs]
        return model.score(table.assign(events=[own], notes="seen today"))

    same = [
        from_file(intubated="", rhythm="sinus"),
        from_file(intubated="Yes", Rhythm="Sinus"),
        from_frame(("Intubated", None), ("Rhythm=Sinus", 1)),
    ]
    nothing = [from_file(), from_file(intubated="no", rhythm="flutter"), from_frame()]
    risks = [scores.table.at[100, "prediction"] for scores in same + nothing]
    assert risks == pytest.approx([risks[0]] * 3 + [risks[3]] * 3)
    assert risks[0] != pytest.approx(risks[3])
    assert "Variables that the model does not use: rhythm=flutter." in nothing[1].notices
    assert "whose records stop long before: 1." in same[0].notices[-1]


def test_a_setting_that_is_given_wins_over_the_runs_even_at_its_default(clinic):
    table, events, model, _ = clinic
    paths = save(
        Path(), table.rename(columns={"stay": "id"}), events.rename(columns={"stay": "id"})
    )
    assert len(model.score(lacuna.Events(**paths, id="id")).table) == ROWS
    with pytest.raises(LacunaError, match="no column 'stay'"):
        model.score(lacuna.Events(**paths))


def test_a_time_of_midnight_is_read_as_in_training_however_many_others_have_it(clinic):
    table, events, model, _ = clinic
    events = events.assign(time=events["time"].mask(events["variable"] == "Lactate", MIDNIGHT))
    alone, together = (score(model, table[:rows], events).table for rows in (1, 20))
    without = score(model, table[:1], events[events["variable"] != "Lactate"]).table
    assert together.at[100, "prediction"] == pytest.approx(alone.at[100, "prediction"])
    assert without.at[100, "prediction"] != pytest.approx(alone.at[100, "prediction"])


def test_each_odd_row_has_its_own_warning(clinic):
    table, events, model, _ = clinic
    table = table[:4].assign(ward=[1, 1, 9, 1])
    in_another_unit = (events["variable"] == "Lactate") & (events["stay"] == 101)
    events = events.assign(value=events["value"].mask(in_another_unit, 88))
    assert score(model, table, events[events["stay"] != 103]).table["warning"].tolist() == [
        "",
        "Far from the training values; check the units: lactate.",
        "Taken as a gap, since training never saw this category: ward.",
        "Nothing was measured in the task's window.",
    ]


@pytest.mark.parametrize("caption", ["Total", "MEAN", "Mean (SD)", "Subtotal:", "All patients"])
@pytest.mark.parametrize("column", ["stay", "state", "name"])
@pytest.mark.parametrize("row", [8, 11])
def test_a_row_of_totals_is_no_patient(clinic, caption, column, row):
    table, events, model, _ = clinic
    table = table[:12].assign(name=list("abcdefghijkl")).astype({column: object})
    table.loc[row, column] = caption
    for read in (
        lambda: score(model, table, events),
        lambda: model.score(table.assign(events=[[]] * 12)),
    ):
        with pytest.raises(LacunaError, match="looks like a summary"):
            read()


@pytest.mark.parametrize("name", ["physionet2012", "eicu"])
@pytest.mark.exhaustive
def test_a_value_that_the_reader_drops_is_in_its_rows_warning(tmp_path, name, monkeypatch):
    getattr(made_up, name)(tmp_path)
    source = getattr(lacuna, {"eicu": "Eicu", "physionet2012": "PhysioNet2012"}[name])(path=".")
    model = trained(source, "model=linear", "features=summary").model
    wrong = made_up.PULSES & (made_up.EVENTS["id"] == 3) & (made_up.EVENTS["time"] < 40)
    events = made_up.EVENTS.assign(value=made_up.EVENTS["value"].mask(wrong, 4800))
    monkeypatch.setattr(made_up, "EVENTS", events)
    (folder := tmp_path / "new").mkdir()
    getattr(made_up, name)(folder)
    warnings = model.score(type(source)(path="new")).table["warning"]
    assert warnings[warnings != ""].to_dict() == {
        3: "Dropped as implausible; check the units: heart_rate."
    }


@pytest.mark.parametrize(
    ("drop", "overrides"), [(["ward"], []), ([], ["features.max_variables=2"])]
)
def test_a_variable_that_the_model_does_not_use_counts_as_it_did_in_training(drop, overrides):
    rng = np.random.default_rng(0)
    stays = pd.DataFrame({"id": range(80), "died": np.arange(80) % 2})
    pulse = pd.DataFrame({"id": np.arange(80).repeat(4), "time": np.tile([1, 3, 6, 9], 80)})
    pulse["value"] = rng.normal(80 + pulse["id"] % 2 * pulse["time"], 6).round()
    late = pd.DataFrame(
        {"id": range(80), "time": rng.integers(10, 23, 80), "variable": "Ward", "value": 1}
    )
    rate = late.assign(
        time=rng.integers(9, 12, 80), variable="rate", value=rng.integers(12, 30, 80)
    )
    stays.to_csv("stays.csv", index=False)
    pd.concat([pulse.assign(variable="pulse"), rate, late]).to_csv("events.csv", index=False)
    files = {"path": "stays.csv", "events_path": "events.csv"}
    source = lacuna.Events(**files, label="died", end="none", drop=drop)
    result = trained(
        source, "model=linear", "model.C=1", "task.hour=24", "features=trends", *overrides
    )
    expected = predictions(result)
    for episodes in (lacuna.Events(**files), lacuna.Events(**files, label="died").load()):
        found = result.model.score(episodes).table["prediction"]
        np.testing.assert_allclose(found[expected.index], expected, atol=1e-6)
