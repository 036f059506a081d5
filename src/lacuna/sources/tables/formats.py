"""Chooses the reader for a file, and explains how to convert a format that Lacuna cannot read."""

import csv
import re
from json import JSONDecodeError
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from python_calamine import CalamineError

from lacuna.core.errors import LacunaError
from lacuna.sources.sizes import UNPACKING_ERRORS, check_file, unzipped
from lacuna.sources.tables.delimited import read_delimited
from lacuna.sources.tables.grids import Grid
from lacuna.sources.tables.parquet import read_parquet
from lacuna.sources.tables.stat_files import READERS, read_stat_file
from lacuna.sources.tables.workbook import read_workbook

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_OF_PARSERS = csv.Error, pa.ArrowException, CalamineError, JSONDecodeError, UnicodeDecodeError
_START_BYTES = 65_536  # an ARFF file may open with pages of comments


class Format(NamedTuple):
    """A file format that Lacuna recognises but does not read.

    Attributes:
        name: What a message calls such a file.
        remedy: How the user can convert it.
        suffixes: The endings of its file names, separated by spaces.
        start: A pattern for its first bytes, which identifies a file with another ending.
    """

    name: str
    remedy: str
    suffixes: str
    start: bytes = b"(?!)"


_SAVE = "save its table as CSV or Parquet"
_UNPACK = "unpack it, and give the table that it holds"
_COPY = "export the table as CSV from the program that made it"
_RENAME = "give it unpacked, with a name that ends in"
_TEXT = rb"(?:\xef\xbb\xbf)?\s*"
_NOT_READ = [
    Format(
        "an ARFF file", "save it as CSV, with Weka or scipy.io.arff", ".arff",
        _TEXT + rb"(?:%[^\n]*\n\s*)*(?i:@relation)\s",
    ),
    Format(
        "an R data file (RData or RDS)", "save its table in R with write.csv", ".rdata .rda .rds",
        rb"RD[XA][23]\n|X\n\x00\x00\x00",
    ),
    Format(
        "a JSON file", f"{_SAVE}, as with pandas.read_json", ".json .jsonl .ndjson",
        _TEXT + rb'(?:\[\s*)?\{\s*"[^"\n]*"\s*:|\[\s*\[',
    ),
    Format(
        "a Feather or Arrow file", f"{_SAVE}, as with pandas.read_feather", ".feather .arrow .ipc",
        rb"ARROW1\x00|FEA1\x00",
    ),
    Format("a MATLAB file", "save its table with writetable", ".mat", rb"MATLAB [0-9.]+ MAT-file"),
    Format("an HDF5 file", f"{_SAVE}, as with pandas.read_hdf", ".h5 .hdf5 .hdf", rb"\x89HDF"),
    Format("an SQLite database", _SAVE, ".sqlite .sqlite3", rb"SQLite format 3\x00"),
    Format("a DuckDB database", _SAVE, ".duckdb", rb"(?s:.{8})DUCK.\x00"),
    Format("an Access database", _SAVE, ".mdb .accdb", rb"\x00\x01\x00\x00Standard (?:Jet|ACE)"),
    Format("a dBase file", _SAVE, ".dbf"),
    Format("an Avro file", _SAVE, ".avro", rb"Obj\x01"),
    Format("an ORC file", _SAVE, ".orc"),
    Format("a NumPy file", _SAVE, ".npy .npz", rb"\x93NUMPY"),
    Format(
        "a Python pickle, which could run code", f"if you trust it, load it yourself and {_SAVE}",
        ".pkl .pickle .joblib", rb"\x80[\x02-\x05]",
    ),
    Format("a PDF document", _COPY, ".pdf", rb"%PDF-"),
    Format("a Word document", _COPY, ".docx .doc .rtf", rb"\{\\rtf"),
    Format("an Apple Numbers file", "export it as CSV or Excel", ".numbers"),
    Format("a JMP file", _SAVE, ".jmp"),
    Format("an image", _COPY, ".png .jpg .jpeg", rb"\x89PNG|\xff\xd8\xff"),
    Format("a DICOM file", "give a table with a row for each episode", ".dcm", rb"(?s:.{128})DICM"),
    Format("an HTML page", _COPY, ".html .htm", _TEXT + rb"(?i:<!doctype html|<html|<table)"),
    Format("an XML file", f"{_SAVE}, as with pandas.read_xml", ".xml", _TEXT + rb"<\?xml"),
    Format("a SAS catalog of formats", "give the .sas7bdat file beside it", ".sas7bcat"),
    Format("a SAS CPORT file", "save it in SAS as .sas7bdat", ".cpt", rb"\*\*COMPRESSED\*\*"),
    Format("a tar archive", _UNPACK, ".tar .tgz", rb"(?s:.{257})ustar[\x00 ]"),
    Format("a 7z or RAR archive", _UNPACK, ".7z .rar", rb"7z\xbc\xaf|Rar!\x1a"),
    Format(
        "packed with bzip2, xz or zstd", _UNPACK, ".bz2 .xz .zst",
        rb"BZh[1-9]1AY&SY|\xfd7zXZ|\x28\xb5\x2f\xfd",
    ),
]  # fmt: skip
# Most of these can be read under their proper names.
_MISNAMED = [
    Format("an Excel workbook", f"{_RENAME} .xlsx", "", rb"PK\x03\x04(?s:.*)xl/work"),
    Format("a zip archive", _UNPACK, ".zip", rb"PK\x03\x04"),
    Format("an old Office file", f"if it is a workbook, {_RENAME} .xls", "", rb"\xd0\xcf\x11\xe0"),
    Format("packed with gzip", "add .gz to its name", "", rb"\x1f\x8b"),
    Format("a Parquet file", f"{_RENAME} .parquet", "", rb"PAR1\x15"),
    Format("an SPSS file", f"{_RENAME} .sav", "", rb"\$FL[23]@"),
    Format("a Stata file", f"{_RENAME} .dta", "", rb"<stata_dta>"),
    Format("a SAS file", f"{_RENAME} .sas7bdat", "", rb"\x00{12}\xc2\xea\x81\x60"),
    Format("a SAS transport file", f"{_RENAME} .xpt", "", rb"HEADER RECORD\*{7}LIB"),
]


