from pathlib import Path

import pandas as pd
import pytest

from lacuna import api
from lacuna.core.errors import LacunaError
from lacuna.core.window import Window
from lacuna.features.featuriser import Featuriser
from lacuna.sources.tables.events import Events
from lacuna.tasks.label import Label
from tests.sources.cases import sampled

STAYS = """\
stay,start,end,age,died
a,2024-03-13 08:00,2024-03-20 08:00,70,1
b,2024-03-14 20:00,2024-03-15 08:00,60,0
"""


def load(events, **settings):
    Path("stays.csv").write_text(STAYS)
    Path("events.csv").write_text(events)
    settings = {"id": "stay", "label": "died", "time": "start"} | settings
    return Events(path="stays.csv", events_path="events.csv", **settings).load(Window(48))


def seen(events, **settings):
    found = Label().observed(load(events, **settings)).events
    return sorted(found[["episode_id", "hour", "variable", "value"]].itertuples(False, None))


def test_each_variable_is_read_as_a_column_of_its_own():
    events = """\
id;time;variable;value
a;-2;NA;141,5
a;1,5;Na;N/A
a;2;dose;12 mg
a;48;Troponin;<0,01
a;48,01;troponin;9
b;0;rhythm;AF
b;1;ventilated;yes
b;2;intubation;
"""
    assert seen(events) == [
        ("a", -2, "na", 141.5),
        ("a", 2, "dose", 12),
        ("a", 48, "troponin", 0.01),
        ("b", 0, "rhythm=af", 1),
        ("b", 1, "ventilated", 1),
        ("b", 2, "intubation", 1),
    ]
    assert "1 events after hour 48 are not used." in load(events).notices


@sampled("line", ["--,----,--------,-----", "--+--+--+--", "-,-,-,-"], quick=[2])
def test_an_sql_clients_dashes_are_no_event(line):
    events = f"id,time,variable,value\n{line}\na,1,hr,80\n\n(1 row affected)\n"
    assert seen(events) == [("a", 1, "hr", 80)]


def test_times_count_from_the_episodes_start():
    events = "stay,time,variable,value\na,13/03/2024 09:30,hr,80\na,15/03/2024 08:01,hr,0\n"
    assert seen(events) == [("a", 1.5, "hr", 80)]
    minutes = "id,time,variable,value\na,90,hr,80\na,2881,hr,0\n"
    assert seen(minutes, time_unit="minutes") == [("a", 1.5, "hr", 80)]


def test_an_event_with_a_bare_date_is_known_once_that_day_has_ended():
    events = "id,time,variable,value\na,2024-03-14,crp,80\na,2024-03-15,crp,300\n"
    assert seen(events) == [("a", 16, "crp", 80)]


@sampled("name", ["events.xlsx", "events.parquet"], quick=[1])
def test_so_is_one_that_a_program_stored_as_midnight(name):
    times = pd.to_datetime(["2024-03-13 09:00", "2024-03-15 00:00"])
    events = pd.DataFrame({"id": "a", "time": times, "variable": ["hr", "tube"], "value": [80, 1]})
    (events.to_excel if name.endswith("xlsx") else events.to_parquet)(name, index=False)
    Path("stays.csv").write_text(STAYS)
    cohort = Events(path="stays.csv", events_path=name, id="stay", time="start").load()
    assert Label().observed(cohort).events["variable"].tolist() == ["hr"]


def test_variables_can_be_dropped_or_declared_categories():
    events = "id,time,variable,value\na,1,Troponin,negative\nb,1,troponin,1\na,1,exit,3\n"
    found = seen(events, categories=["troponin"], drop=["exit", "age"])
    assert [row[2] for row in found] == ["troponin=negative", "troponin=1"]
    with pytest.raises(LacunaError, match="no column 'exits'"):
        load(events, drop=["exits"])


def test_a_variable_in_two_units_is_refused():
    events = "id,time,variable,value,unit\na,1,na,140,mmol/L\na,1,glucose,99,mg/dL\n"
    assert len(seen(events)) == 2
    with pytest.raises(LacunaError, match="row 4, column 'unit': 'mmol/L' differs from this"):
        load(events + "b,1,glucose,5.5,mmol/L\n")


