"""Each name goes to its own column, whether the header is short, padded or absent."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lacuna.core.errors import LacunaError
from lacuna.sources.tables.header import read_sheet
from lacuna.sources.tables.table import Table
from tests.awkward import refused
from tests.sources.cases import sampled

ROWS = 40
_random = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "age": _random.integers(30, 90, ROWS),
        "ward": _random.choice(["medical", "surgical"], ROWS),
        "urea": _random.uniform(2, 9, ROWS).round(2),
        "died": _random.integers(2, size=ROWS),
    }
)
ROW_NAMES = {
    "from one": range(1, ROWS + 1),
    "a subset": np.sort(_random.choice(900, ROWS, replace=False)),
    "shuffled": _random.permutation(ROWS + 10)[:ROWS],
    "text": [f"P{number}" for number in _random.permutation(ROWS)],
}


def read(text, **options):
    Path("t.txt").write_text(text)
    return read_sheet("t.txt", **options).cells.to_dict("list")


def texts(table):
    return table.astype("str").to_dict("list")


def write_table(table, names, sep=" ", quote=True):
    """As R does: text and row names in quotes, and no name above the row names."""
    named = table.set_axis([str(name) for name in names])
    return named.to_csv(sep=sep, index_label=False, quoting=2 if quote else 0)


@sampled("names", ROW_NAMES, quick=[0, 2, 3])
@sampled("sep", " \t,;", quick=[0])
@pytest.mark.parametrize("quote", [True, False])
def test_a_table_from_r_has_its_own_columns(names, sep, quote):
    assert read(write_table(TABLE, ROW_NAMES[names], sep, quote)) == texts(TABLE)


@pytest.mark.parametrize("quote", [True, False])
def test_r_with_an_id_first_with_one_row_or_under_a_title(quote):
    with_ids = pd.concat([pd.Series(range(500, 500 + ROWS), name="id"), TABLE], axis="columns")
    for table, title in [(with_ids, ""), (TABLE[:1], ""), (TABLE, "Audit\n\n")]:
        text = title + write_table(table, table.index + 1, ",", quote)
        assert read(text) == texts(table)


def test_spaces_separate_cells_only_where_nothing_else_does():
    text = '"ward" "urea" "sbp"\n"1" "Heart, lung" 7,5 \n"2" "a;b" NA \n'
    assert read(text) == {"ward": ["Heart, lung", "a;b"], "urea": ["7,5", "NA"], "sbp": ["", ""]}
    assert read("body mass,day one\n80,5\n70,6\n") == {
        "body mass": ["80", "70"],
        "day one": ["5", "6"],
    }
    assert read("patient id\n1\n2\n") == {"patient id": ["1", "2"]}


@pytest.mark.parametrize("quoting", [0, 1])
def test_a_trailing_delimiter_shifts_nothing(quoting):
    table = TABLE.set_axis(TABLE.index + 1).reset_index(names="visit no")
    header, *rows = table.to_csv(index=False, quoting=quoting).splitlines()
    assert read("\n".join([header, *(f"{row}," for row in rows)])) == texts(table)


@pytest.mark.parametrize(
    "first",
    [
        pd.Series(range(1, ROWS + 1), name="id"),
        pd.Series(range(1, ROWS + 1), name="Chart No."),
        pd.Series(ROW_NAMES["text"], name="patient"),
        pd.Series(_random.choice(10**6, ROWS, replace=False), name="cost"),
        pd.Series(np.arange(ROWS) + 50.5, name="weight"),
        pd.Series(pd.date_range("2024-01-01", periods=ROWS), name="admitted"),
        pd.Series(np.arange(ROWS) % 2, name="smoker"),
    ],
    ids=lambda column: column.name,
)
@sampled("lost", [",died", "died"], quick=[0])
def test_a_lost_last_name_is_refused(first, lost):
    text = pd.concat([first, TABLE], axis="columns").to_csv(index=False).replace(lost, "", 1)
    with refused("row 1: .*(name the last column|name it)"):
        read(text)


def test_the_advice_for_a_padded_header_from_r_gives_the_right_columns():
    text = write_table(TABLE, ROW_NAMES["from one"], ",", quote=False)
    with refused("If it holds row names, .* start the header with an empty cell"):
        read(text.replace("\n", ",\n", 1))
    assert read("," + text) == read("," + text.replace("\n", ",\n", 1)) == texts(TABLE)


@pytest.mark.parametrize("header", ["id,age,", "id,age"])
def test_a_stray_cell_is_blamed_on_its_own_row(header):
    rows = [f"{n},{50 + n},{'check' if n == 6 else ''}" for n in range(1, 10)]
    with refused("t.txt, row 7: 'check' is in column 3, which has no name"):
        read("\n".join([header, *rows]))


def test_a_stray_cell_in_a_workbook_is_blamed_on_its_own_row():
    with pd.ExcelWriter("t.xlsx") as book:
        TABLE.to_excel(book, index=False)
        book.sheets["Sheet1"]["G12"] = 5
    with refused("row 12: '5' is in column 7"):
        read_sheet("t.xlsx")


@pytest.mark.parametrize("end", ["\n", ",\n"])
def test_names_are_given_to_a_file_without_a_header(end):
    text = TABLE.to_csv(index=False, header=False).replace("\n", end)
    assert read(text, names=list(TABLE)) == texts(TABLE)
    assert read("none,NA\n1,2\n3,4\n", names=["a", 2])["2"] == ["NA", "2", "4"]


def test_names_are_given_to_a_workbook_with_a_margin():
    TABLE.to_excel("t.xlsx", index=False, header=False, startrow=2, startcol=1)
    assert read_sheet("t.xlsx", names=list(TABLE)).cells["age"].tolist() == texts(TABLE)["age"]


@pytest.mark.parametrize(
    "text",
    [
        TABLE.to_csv(index=False, header=False),
        "m,died,old,5\nf,lived,young,6\nm,died,old,7\n",
        "m,died\nf,lived\nm,lived\nf,died\n",
    ],
)
def test_a_file_without_a_header_is_told_of_dataset_columns(text):
    with refused(r"row 1: expected the columns' names.*dataset.columns=\[...\]"):
        read(text, expected=["died"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.to_csv(index=False), "row 1 is a header"),
        ("a,b,c,d\n1,2,3,4\n", "row 1 is a header"),
        ("sex,ward,arm,end\n" + "m,x,y,z\nf,y,z,x\n" * 6, "row 1 is a header"),
        ("1,2,3\n4,5,6,7\n8,9,1,2\n", "row 1: there are 3 cells, but most rows have 4"),
        ("1,2,3\n4,5,6\n", "has 3 columns, but must have 4: a, b, c, d"),
        ("1,2,3,4,5\n4,5,6,7,8\n", "has 5 columns, but must have 4"),
    ],
)
def test_names_are_refused_for_a_file_with_a_header_or_another_width(text, message):
    with refused(message):
        read(text, names=list("abcd"))


def test_names_are_refused_for_a_format_that_has_its_own():
    TABLE.to_parquet("t.parquet")
    with refused("names its own columns"):
        read_sheet("t.parquet", names=list("abcd"))


def test_a_header_can_be_skipped():
    assert read("subject,held\n7,1\n", names=["a", "b"], skip_header=True) == {
        "a": ["7"],
        "b": ["1"],
    }


def test_row_numbers_before_a_wholly_empty_last_column_shift_nothing():
    rows = "".join(f"{row},{50 + row},{row % 2},\n" for row in range(1, 9))
    Path("short.csv").write_text("age,died,remark\n" + rows)
    with pytest.raises(LacunaError, match="R's row names, start the header with one"):
        Table(path="short.csv").load()
    for header, first in [(",age,died,remark", "age"), ("visits,age,died,", "visits")]:
        Path("short.csv").write_text(f"{header}\n{rows}")
        found = Table(path="short.csv", label="died").load().descriptors
        assert (found.columns[0], found["age"].iloc[0]) == (first, 51)


def test_rs_names_for_repeated_rows_get_the_remedy_that_fits_them():
    Path("r.txt").write_text("age\tdied\n1\t89\t1\n1.1\t89\t1\n2\t79\t0\n3\t60\t0\n")
    with pytest.raises(LacunaError, match="start the header with an empty cell"):
        Table(path="r.txt").load()
