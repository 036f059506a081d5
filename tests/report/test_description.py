from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from lacuna.cli.overrides import describe
from lacuna.core.errors import LacunaError
from lacuna.report.description import gap_pattern
from tests.browser import PHONE

FORMULA, MARKUP = "=SUM(A1:A9)", "<img src=x onerror=alert(1)> $x^$"
SOURCE = ["dataset=table", "dataset.path=t.csv", "dataset.label=died"]


@pytest.fixture(autouse=True)
def table():
    rows = np.arange(40)
    columns = {
        "died": np.where(rows % 4, "no", "yes"),
        FORMULA: np.where(rows % 5, rows - 30.5, np.nan),
        MARKUP: np.where(rows % 3, rows / 7, np.nan),
        "ward": np.where(rows % 4, "east\x07wing", "west"),
    }
    pd.DataFrame(columns).to_csv("t.csv", index=False)


def test_table_one_is_written_as_csv_and_as_a_workbook_whose_text_is_text():
    for name in ("one.csv", "one.xlsx"):
        describe([*SOURCE, f"out={name}"])
    plain = pd.read_csv("one.csv", index_col="predictor")
    assert plain.loc[f"'{FORMULA}", ["missing", "lowest"]].tolist() == ["8 (20.0%)", -29.5]
    assert plain.loc["rows", ["all", "died: no", "died: yes"]].tolist() == ["40", "30", "10"]
    assert plain["standardised difference"].dropna().iloc[-1] == "no overlap"
    book = openpyxl.load_workbook("one.xlsx")
    assert book.sheetnames == ["Table 1", "Gaps", "Cohort", "Notes"]
    assert {cell.data_type for sheet in book for row in sheet for cell in row} == {"s", "n"}
    sheets = pd.read_excel("one.xlsx", None, index_col=0, engine="openpyxl")
    assert sheets["Table 1"].loc[FORMULA, ["all", "lowest"]].tolist() == [
        plain.loc[f"'{FORMULA}", "all"].removeprefix("'"),
        -29.5,
    ]
    assert sheets["Gaps"]["share missing"].to_dict() == {MARKUP: 0.35, FORMULA: 0.2, "ward": 0}


def test_the_page_escapes_text_and_replaces_only_its_own_file():
    Path("page.html").write_text("mine")
    for out, cause in {"page.html": "no record of writing", "t.csv": "is the input"}.items():
        with pytest.raises(LacunaError, match=cause):
            describe([*SOURCE, f"out={out}"])
    describe([*SOURCE, "dataset.drop=[ward]", "out=own.html"])
    describe([*SOURCE, "out=own.html"])
    page = Path("own.html").read_text()
    assert (page.count("<img"), "&lt;img src=x" in page, "ward: west" in page) == (1, True, True)
    assert Path("page.html").read_text() == "mine"


def test_the_pattern_puts_like_gaps_side_by_side_and_keeps_the_most_telling():
    rows = np.arange(100)
    missing = pd.DataFrame({"a": rows % 2 == 0, "b": rows % 10 == 0, "whole": False})
    assert gap_pattern(missing).to_dict("list") == {
        "a": [False] * 50 + [True] * 50,
        "b": [False] * 90 + [True] * 10,
    }
    many = pd.DataFrame({count: rows < count for count in range(100, 0, -1)})
    assert set(range(26, 75)) < set(gap_pattern(many)) < set(range(25, 76))
    assert gap_pattern(missing[["whole"]]).empty


@pytest.mark.exhaustive
@pytest.mark.parametrize("out", ["s.html", "s.csv", "s.xlsx"])
def test_simulated_data_are_marked_in_every_file(out):
    describe(["dataset.episodes=100", f"out={out}"])
    text = (
        openpyxl.load_workbook(out).active["A1"].value if out == "s.xlsx" else Path(out).read_text()
    )
    assert "simulated data" in text.lower()


@pytest.mark.exhaustive
def test_a_table_without_a_label_or_a_gap_gets_a_page_too():
    pd.read_csv("t.csv").dropna().to_csv("t.csv", index=False)
    describe([*SOURCE[:2], "out=page.html"])
    page = Path("page.html").read_text()
    assert "No predictor has a gap." in page
    assert "<img" not in page
    assert "standardised" not in page


@pytest.mark.exhaustive
def test_the_page_shows_its_picture_and_fits_a_laptop_and_a_phone(tab):
    describe([*SOURCE, "out=page.html"])
    tab.goto(Path("page.html").absolute().as_uri())
    assert tab.inner_text("h1") == "The rows in t.csv"
    assert tab.get_by_text(MARKUP, exact=True).count() == 2
    assert tab.eval_on_selector("img", "image => image.naturalWidth") > 0
    overflows = "boxes => boxes.some(box => box.scrollWidth > box.clientWidth)"
    assert not tab.eval_on_selector_all(".scroll", overflows)
    tab.set_viewport_size(PHONE)
    assert not tab.eval_on_selector_all("html", overflows)
