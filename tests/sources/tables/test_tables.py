"""A table as people save it is read as the clean file is, or refused with its row and column."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

from lacuna.core.errors import LacunaError
from lacuna.sources.tables.table import Table
from tests.helpers import evaluate, predictions
from tests.sources.cases import sampled

nan = np.nan
ROLES = {"id": "stay", "label": "décès", "time": "admitted"}


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(0), 120
    creatinine = rng.lognormal(size=n).round(3)
    return pd.DataFrame(
        {
            "stay": np.arange(n) + 100,
            "admitted": pd.date_range("2024-01-01", periods=n),
            "créatinine µmol": np.where(rng.random(n) < 0.2, nan, creatinine),
            "urine": rng.uniform(200, 4000, n).round(1),
            "ward": rng.choice(np.array(["Médecine", "Heart, lung", "None", None]), n),
            "smoker": rng.integers(2, size=n),
            "décès": (creatinine + rng.normal(size=n) > 1.5).astype(int),
        }
    )


def read(content, name="table.csv", **settings):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Table(path=name, **settings).load()


def csv(frame, **options):
    return frame.to_csv(**{"index": False} | options)


def german(frame):
    return csv(frame, sep=";", decimal=",", date_format="%d.%m.%Y", lineterminator="\r\n")


def yes_no(frame):
    words = {1: "Yes", 0: "no "}
    return frame.assign(décès=frame["décès"].map(words), smoker=frame["smoker"].map(words))


def grouped(frame, marks):
    return frame.assign(urine=[f"{x:,.1f}".translate(marks) for x in frame["urine"]])


def ruled(frame, line, sep=",", foot="", side=""):
    header, *rows = (f"{side}{row}{side}\n" for row in csv(frame, sep=sep).splitlines())
    return "".join([header, line + "\n", *rows, foot])


DASHES, BOX = ",".join(["----"] * 7), "+----" * 7 + "+"
SAVED = {
    "sqlcmd": lambda f: ruled(f, DASHES, foot="\n(120 rows affected)\n"),
    "sqlcmd, saved by a spreadsheet": lambda f: ruled(f, DASHES, foot="(120 rows),,,,,,\n"),
    "psql": lambda f: ruled(f, BOX.strip("+"), "|", "(120 rows)\n"),
    "mysql": lambda f: f"{BOX}\n" + ruled(f, BOX, "|", f"{BOX}\n120 rows in set (0.1 sec)\n", "|"),
    "pages of SQL*Plus": lambda f: ruled(f[:60], DASHES) + ruled(f[60:], DASHES),
    "Markdown": lambda f: ruled(f, "|:--" * 7 + "|", "|", side="|"),
    "single dashes": lambda f: ruled(f[:60], "-,-,-,-,-,-,-") + ruled(f[60:], "-,-,-,-,-,-,-"),
    "lines above and below": lambda f: f"{DASHES}\n" + ruled(f, "===,,,,,,", foot=DASHES),
    "semicolons and decimal commas": german,
    "tabs": lambda f: csv(f, sep="\t"),
    "quoted decimal commas": lambda f: csv(f, decimal=","),
    "UTF-16": lambda f: csv(f, sep="\t").encode("utf-16"),
    "UTF-8 with a mark": lambda f: csv(f).encode("utf-8-sig"),
    "Windows-1252": lambda f: german(f).encode("cp1252"),
    "a title": lambda f: "Ward audit, 2024\nExported on 1 May\n\n" + csv(f),
    "a padded title": lambda f: "Ward audit;;;;;;\r\nYear;2024;;;;;\r\n;;;;;;\r\n" + german(f),
    "empty rows": lambda f: csv(f).replace("\n11", "\n\n,,,,,,\n  \n11") + "\n\n",
    "N/A": lambda f: csv(f, na_rep="N/A"),
    "Yes and No": lambda f: csv(yes_no(f)),
    "True and False": lambda f: csv(f.astype({"décès": bool, "smoker": bool})),
    "row numbers": lambda f: f.to_csv(),
    "R's row names": lambda f: csv(
        f.rename(lambda row: str(row + 1)), index=True, index_label=False, quoting=1
    ),
    "two exports end to end": lambda f: csv(f[:60]) + csv(f[60:]),
    "a trailing comma": lambda f: csv(f).replace("\n", ",\n").replace(",\n", "\n", 1),
    "thousands": lambda f: csv(grouped(f, {})),
    "German thousands": lambda f: german(grouped(f, str.maketrans(",.", ".,"))),
    "a unit": lambda f: csv(f.assign(urine=f["urine"].astype(str) + " mL")),
    "American dates": lambda f: csv(f, date_format="%m/%d/%Y"),
    "British dates": lambda f: csv(f, date_format="%d/%m/%y"),
    "named months": lambda f: csv(f, date_format="%d-%b-%Y"),
    "all at once": lambda f: (
        f"Audit\n\n{csv(yes_no(f), sep=';', decimal=',', na_rep='n/a')}".encode("utf-16")
    ),
}


def assert_reads_as(cohort, frame):
    expected = frame.set_index(pd.Index(frame["stay"], name="episode_id"))
    descriptors = expected[["créatinine µmol", "urine", "ward", "smoker"]]
    descriptors = descriptors.assign(ward=descriptors["ward"].str.lower())
    assert_frame_equal(cohort.descriptors, descriptors, check_dtype=False, check_exact=True)
    assert cohort.outcomes["label"].tolist() == expected["décès"].tolist()
    assert cohort.episodes["time"].tolist() == expected["admitted"].tolist()


@sampled("form", SAVED, quick=[9, 11, 17, 18, 22])
def test_a_text_file_as_people_save_it(frame, form):
    assert_reads_as(read(SAVED[form](frame), **ROLES), frame)


def test_a_ruled_line_is_no_episode_but_a_row_of_gaps_is_one():
    cohort = read("a,b\n-,-\n1,\n,2\n----,----\na,b\n-,-\n3,4\n-,-\n\n" + "5,6\n" * 9)
    assert cohort.descriptors["a"].fillna(0).tolist() == [1, 0, 3, 0, 0, *[5] * 9]
    assert "The row of dashes under the header is skipped." in cohort.notices


def test_findings_written_as_signs_are_no_ruled_line():
    rows = ["+,-,", "++,,", "-,-,", "***,***,***", "---,---,---", "+,-,-", "=,~,:", "-,+,+"]
    assert len(read("\n".join(["protein,blood,glucose", *rows * 3, ""]))) == 24
    with pytest.raises(LacunaError, match="row 10: there are 2 cells"):
        read("\n".join(["protein,blood,glucose", *rows, "+,-", ""]))


def test_other_formats(frame):
    frame.to_excel("my [1].xlsx", index=False, startrow=2, startcol=1)
    frame.drop(columns="stay").set_axis(pd.RangeIndex(100, 220, name="stay")).to_parquet(
        "it's.parquet"
    )
    Path("table.csv.gz").write_bytes(gzip.compress(csv(frame).encode()))
    for name in ("my [1].xlsx", "it's.parquet", "table.csv.gz"):
        assert_reads_as(Table(path=name, **ROLES).load(), frame)


@pytest.mark.exhaustive
def test_the_predictions_are_the_clean_files(frame):
    clean, saved = (
        predictions(evaluate(read(save(frame), **ROLES), "task=label", "model=linear")[1])
        for save in (csv, SAVED["all at once"])
    )
    assert clean.nunique() == len(clean)
    assert_series_equal(saved, clean, check_exact=True)


def column(cells, delimiter=";", **settings):
    rows = "".join(f'{row}{delimiter}"{cell}"\n' for row, cell in enumerate(cells.split("|")))
    return read(f"id{delimiter}x\n{rows}", id="id", **settings)


@sampled(
    ("cells", "settings", "values"),
    [
        ("<0.1|0.5|> 9|\u22122", {}, [0.1, 0.5, 9, -2]),
        ("<0,01|<0,01|<0,01|0,4", {}, [0.01, 0.01, 0.01, 0.4]),
        ("12 mg|3mg|not done|-", {}, [12, 3, nan, nan]),
        ("100 mm Hg|90 mm Hg|#DIV/0!", {}, [100, 90, nan]),
        ("50 mL/min/1.73m2|9 mL/min/1.73m2", {}, [50, 9]),
        ("Yes||yes|NA", {}, [1, 0, 1, nan]),
        ("1|1.0|-999.0", {"categories": ["x"], "missing": [-999]}, ["1", "1", nan]),
        ("18 to 39|40 to 64|65 and over", {}, ["18 to 39", "40 to 64", "65 and over"]),
        ("1,234|2,5", {}, [1.234, 2.5]),
        ("1,234|2.5", {}, [1234, 2.5]),
        ("1.234|2,5", {}, [1234, 2.5]),
        ("1,5|2.5|1 200|1e3", {}, [1.5, 2.5, 1200, 1000]),
        ("1.234|7", {"delimiter": ","}, [1.234, 7]),
        ("1,234|7", {"decimal": "comma"}, [1.234, 7]),
        ("1,234|7", {"decimal": "point"}, [1234, 7]),
        ("-999|-999.0|refused|4", {"missing": [-999, "Refused"]}, [nan, nan, nan, 4]),
        ("None|>7|Norm|?", {}, ["none", ">7", "norm", nan]),
        ("428|V57", {"categories": ["x"]}, ["428", "v57"]),
        ("<40|40-59|60+", {}, ["<40", "40-59", "60+"]),
        ("M|f|F ", {}, ["m", "f", "f"]),
        ("F|F|F", {}, ["f", "f", "f"]),
        ("+|-|++", {}, ["+", "-", "++"]),
        ("Y|n|unknown", {}, [1, 0, nan]),
        ("绑订差疙|Médecine", {}, ["绑订差疙", "médecine"]),
    ],
    quick=[5, 6, 13, 14, 17, 22],
)
def test_cells_are_read_as_a_clinician_would(cells, settings, values):
    found = column(cells, **settings).descriptors["x"]
    assert_series_equal(found, pd.Series(values, found.index, name="x"), check_dtype=False)


@pytest.mark.parametrize("delimiter", [";", "\t"])
def test_a_table_with_a_comma_in_every_cell(delimiter):
    cohort = read("weight, kg;urea\n80,5;7,1\n66,2;5,9\n".replace(";", delimiter))
    assert cohort.descriptors.to_dict("list") == {"weight, kg": [80.5, 66.2], "urea": [7.1, 5.9]}


def test_a_limit_of_detection_is_reported():
    assert column("<0.1|0.5|<0.1").notices[1:] == [
        "x: 2 values with < or > count as the limit, so <5 is 5."
    ]


@sampled(
    ("cells", "message"),
    [
        ("1|2|12 mg", r"row 4, column 'x': '12 mg' may be in another unit"),
        ("1|2|about 3", r"row 4, column 'x': 'about 3' is not a number; .*dataset.categories"),
        ("high|low|low|7", r"row 2, column 'x': 'high' is not a number"),
        ("1|inf", r"row 3, column 'x': 'inf' is not a number"),
        ("1|1e99", r"row 3, column 'x': '1e99' is too large"),
        ("7|1,234", r"row 3, column 'x': '1,234' may have .* set dataset.decimal"),
        ("7|1.234", r"row 3, column 'x': '1.234' may have .* set dataset.decimal"),
        ("1,5|2.5|1,234", r"row 4, column 'x': '1,234' may have"),
        ("1,55|1,61|0,98|2.667", r"row 5, column 'x': '2.667' would be in the thousands"),
        ("110/80|120/80", r"row 2, column 'x': '110/80' is not a"),
        ("12 mg|5 mg|0.5 g", r"row 4, column 'x': '0.5 g' may be in another unit"),
    ],
    quick=[5, 7],
)
def test_an_ambiguous_cell_is_refused(cells, message):
    with pytest.raises(LacunaError, match=f"table.csv, {message}"):
        column(cells)


def test_dates_need_their_order_only_where_they_are_used():
    dates = "01/02/2024|03/04/2024"
    assert column(dates).notices[1:] == ["Not used as predictors (dates): x."]
    with pytest.raises(LacunaError, match=r"row 2, column 'x': .* set dataset.day_first"):
        column(dates, time="x")
    for day_first, months in [(True, [2, 4]), (False, [1, 3])]:
        times = column(dates, time="x", day_first=day_first).episodes["time"]
        assert times.dt.month.tolist() == months
    with pytest.raises(LacunaError, match=r"row 3, column 'x': '02/13/2024' cannot have the day"):
        column("13/02/2024|02/13/2024", time="x")
    with pytest.raises(LacunaError, match="may start with the year"):
        column("24-01-13", time="x")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,x\n1,5\n\n2,6\n1,7\n", r"row 5, column 'id': '1' is also the id of row 2; .*patient"),
        ("id,x\n1,5\n,6\n", r"row 3, column 'id': '' is not an id"),
        ("id,x\n1.23E+15,5\n", r"row 2, column 'id': .* has lost digits"),
        ("id,x,y\n1,5,0\n2,6\n3,7,1\n", r"row 3: there are 2 cells, but most rows have 3"),
        ("id,x,y\n1,5,0\n2,6,5,1\n3,7,1\n", r"row 3: there are 4 cells"),
        ('id,x\n1,a\n2,"b\n3,c\n4,d\n', r"row 3: a quotation mark is never closed"),
        ("id,x,x\n1,5,6\n", r"row 1: two columns are called 'x'"),
        ("id,,y\n1,5,6\n", r"row 1: column 2 has values but no name"),
        ("1,5,6\n2,7,8\n", r"row 1: expected the columns' names"),
        ("id,x\n1,5\n2,6\nTotal,11\n", r"row 4, column 'id': 'Total' looks like a summary"),
        ("id,x\n" + "".join(f"{n},{n}\n" for n in range(9)) + "9,36", r"row 11, .* a summary"),
        ("id,x,y\na,5,1\nFrom the ward book,,\n", r"row 3, .* a footnote"),
        ('id,x,y\n1,"big,0\n2,b,1\n3,5",0\n4,d,1\n', r"row 2: a quotation mark takes in the next"),
        ("key,x\n1,5\n", r"has no column 'id'; it has "),
        ("id,x\n", r"has no rows of data"),
        ("", r"is empty"),
    ],
)
def test_a_damaged_table_is_refused(content, message):
    with pytest.raises(LacunaError, match=f"table.csv,? {message}"):
        read(content, id="id")


def test_a_workbook_with_two_sheets_needs_one_named():
    with pd.ExcelWriter("book.xlsx") as book:
        for year in (2023, 2024):
            pd.DataFrame({"x": [year, 1.234]}).to_excel(book, sheet_name=str(year), index=False)
    with pytest.raises(LacunaError, match=r"\['2023', '2024'\]; name one with dataset.sheet"):
        Table(path="book.xlsx").load()
    assert Table(path="book.xlsx", sheet=2024).load().descriptors["x"].tolist() == [2024, 1.234]


def test_a_workbooks_own_numbers_hidden_sheets_and_durations():
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"code": [1]}).to_excel(book, sheet_name="lists", index=False)
        pd.DataFrame({"x": [1.2, 2.345, "1,234"]}).to_excel(book, sheet_name="data", index=False)
        book.sheets["lists"].sheet_state = "hidden"
    assert Table(path="book.xlsx", decimal="comma").load().descriptors["x"].tolist() == [
        1.2,
        2.345,
        1.234,
    ]
    pd.DataFrame({"wait": pd.to_timedelta(["90min", "2D"])}).to_parquet("t.parquet")
    assert Table(path="t.parquet").load().descriptors["wait"].tolist() == [1.5, 48]


def test_a_merged_cell_counts_for_each_of_its_rows():
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"site": ["a", None, None], "x": [1, 2, 3]}).to_excel(book, index=False)
        book.sheets["Sheet1"].merge_cells("A2:A3")
    assert Table(path="book.xlsx").load().descriptors["site"].fillna("").tolist() == ["a", "a", ""]


def test_ids_and_names_are_not_predictors_and_a_patient_stays_together():
    rows = "".join(f"{n},{n // 2},Name {chr(65 + n)},{n % 7},{n % 3},\n" for n in range(26))
    cohort = read("ID,Patient ID,name,x,later,empty\n" + rows, drop=["Later"])
    assert list(cohort.descriptors) == ["x"]
    assert cohort.ids.tolist() == list(range(1, 27))
    assert cohort.patients.tolist() == [str(n // 2) for n in range(26)]
    assert cohort.notices == [
        "Patient ID is taken as dataset.patient.",
        "Not used as predictors (ids): ID, Patient ID.",
        "Not used as predictors (free text): name.",
        "Not used as predictors (empty): empty.",
    ]


def test_ids_keep_their_leading_zeros():
    assert read("id,x\n007,1\n7,2\n", id="id").ids.tolist() == ["007", "7"]


def test_ids_lose_a_spreadsheets_thousands_marks():
    assert read('id,x\n"10,006",1\n7,2\n', id="id").ids.tolist() == [10006, 7]


def test_a_line_longer_than_pythons_field_limit_is_read():
    names = [f"{number}_{'x' * 20_000}" for number in range(7)]
    pd.DataFrame([range(7), range(1, 8)], columns=names).to_csv("wide.csv", index=False)
    assert Table(path="wide.csv").load().descriptors[names[-1]].tolist() == [6, 7]


def test_a_month_in_parquet_does_not_pass_for_a_number():
    pd.DataFrame(
        {"x": [1, 2], "month": pd.period_range("2020-01", periods=2, freq="M")}
    ).to_parquet("t.parquet")
    with pytest.raises(LacunaError, match="save the column 'month' as dates"):
        Table(path="t.parquet").load()
