"""Cells that only look like numbers or gaps, in training and in one new row."""

from pathlib import Path

import numpy as np
import pandas as pd
from pandas.testing import assert_series_equal

from lacuna.core.conventions import Conventions
from lacuna.core.window import Window
from lacuna.sources.tables.columns import kind_of, read_ids
from lacuna.sources.tables.events import Events
from lacuna.sources.tables.header import read_sheet
from lacuna.sources.tables.numbers import standard_text
from lacuna.sources.tables.table import Table
from tests.awkward import refused
from tests.sources.cases import sampled

nan = np.nan
AGES = np.random.default_rng(0).integers(50, 90, 60).tolist()
STREETS = ["Mill Road", "Oak West St", "High St, Leeds", "Bergweg", "rue Haute", "Via Roma"]
ADDRESSES = [f"{n} {chr(97 + n % 26)}{STREETS[n % 6]}" for n in range(1, 41)]


def written(cells, **settings):
    cells = cells.split("|") if isinstance(cells, str) else cells
    pd.DataFrame({"id": range(len(cells)), "x": cells}).to_csv("t.csv", index=False)
    return Table(path="t.csv", id="id", **settings)


def kind(cells):
    return kind_of(read_sheet(written(cells).path), "x")


def assert_holds(cohort, values):
    found = cohort.descriptors["x"]
    assert_series_equal(found, pd.Series(values, found.index, name="x"), check_dtype=False)


def scored(cells, known):
    return next(written(cells).new_episodes(Window(), known))


@sampled(
    ("cells", "values"),
    [
        ("none|2|1|3|NA|unknown", [0, 2, 1, 3, nan, nan]),
        ("Nil|2|1|NONE|0", [0, 2, 1, 0, 0]),
        ("none|1|1", [0, 1, 1]),
        ("None|1|0|1", [nan, 1, 0, 1]),
        ("None|0.4|1.2|7.5", [nan, 0.4, 1.2, 7.5]),
        ("None|1|45|212", [nan, 1, 45, 212]),
        ("None|3|14|15", [nan, 3, 14, 15]),
        ("none|92|152", [nan, 92, 152]),
    ],
    quick=[3, 7],
)
def test_none_is_zero_among_counts_and_a_gap_among_measurements(cells, values):
    assert_holds(written(cells).load(), values)


@sampled(
    "cells",
    [
        "None|1|2|3",
        "none|0|1",
        "never|1|2|3",
        "none|2.5|10|20",
        "None|5|10|40",
        "nil|92|152",
        "none|50|900",
    ],
    quick=[0, 1, 2],
)
def test_a_word_that_may_be_zero_or_a_gap_is_refused_until_the_user_says(cells):
    word = cells.partition("|")[0]
    with refused(f"row 2, column 'x': '{word}' may mean 0 or a gap; write 0 "):
        written(cells).load()
    assert np.isnan(written(cells, missing=[word]).load().descriptors["x"].iloc[0])


def test_none_in_one_new_row_is_read_by_what_the_column_held():
    assert_holds(scored("none", written("0|1|2|3").load().conventions), [0])
    assert_holds(scored("none", written("92|152").load().conventions), [nan])
    # Earlier models call every such column numbers, and learned from `none` as a gap.
    assert_holds(scored("none|1|2", Conventions({"x": "numbers"})), [nan, 1, 2])


def test_none_is_zero_among_counted_events():
    Path("stays.csv").write_text("id\n1\n")
    rows = [f"1,{hour},falls,{cell}" for hour, cell in enumerate(["none", 1, 3])]
    Path("long.csv").write_text("\n".join(["id,time,variable,value", *rows]))
    [cohort] = Events(path="stays.csv", events_path="long.csv").new_episodes(
        Window(), Conventions(variables={"falls": "counts"})
    )
    assert cohort.events["value"].tolist() == [0, 1, 3]