def read_grid(file: Path, sheet: str | None) -> Grid:
    """Return the cells of a file in any supported format. `sheet` picks a workbook's sheet."""
    try:
        check_file(file)
        return _read(file, sheet)
    except (OSError, *UNPACKING_ERRORS, *_OF_PARSERS) as error:
        cause = str(error).partition("\n")[0]
        raise LacunaError(f"{file} cannot be read: {cause}") from None


def _read(file: Path, sheet: str | None) -> Grid:
    suffix = file.suffix.lower()
    if suffix in (".parquet", ".pq"):
        return read_parquet(file)
    if suffix in (*_WORKBOOKS, *READERS):
        with file.open("rb") as opened:
            _refuse_other_formats(file, suffix, opened.read(_START_BYTES), _NOT_READ)
        return read_workbook(file, sheet) if suffix in _WORKBOOKS else read_stat_file(file)
    with unzipped(file) if suffix == ".gz" else file.open("rb") as text:
        content = text.read()
    suffix = Path(file.name.lower().removesuffix(".gz")).suffix
    _refuse_other_formats(file, suffix, content[:_START_BYTES], [*_NOT_READ, *_MISNAMED])
    return read_delimited(str(file), content)


def _refuse_other_formats(file: Path, suffix: str, start: bytes, formats: list[Format]) -> None:
    by_suffix = [each for each in formats if suffix in each.suffixes.split()]
    if found := by_suffix or [each for each in formats if re.match(each.start, start)]:
        raise LacunaError(f"{file} cannot be read, as it is {found[0].name}; {found[0].remedy}")
