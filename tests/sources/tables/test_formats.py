"""Each documented encoding is read, and each other known format is named."""

import bz2
import gzip
import io
import lzma
import pickle
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.io import savemat

from lacuna.sources.tables.delimited import decoded
from lacuna.sources.tables.header import read_sheet
from tests.awkward import examples, refused

TABLE = pd.DataFrame({"age": [58, 60], "died": [0, 1]})
ARFF = b"% A study\n\n@RELATION heart\n@attribute age numeric\n@data\n58,0\n60,1\n"


def saved(write):
    write(content := io.BytesIO())
    return content.getvalue()


def zipped(content):
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("t.csv", "a\n1\n")


def database():
    with closing(sqlite3.connect(":memory:")) as connection:
        TABLE.to_sql("t", connection)
        return connection.serialize()


CONTENTS = {
    "ARFF": lambda: ARFF,
    "JSON": lambda: TABLE.to_json(orient="records", indent=1).encode(),
    "R data": lambda: b"RDX3\nX\n\0\0\0\3",
    "Feather": lambda: saved(TABLE.to_feather),
    "HDF5": lambda: b"\x89HDF\r\n\x1a\n\0",
    "SQLite": database,
    "zip archive": lambda: saved(zipped),
    "pickle": lambda: pickle.dumps(TABLE),
    "PDF": lambda: b"%PDF-1.7\n",
    "HTML": lambda: TABLE.to_html().encode(),
    "NumPy": lambda: saved(lambda content: np.save(content, TABLE)),
    "MATLAB": lambda: saved(lambda content: savemat(content, {"x": [1]})),
    "bzip2": lambda: bz2.compress(b"a\n1\n"),
    "xz": lambda: lzma.compress(b"a\n1\n"),
    "gzip": lambda: gzip.compress(b"a\n1\n", mtime=0),
    "Excel workbook": lambda: saved(TABLE.to_excel),
    "Parquet file": lambda: saved(TABLE.to_parquet),
}


@pytest.mark.parametrize("name", CONTENTS)
def test_another_format_is_named_by_its_content(name):
    Path("t.csv").write_bytes(CONTENTS[name]())
    with refused(f"t.csv cannot be read, as it is [^;]*{name}[^;]*; ."):
        read_sheet("t.csv")


@pytest.mark.parametrize(
    ("file", "content", "name"),
    [
        ("t.RDS", gzip.compress(b"X\n", mtime=0), "R data"),
        ("t.arff.gz", gzip.compress(ARFF, mtime=0), "ARFF"),
        ("t.jsonl", b"{}", "JSON"),
        ("t.xls", b"<html><table>", "HTML"),
    ],
)
def test_another_format_is_named_by_its_name_or_despite_it(file, content, name):
    Path(file).write_bytes(content)
    with refused(name):
        read_sheet(file)


@pytest.mark.parametrize("name", ["PAR1", "[id]", "PK", "% fat", "<5 years", "X", "BZh"])
def test_a_header_is_not_taken_for_another_format(name):
    Path("t.csv").write_text(f"{name},b\n1,2\n")
    assert list(read_sheet("t.csv").cells) == [name, "b"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@examples(20)
@given(st.lists(st.sampled_from(["age", "µmol", "décès", "°C", "€", "½", "+++", "1,5", "\n"])))
@example(["€"])
def test_text_comes_back_from_each_documented_encoding(encoding, words):
    text = ";".join(words)
    assert decoded("t.csv", text.encode(encoding)) == text


@pytest.mark.parametrize("text", ["绑订差疙,Médecine", "Пол,≥5", "😀", "# coding: cp1252\né"])
def test_valid_utf_8_is_utf_8_however_odd_its_words(text):
    assert decoded("t.csv", text.encode()) == text


def test_utf_16_without_a_mark_is_refused_with_a_remedy():
    with refused("UTF-16 with a byte-order mark; save it as CSV UTF-8"):
        decoded("t.csv", "a,b\n1,2\n".encode("utf-16-le"))
