"""The pages as Chromium shows them, on a laptop and on a phone."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path
from unittest import mock

import pytest

from lacuna.cli.experiment import run_experiments
from lacuna.protocols.comparison import compare
from lacuna.report import figures
from lacuna.report.page import report_comparison, report_run
from tests.browser import LAPTOP, PHONE
from tests.helpers import write_table

LONG_NAME = "systolic_blood_pressure_" * 4
QUICK = ["model=linear", "model.C=1", "protocol.bootstrap_draws=20"]


def opened(tab, file):
    """Open a page, and check that it is whole, needs nothing else, and fits both screens."""
    requests, errors = [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: errors.append(message.text))
    tab.goto(address := Path(file).absolute().as_uri())
    assert {url for url in requests if not url.startswith("data:")} == {address}
    assert errors == []
    assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert not re.search(r"\b(nan|None|inf)\b", tab.inner_text("body"))
    for screen in (PHONE, LAPTOP):
        tab.set_viewport_size(screen)
        assert tab.evaluate("document.documentElement.scrollWidth") <= screen["width"]
    return tab


def first_screen(tab):
    """The text of the title and the overview, as far as a laptop shows it without scrolling."""
    parts = tab.locator("h1, .verdict, .overview > *").all()
    boxes = [part.bounding_box() for part in parts]
    return "\n".join(
        part.inner_text()
        for part, box in zip(parts, boxes, strict=True)
        if box["y"] + box["height"] <= LAPTOP["height"]
    )


def test_a_reports_first_screen_answers_a_clinicians_questions(tab, result):
    calibration = list(islice(figures.draw({"the model": result}), 2, 3))
    with mock.patch("lacuna.report.figures.draw", return_value=calibration):  # to save seconds
        report_run(result, LONG_NAME, Path())
    shown = first_screen(opened(tab, "report.html"))
    assert tab.title().startswith("Predicting death in hospital")
    for answer in (
        "48 hours after ICU admission",
        f"{result.attrition['with a known outcome']} of the 300 ICU stays",
        f"AUROC {result.metrics['auroc']:.3f}",
        f"{result.predictions['label'].sum()} occurred",
    ):
        assert answer in shown
    assert tab.get_by_alt_text("Calibration").is_visible()
    assert "We fitted a regression" in opened(tab, "tripod.html").inner_text("#methods")


@pytest.mark.exhaustive
def test_a_comparison_opens_with_its_verdict(tab, result):
    flat = replace(result, predictions=result.predictions.assign(prediction=0.1))
    flat.metrics = result.metrics | {"auroc": 0.5}
    comparison = compare({LONG_NAME: flat, "fit": result})
    report_comparison(comparison, "", Path("page.html"), Path("figures"))
    title, verdict, *_ = first_screen(opened(tab, "page.html")).splitlines()
    assert title.endswith("2 models compared")
    assert "fit has the highest AUROC" in verdict


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("overrides", "answer"),
    [
        ([*QUICK, "protocol=cv"], "“died”, where the event is 1 (or yes)"),
        ([*QUICK, "dataset.label=noise"], "a prediction is off by"),
        ([*QUICK, f"dataset.label={LONG_NAME}"], "fall into 3 classes"),
        (["protocol=imputation", "imputer=knn", "protocol.repeats=2"], "a fill was off by"),
    ],
)
def test_the_page_of_a_users_table_names_its_file(tab, overrides, answer):
    table = write_table("my ward.csv", rows=150, **{LONG_NAME: ["home", "ward", "hospice"] * 50})
    run_experiments([*table, *overrides, "hydra.run.dir=out"])
    shown = first_screen(opened(tab, "out/report.html"))
    assert "my ward.csv" in tab.title()
    assert answer in shown
    assert str(Path.cwd()) not in tab.content()


@pytest.mark.usefixtures("quick_store")
@pytest.mark.exhaustive
def test_a_study_opens_with_its_verdict_and_leads_to_its_comparisons(tab):
    small = ["model.steps=2", "model.dim=4", "protocol.repeats=2", "protocol.bootstrap_draws=20"]
    run_experiments(["experiment=malone2018", *write_table(), *small, "hydra.sweep.dir=out"])
    assert "9 could not be tested" in first_screen(opened(tab, "out/report.html"))
    tab.get_by_role("link").first.click()
    assert "highest AUROC" in tab.inner_text(".verdict")