@sampled(
    "cells",
    [
        "30th|40th|50th",
        "1st|2nd|3rd|4th",
        "20s|30s|60s",
        "20's|30's|80+",
        "<40|40-49|50\u201359|80+",
        "40-49 years|65 and over|18 or younger",
        "0|1-2|3+",
        "0|1|2|3 or more",
        "0|trace|1+|2+",
        "1|2|3a|3b|4",
        "4 North|5 West|7 North",
        "042|250|428",
        "02139|10001|94110",
        "038.9|428.0|V57",
        [f"{age}-{age + 3}" for age in range(0, 100, 4)] * 2,
    ],
    quick=[9, 12, 13],
)
def test_bands_stages_and_codes_are_categories(cells):
    cells = cells.split("|") if isinstance(cells, str) else cells
    assert_holds(written(cells).load(), [cell.lower().removesuffix(".0") for cell in cells])


@sampled(
    "cells",
    [
        ADDRESSES,
        [*ADDRESSES, "12"],
        [f"{n} Main Street" for n in range(40)],
        [f"{n} {chr(97 + n)}weg" for n in range(25)],
        [*(f"seen by {chr(97 + n)}" for n in range(25)), "5"],
    ],
    quick=[2],
)
def test_addresses_and_remarks_are_free_text(cells):
    assert kind(cells) == "free text"


@sampled(
    ("cells", "values"),
    [
        ("12s|20s|31s", [12, 20, 31]),
        ("1e-5|2e-4|3e2|<1e-6", [1e-5, 2e-4, 300, 1e-6]),
        ("11 st|12 st", [11, 12]),
        ([f"{age:03}" for age in AGES], AGES),
        ([*map(str, AGES), "07"], [*AGES, 7]),
        ([*map(str, AGES), "90+"], [*AGES, 90]),
    ],
    quick=[0, 4],
)
def test_measurements_that_resemble_them_are_numbers(cells, values):
    assert_holds(written(cells).load(), values)


@sampled(
    "cells",
    ["0|1|2|3|4|2-3", "80 kg|170 lbs|12 st", [f"{n} {['high', 'low'][n % 2]}" for n in range(30)]],
    quick=[1],
)
def test_measurements_with_odd_cells_are_still_refused(cells):
    with refused("column 'x'"):
        written(cells).load()


def test_codes_with_and_without_a_leading_zero_stay_apart():
    cells = ["042", "42", *map(str, range(100, 130))] * 2
    cohort = written(cells).load()
    assert_holds(cohort, cells)
    for code in ("042", "42"):
        assert_holds(scored(code, cohort.conventions), [code])
    assert_holds(scored("042", Conventions({"x": "numbers"})), [42])  # an earlier model's
    assert read_ids(read_sheet(written("042").path), "x").tolist() == ["042"]


def test_a_column_in_standard_form_keeps_each_meaning():
    sheet = read_sheet(written("+1|+2|none|NA|3").path)
    assert standard_text(sheet, "x").tolist() == ["+1", "+2", "0", "NA", "3"]


def workbook(columns, **settings):
    pd.DataFrame(columns).to_excel("t.xlsx", index=False)
    return Table(path="t.xlsx", **settings).load().descriptors.to_dict("list")


@sampled(("other", "settings"), [("155,5", {}), ("1,55", {"decimal": "comma"})], quick=[1])
def test_a_workbooks_text_goes_by_its_other_text_and_its_numbers_stay(other, settings):
    columns = {"a": ["2.667", other], "b": ["2.667", "950"], "c": [2.667, 1.5]}
    expected = {"a": [2667, float(other.replace(",", "."))], "b": [2667, 950], "c": [2.667, 1.5]}
    assert workbook(columns, **settings) == expected


def test_parquets_text_goes_by_its_other_text():
    pd.DataFrame({"a": ["2.667", "950"], "b": ["1,55", "2"], "c": [2.667, 3]}).to_parquet("t.pq")
    assert Table(path="t.pq").load().descriptors.iloc[0].tolist() == [2667, 1.55, 2.667]


def test_a_workbooks_text_is_refused_where_nothing_tells():
    assert workbook({"a": ["2.667", 1.5]}) == {"a": [2.667, 1.5]}
    assert workbook({"a": ["3,585", 950]}) == {"a": [3585, 950]}
    for cells in (["2.667", "1,55"], ["2.667", "1,55", 1.5], ["1,234", 1.5]):
        with refused("row 2, column 'a': .* set dataset.decimal"):
            workbook({"a": cells})
