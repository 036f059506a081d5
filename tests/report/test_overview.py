"""What a report's first screen and its TRIPOD+AI appendix say of each kind of run."""

import re
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import lacuna
from lacuna.protocols.account import about_the_data
from lacuna.protocols.result import Result
from lacuna.report import overview
from lacuna.report.page import report_run
from lacuna.tasks.label import Label
from tests import TESTS
from tests.awkward import exhaustive
from tests.helpers import evaluate, write_table
from tests.protocols.test_elsewhere import elsewhere, hospital, model_of
from tests.report.test_page import Page


def texts(result):
    """The words of the result's report and of its appendix."""
    with mock.patch("lacuna.report.figures.draw", return_value=[]):
        report_run(result, "", Path())
    pages = Page("report.html"), Page("tripod.html")
    return [" ".join(page.text.rpartition("}")[2].split()) for page in pages]


def test_the_appendix_has_all_27_items_and_fills_those_that_a_run_knows(result):
    texts(result)
    page = Path("tripod.html").read_text()
    items = dict(re.findall(r'<dt id="item-(\w+)">.*?<dd>(.*?)</dd>', page, re.DOTALL))
    assert {int(re.sub("[a-z]", "", number)) for number in items} == set(range(1, 28))
    filled = {number for number, text in items.items() if "To write" not in text}
    assert filled >= {"7", "9a", "9b", "10", "11", "12a", "12c", "13", "15", "20a", "21", "23a"}
    assert filled.isdisjoint({"1", "2", "3", "4", "17", "19", "25", "26", "27"})
    assert f"minimum of {result.sample_size['minimum']:,}" in items["10"]
    assert overview.score(result) in items["23a"]
    assert not re.search(r"[a-z]\.[A-Z]", page)  # as where a template drops a space


@pytest.mark.parametrize(
    ("labels", "positive", "event"),
    [
        (["alive", "Died"], None, "“Died”"),
        (["no", "yes"], None, "1 (or yes)"),
        ([1, 2], 2, "“2”"),
        (["home", "ward", "hospice"], ["ward", "hospice"], "“hospice” or “ward”"),
        ([0.5, 1.7, 2.2], None, None),
    ],
)
def test_the_labels_value_that_is_the_event_is_named(labels, positive, event):
    frame = pd.DataFrame({"age": np.arange(30) % 7 * 1.5, "end": np.resize(labels, 30)})
    cohort = lacuna.Table(frame, label="end").load()
    assert Label(positive=positive).outcome_in_words(cohort).get("event") == event


def test_a_file_goes_by_its_name_alone_and_by_none_on_a_server(tmp_path):
    write_table(path := tmp_path / "ward 7.csv")
    source = lacuna.Table(path, label="died")
    named = about_the_data(source, None, "label", may_name_files=True)
    assert named == {"data": "ward 7.csv", "outcome": "“died”"}
    assert about_the_data(source, None, "label", may_name_files=False)["data"] == "a table"


@pytest.mark.parametrize(
    ("events", "limits", "verdict"),
    [
        (20, (0.6, 0.9), "That is better than"),
        (20, (0.4, 0.9), "The interval includes"),
        (6, (1, 1), "The events are too few"),
    ],
)
def test_a_model_is_called_better_than_chance_only_on_evidence(result, events, limits, verdict):
    labels = (np.arange(len(result.predictions)) < events).astype(int)
    scored = result.predictions.assign(label=labels)
    run = replace(result, predictions=scored, metrics={"auroc": 0.8}, intervals={"auroc": limits})
    assert verdict in overview.meaning(run)


def test_runs_that_predict_at_different_hours_each_give_their_own(result):
    early = replace(result, question={"time": "at hour 24"})
    assert overview.times({"a": early, "b": early}) == ["At hour 24"]
    assert overview.times({"a": early, "b": result})[1].startswith("b: 48 hours after")


@pytest.mark.parametrize(
    ("protocol", "words"),
    [
        (["protocol=cv"], "by 2-fold cross-validation"),
        exhaustive(["protocol=bootstrap", "protocol.resamples=3"], "on 3 bootstrap resamples"),
    ],
)
def test_under_folds_every_stay_is_counted_once(cohort, protocol, words):
    quick = ["model=linear", "model.C=0.1", "features=means", "protocol.folds=2"]
    _, result = evaluate(cohort, *protocol, *quick)
    report, appendix = texts(result)
    stays = len(result.predictions)
    assert f"Each of {stays} episodes was scored by a model that learned from about" in report
    assert f"all {stays} held out in turn, with about {round(stays / 2)} for training" in appendix
    assert words in appendix
    assert ("optimism-corrected AUROC" in report) == bool(result.optimism)


@pytest.mark.parametrize(
    ("command", "title", "split", "item"),
    [
        ("validate", "Validating", "trained earlier", "No model was updated."),
        exhaustive("update", "Updating", "for updating the model each time", "Before the update"),
    ],
)
def test_a_model_from_elsewhere_is_not_said_to_be_fitted_here(command, title, split, item):
    model = model_of(hospital(0), "model.C=1").model
    away = hospital(1).replace({"end": {"died": "B", "alive": "A"}})
    result = elsewhere(command, model, away, "task.positive=B")
    report, appendix = texts(result)
    assert report.startswith(f"{title} a model of")
    assert "where the event is “B”" in report
    assert result.split_in_words().endswith(split)
    assert f"We took an existing model from run {model.run_id}" in appendix
    assert item in appendix
    assert "We fitted" not in appendix


def test_a_result_of_format_1_gets_both_pages_without_what_it_never_measured():
    result = Result.read(TESTS / "saved_results" / "format_1")
    report, appendix = texts(result)
    assert overview.score(result) in report
    assert "Can the risks be trusted" not in report
    assert "the run did not record this" in appendix


@pytest.mark.exhaustive
def test_the_appendix_claims_no_more_than_a_run_on_few_events_has():
    labels = np.r_[np.ones(9), np.zeros(51), np.full(20, np.nan)]
    frame = pd.DataFrame({"age": np.random.default_rng(0).normal(60, 9, 80), "died": labels})
    options = ["task=label", "model=logistic", "model.folds=5", "protocol=cv", "protocol.folds=5"]
    _, result = evaluate(lacuna.Table(frame, label="died").load(), *options)
    _, appendix = texts(replace(result, unlabelled=10))
    assert "unknown for 10 of the episodes on the training side of an average fold" in appendix
    assert "smooth" not in appendix  # since under 10 events give only dots
