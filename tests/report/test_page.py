"""The report's pages and figures."""

from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from lacuna import api
from lacuna.core.progress import Stopwatch
from lacuna.pipeline.cache import Cache
from lacuna.protocols.comparison import compare
from lacuna.report import figures, tables
from lacuna.report.page import report_comparison, report_run
from lacuna.report.style import save
from lacuna.report.words import limits_in_words
from tests.helpers import evaluate, write_table


class Page(HTMLParser):
    def __init__(self, file="report.html"):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(file).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_report_is_self_contained_and_keeps_names_as_text():
    odd = "<script>$a_{$</script>"
    levels = np.resize(["<u>x", "<u>y", None], 200)
    levels[:3] = "one patient's secret"
    curve = ["protocol=learning_curve", "protocol.sizes=[40]", "protocol.repeats=2"]
    quick = ["model=linear", "model.C=1", "protocol.test_share=0.5", "protocol.bootstrap_draws=20"]
    experiment = api.configure([*write_table(rows=200, **{odd: levels}), *curve, *quick])
    result = experiment.protocol.run(
        experiment.pipeline, api.cohorts(experiment)["cohort"], Cache(), Stopwatch()
    )
    report_run(result, "<i>title", Path())
    page = Page()
    assert not {"script", "u", "i", "link", "a"} & {tag for tag, _ in page.tags}
    assert f"{odd}: <u>x" in page.text
    assert "secret" not in page.text
    images = [attributes["src"] for tag, attributes in page.tags if tag == "img"]
    assert all(source.startswith("data:image/svg+xml") for source in images)
    assert len(images) == len(list(Path("figures").glob("*.pdf"))) == 8
    assert odd in "".join(ElementTree.parse("figures/contributions.svg").getroot().itertext())


def test_variables_are_ranked_over_all_stays_and_keep_their_whole_names(result):
    low, high = (f"the patient's blood pressure on the first day, {end}" for end in ("low", "high"))
    rows = np.arange(len(result.episodes))
    gaps = {"gap:troponin": rows % 20 > 0, f"gap:{low}": rows < 0, f"gap:{high}": rows < 0}
    effects = {"troponin": {"observed": 0.1, "missing": 0}, low: {"observed": 0.02}}
    run = replace(
        result,
        episodes=result.episodes[["patient_id"]].assign(**gaps),
        contributions=effects | {high: {"observed": 0.03}},
    )
    [axes] = dict(figures.draw({"": run}))["contributions"].axes
    names = [" ".join(label.get_text().split()[:-1]) for label in axes.get_yticklabels()]
    assert names == [high, low, "troponin"]


def test_a_subgroup_with_few_events_gets_no_score(result):
    labels = np.resize([1, 0, 0], 60)
    groups = pd.DataFrame({"patient_id": range(60), "subgroup:ward": ["a"] * 18 + ["b"] * 42})
    ranked = pd.DataFrame({"label": labels, "prediction": 0.1 + 0.5 * labels})
    rows = tables.by_subgroup({"": replace(result, predictions=ranked, episodes=groups)})
    few, more = (row["runs"][0] for row in rows)
    assert (few["value"], more["value"]) == (None, 1)
    assert limits_in_words(more["limits"]) == "no interval"


def test_a_number_gets_no_roc_curve_and_its_figures_say_that_the_data_are_simulated(cohort):
    _, result = evaluate(
        cohort, "model=linear", "model.C=0.1", "features=means", "task=length_of_stay"
    )
    drawn = dict(figures.draw({"": result}))
    assert list(drawn) == ["calibration", "error_by_gaps", "error_by_variable", "contributions"]
    assert "Simulated data" in save(drawn["calibration"], Path("figure"), [result]).read_text()


@pytest.mark.exhaustive
@pytest.mark.parametrize(("task", "count"), [("length_of_stay", 4), ("discharge", 6)])
def test_other_outcomes_get_their_own_figures_with_the_simulated_mark(cohort, task, count):
    _, result = evaluate(cohort, "model=linear", "model.C=0.1", "features=means", f"task={task}")
    report_run(result, "", Path())
    marked = ["Simulated data" in file.read_text() for file in Path("figures").glob("*.svg")]
    assert marked == [True] * count


def test_a_comparison_uses_the_sources_noun_and_says_which_model_is_better(result):
    flat = replace(result, predictions=result.predictions.assign(prediction=0.1))
    comparison = compare({"flat": flat, "fit": result})
    with mock.patch("lacuna.report.figures.draw", return_value=[]):
        report_comparison(comparison, "", Path("page.html"), Path("figures"))
    text = Page("page.html").text
    assert f"fit's AUROC is {result.metrics['auroc'] - 0.5:.3f} higher than flat's" in text
    assert f"{result.n['test']} held-out ICU stays" in text
    assert "no-skill baseline" in text
    assert "episode" not in text