def test_a_variable_with_one_value_is_counted_whatever_the_features():
    cohort = load("id,time,variable,value\na,1,rhythm,AF\na,2,rhythm,AF\n")
    blocks = Featuriser(["all"], ["mean", "sd"]).fit_transform(Label().observed(cohort))
    assert blocks.by_name["rhythm=af"].values.tolist() == [[2], [0]]


def test_an_episode_that_ends_before_the_prediction_is_left_out():
    cohort = load("id,time,variable,value\na,1,hr,80\n", end="end")
    assert Label().eligible(cohort).ids.tolist() == ["a"]
    assert Label(hour=12).eligible(cohort).ids.tolist() == ["a", "b"]
    Path("stays.csv").write_text(STAYS.replace("2024-03-15 08:00", ""))
    ongoing = Events(path="stays.csv", events_path="events.csv", id="stay", time="start", end="end")
    assert Label().eligible(ongoing.load()).ids.tolist() == ["a", "b"]


@sampled(
    ("rows", "settings", "message"),
    [
        ("a,1,hr,80\nc,1,hr,70", {}, "row 3, column 'id': 'c' is not an id in stays.csv"),
        ("c,1,hr,70", {"skip_other_ids": True}, "'c' is not an id in stays.csv"),
        ("a,1,hr,80\na,,hr,70", {}, "row 3, column 'time': '' is not a time"),
        ("a,1,hr,80\na,2,hr,fast", {}, "row 3, column 'value': 'fast' is not a number"),
        ("a,1,w,80 kg\nb,1,w,70 kg\nb,2,w,150 lb", {}, "row 4, .* another unit"),
        ("a,1:30,hr,80", {}, "'1:30' is neither a plain number nor a date"),
        ("a,03/04/2024 10:00,hr,80", {}, "set dataset.day_first"),
        ("a,2024-03-13 10:00,hr,80", {"time": None}, "dataset.time must name the column"),
        ("a,2024-03-13 10:00+02:00,hr,80", {}, "only one of 'time' and 'start' gives time zones"),
        ("a,600,hr,80", {}, "no value by hour 48; check dataset.time_unit"),
    ],
    quick=[2, 5, 7, 8, 9],
)
def test_events_that_would_be_misread_are_refused(rows, settings, message):
    with pytest.raises(LacunaError, match=message):
        load(f"id,time,variable,value\n{rows}\n", **settings)


def test_events_of_other_ids_are_skipped_on_request():
    cohort = load("id,time,variable,value\na,1,hr,80\nc,1,hr,70\n", skip_other_ids=True)
    assert cohort.events["value"].tolist() == [80]
    assert "1 events of unknown episodes were skipped." in cohort.notices


@pytest.mark.usefixtures("quick_store")
def test_a_run_learns_from_early_events_and_never_from_late_ones(cohort):
    died = cohort.ids.to_series() % 2
    died.rename("died").to_csv("stays.csv")
    aurocs = []
    for hour in (48, 48.5):
        noise = cohort.events.groupby("episode_id").head(3).assign(hour=1)
        telling = died.to_frame("value").reset_index().assign(hour=hour, variable="lactate")
        events = pd.concat([noise, telling])
        events.rename(columns={"hour": "time"}).to_csv("events.csv", index=False)
        files = ["dataset.path=stays.csv", "dataset.events_path=events.csv"]
        source = ["dataset=events", *files, "dataset.id=episode_id", "dataset.label=died"]
        source += ["dataset.end=none", "task.hour=48", "dataset.keep=[lactate]"]
        source += ["model=linear", "features=summary", "protocol.bootstrap_draws=5", "report=false"]
        result = api.run(api.configure(source), "out")
        aurocs.append(result.metrics["auroc"])
        assert list(result.giveaways) == ["lactate"] * (hour == 48)
    assert aurocs[0] == 1
    assert aurocs[1] < 0.7
