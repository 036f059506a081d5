"""Users' text stays text in a spreadsheet, a page and a query."""

import csv
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pandas as pd
import pytest

from lacuna import api
from lacuna.core.spreadsheet import write_csv
from tests.helpers import write_table

FORMULAS = ["=1+1", "@SUM(A1)", "+A1", "-2+3", "-cmd|x!A1", "\t=1", " =1", "\r\n+A1"]
HARMLESS = ["a=1", "-2", "+1.5e-3", "-1,5", "-.5", "-3 %", "+", "++", "-", "<0.5", "it's"]
FORMULAS += ["+SUM(A1)", "+SUM (A1)", "+ve+EXEC(1)", "-2 +cmd|x!A1", "+ve (EXEC(1))"]
HARMLESS += ["+ve", "-ve", "+VE", "++ve", "+ve (weak)", "+/-", "-2 SD", "+3mm", "-5--1"]


@pytest.mark.parametrize("dtype", ["str", object, "category"])
def test_no_cell_or_header_is_a_formula(dtype):
    write_csv(pd.DataFrame({"=x": [*FORMULAS, *HARMLESS, None]}, dtype=dtype), Path("out.csv"))
    with open("out.csv", newline="") as file:
        cells = [cell for [cell] in csv.reader(file)]
    assert cells == ["'=x", *(f"'{text}" for text in FORMULAS), *HARMLESS, ""]


@pytest.mark.exhaustive
def test_a_report_shows_markup_as_text(empty_database):
    Path("mlruns").mkdir()
    shutil.copy(empty_database, "mlruns")

    class Page(HTMLParser):
        tags, text = frozenset(), ""

        def handle_starttag(self, tag, attributes):
            self.tags |= {tag}

        def handle_data(self, data):
            self.text += data

    name, level, title = "<script>$\\bad{$", "<u>a&b</u>", "<marquee>"
    table = write_table(**{name: [level, "plain"] * 80})
    settings = ["model=logistic", f"tracking.run_name={title}", "protocol.bootstrap_draws=5"]
    api.run(api.configure([*table, *settings]), "out")
    (page := Page()).feed(Path("out/report.html").read_text())
    assert not page.tags & {"script", "u", "marquee"}
    assert all(text in page.text for text in (name, level, title))
    assert "&lt;script&gt;$\\bad{$" in Path("out/figures/contributions.svg").read_text()


def test_a_quote_in_a_path_or_a_setting_is_no_sql(made_up, tmp_path):
    root, _ = made_up
    (folder := tmp_path / "o'clock'); DROP TABLE x; -- [*]").symlink_to(root / "eicu")
    Path("items.csv").write_text(
        'table,item,variable\nlab,"x\'); DROP TABLE stays; --",heart_rate\n'
    )
    given = ["dataset=eicu", f"dataset.path={folder}", "dataset.items_path=items.csv"]
    assert len(api.eligible_cohort(api.configure(given))) == 80
