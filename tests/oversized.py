"""Inputs past each limit. As a program, it tries them under a cap and prints what each raises."""

import gzip
import io
import json
import resource
import sys
import tarfile
import zipfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import openpyxl
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet
from scipy import sparse

from lacuna.core.blocks import Block
from lacuna.core.cohort import Cohort
from lacuna.core.errors import LacunaError
from lacuna.core.limits import Limit
from lacuna.core.schema import as_blocks
from lacuna.core.splits import folds_by_patient
from lacuna.features.featuriser import Featuriser
from lacuna.features.series import SEGMENTS, STATISTICS
from lacuna.imputers.baselines import KNN, MICE, MissForest
from lacuna.imputers.gplvm import GPLVMImputer
from lacuna.imputers.mean import MeanImputer
from lacuna.imputers.tables import TableImputer
from lacuna.inspection.description import describe
from lacuna.models.csvm import SVM, ConstrainedSVC
from lacuna.models.csvm.draws import Draws
from lacuna.models.epmd import EPMD, AdmissionText, NearestNeighbours
from lacuna.models.logistic import Logistic
from lacuna.models.naive_bayes import NaiveBayes
from lacuna.sources.diabetes130 import Diabetes130
from lacuna.sources.meds import Meds
from lacuna.sources.physionet2012 import PhysioNet2012
from lacuna.sources.simulated import Simulated
from lacuna.sources.tables.events import Events
from lacuna.sources.tables.table import Table
from lacuna.tasks.label import Label

MORE_MEMORY, MORE_SECONDS = 1_000_000_000, 20  # for each case
UNPACKS = "expands to more than the limit of 500,000,000 bytes"
MATRIX = "values are over the limit of 1,000,000,000"


def numbers(rows, columns=2):
    return np.random.default_rng(0).normal(size=(rows, columns))


def fit(model, X):
    model.fit(X, np.arange(X.shape[0]) % 2)


def one_hot(rows):
    return sparse.eye_array(rows, format="csr")


def texts(count):
    return [f"t{number}" for number in range(count)]


def cohort(episodes, variables=0, **tables):
    """Each variable is measured once."""
    index = pd.RangeIndex(episodes, name="episode_id")
    events = {"episode_id": 0, "hour": 0.0, "variable": pd.Categorical(texts(variables))}
    empty = pd.DataFrame(index=index)
    own = {"descriptors": empty, "outcomes": empty, "events": pd.DataFrame(events).assign(value=1)}
    return Cohort(pd.DataFrame({"patient_id": index}, index), **own | tables)


def read(name, content):
    Path(name).write_bytes(content)
    Table(path=name).load()


def zeros_after(start):
    """Over 2 GB as gzip, whose parts join end to end."""
    return gzip.compress(start) + gzip.compress(bytes(10**7)) * 210


def zipped(path, name):
    """Its directory gives the member 3 GB."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(name, "a")
        archive.getinfo(name).file_size = 3 * 10**9


def huge_file():
    with open("huge.csv", "wb") as file:
        file.truncate(60 * 10**9)  # a hole, which takes no disk
    Table(path="huge.csv").load()


def tar_bomb():
    member = tarfile.TarInfo("1.txt")
    member.size = 2 * 10**9
    Path("set-a.tar.gz").write_bytes(zeros_after(member.tobuf()))
    Path("Outcomes-a.txt").touch()
    PhysioNet2012(path=".", test=[]).load()


def zip_bomb(source, member):
    zipped(source.path, member)
    source.load()


def workbook(*places):
    book = openpyxl.Workbook()
    for place in places:
        book.active[place] = "age"
    book.save("stray.xlsx")
    Table(path="stray.xlsx").load()


def parquet(column, width=1, copies=1, **options):
    table, content = pa.table([column] * width, texts(width)), io.BytesIO()
    with pyarrow.parquet.ParquetWriter(content, table.schema, store_schema=False, **options) as out:
        for _ in range(copies):
            out.write_table(table)
    read("table.parquet", content.getvalue())


def many_variables():
    Path("episodes.csv").write_text("id\n1\n")
    events = {"id": 1, "time": 0, "variable": texts(20_001), "value": 2}
    pd.DataFrame(events).to_csv("events.csv", index=False)
    Events(path="episodes.csv", events_path="events.csv").load()


def meds(subjects, time=None):
    Path("data").mkdir(exist_ok=True)
    ids, noon = {"subject_id": range(subjects)}, pd.Timestamp("2020-06-15 12:00")
    data = ids | {"time": pd.Timestamp(time), "code": texts(subjects), "numeric_value": 1.0}
    pd.DataFrame(data).to_parquet("data/0.parquet")
    pd.DataFrame(ids | {"prediction_time": noon, "float_value": 1.0}).to_parquet("labels.parquet")
    Meds(path=".", labels_path="labels.parquet").load()


def with_few_rows(place, job):
    """A billion rows would take minutes to make."""
    with mock.patch(f"lacuna.{place}.ROWS", Limit(48, "rows")):
        job()


def featurise(cohort, **settings):
    Featuriser([*SEGMENTS], [*STATISTICS], **settings).fit(cohort)


def many_words():
    notes = pd.DataFrame({"episode_id": 0, "hour": 0, "type": "a", "text": texts(100_001)})
    featurise(cohort(1, notes=notes), min_word_share=0)


def alike_texts():
    graph = AdmissionText()
    graph.points_ = np.zeros((30_000, 1))
    graph._near(graph.points_)


def sampled_svms():
    X = numbers(2000, 10)
    X[0, 0] = np.nan
    fit(ConstrainedSVC(imputer=GPLVMImputer(steps=1, inducing=2, correct=False), draws=10**6), X)


CASES = {
    "file": (huge_file, "60,000,000,000 bytes are over the limit of 50,000,000,000"),
    "gzip": (lambda: read("table.csv.gz", zeros_after(b"age\n")), UNPACKS),
    "tar": (tar_bomb, UNPACKS),
    "xlsx": (lambda: zip_bomb(Table(path="table.xlsx"), "xl/workbook.xml"), UNPACKS),
    "zip": (lambda: zip_bomb(Diabetes130(path="all.zip"), "diabetic_data.csv"), UNPACKS),
    "stray cell": (lambda: workbook("A1", "XFD1048576"), "Cell limit exceeded"),
    "far table": (lambda: workbook("XFD1048576"), "17,179,869,184 cells are over the limit"),
    "columns": (lambda: read("a.csv", b"a," * 20_000 + b"a"), "20,001 columns are over the limit"),
    "cells": (
        lambda: read("a.csv", b"a," * 9_999 + b"a" + b"\n" * 10**6),
        "10,000,000,000 cells are over the limit of 5,000,000,000",
    ),
    "blank rows": (lambda: read("a.csv", b"a," * 999 + b"a" + b"\n" * 10**6), UNPACKS),
    "rows": (
        lambda: with_few_rows("core.limits", lambda: read("a.csv", b"a\n" + b"1\n" * 48)),
        "49 rows are over the limit",
    ),
    "parquet columns": (lambda: parquet(pa.nulls(1), 20_001), "20,001 columns are over the limit"),
    "parquet pages": (
        lambda: parquet(np.zeros(10**6), 1, 70, compression="zstd", use_dictionary=False),
        UNPACKS,
    ),
    "parquet text": (
        lambda: parquet(pa.DictionaryArray.from_arrays([0] * 10**4, ["a" * 10**6])),
        UNPACKS,
    ),
    "variables": (many_variables, "20,001 variables are over the limit of 20,000"),
    "static codes": (lambda: meds(71_000), "5,041,000,000 cells are over the limit"),
    "histories": (
        lambda: with_few_rows("core.limits", lambda: meds(49, "2020-01-01")),
        "49 rows are over the limit of 48; set dataset.lookback_days",
    ),
    "simulated": (lambda: Simulated(episodes=10**12).load(), "to the limit of 1,000,000, not"),
    "episodes": (lambda: cohort(20_000_001), "episodes are over the limit of 20,000,000"),
    "classes": (
        lambda: Label().labels(cohort(101, outcomes=pd.DataFrame({"label": texts(101)}))),
        "101 classes are over the limit of 100",
    ),
    "levels": (
        lambda: Block.categorical(pd.DataFrame({"code": texts(100_001)})),
        "'code': 100,001 levels are over the limit of 100,000",
    ),
    "vocabulary": (many_words, "100,001 words are over the limit of 100,000"),
    "features": (lambda: featurise(cohort(400_000, 200)), "5,040,000,000 cells are over the limit"),
    "carried forward": (
        lambda: with_few_rows(
            "features.carry_forward", lambda: featurise(cohort(1, 1), carry_forward=True)
        ),
        "49 rows are over the limit of 48; use imputer=mean",
    ),
    "description": (
        lambda: describe(wide := cohort(300_000, 20_000), wide, None, {}, "stays", {}),
        "6,000,000,000 cells are over the limit",
    ),
    "folds": (lambda: folds_by_patient(np.arange(10**5), 10**5, 0), MATRIX),
    "one-hot": (lambda: as_blocks(one_hot(10**5)).matrix(dense=True), MATRIX),
    "dense model": (lambda: fit(NaiveBayes(), one_hot(10**5)), MATRIX),
    "terms": (lambda: fit(Logistic(), one_hot(5001)), "5,001 columns are over the limit of 5,000"),
    "levels to fill": (
        lambda: TableImputer(MeanImputer()).fit(pd.DataFrame({"code": texts(40_000)})),
        MATRIX,
    ),
    "knn": (lambda: KNN().fit(numbers(250_001)), "rows are over the limit of 250,000"),
    "mice": (lambda: MICE().fit(np.eye(401)), "401 columns that vary are over the limit of 400"),
    "missforest": (lambda: MissForest().fit(np.eye(401)), "are over the limit of 400"),
    "forests": (lambda: MissForest(trees=10**5).fit(numbers(2000)), MATRIX),
    "inducing": (lambda: GPLVMImputer(inducing=1000, batch_size=9000).fit(numbers(9000)), MATRIX),
    "rank": (lambda: fit(SVM(rank=20_000), numbers(60_000)), f"kernel: 1,200,000,000 {MATRIX}"),
    "sampled svms": (sampled_svms, f"SVMs: 20,000,000,000 {MATRIX}"),
    "draws": (lambda: Draws(None, numbers(2000) * np.nan, 10**6, 0), MATRIX),
    "embedding": (lambda: EPMD(dim=1000).fit(one_hot(400_000)), f"attributes: .*{MATRIX}"),
    "neighbours": (lambda: EPMD(graph=NearestNeighbours(1024)).fit(numbers(10**6)), MATRIX),
    "text graph": (alike_texts, "linked pairs are over the limit of 30,000,000"),
}


@contextmanager
def capped():
    """Within the block, this process may use only a little more memory and processor time."""
    process = psutil.Process()
    caps = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_DATA: process.memory_info().data + MORE_MEMORY,
        resource.RLIMIT_CPU: int(sum(process.cpu_times()[:2])) + MORE_SECONDS,
    }
    before = {kind: resource.getrlimit(kind) for kind in caps}
    try:
        for kind, cap in caps.items():
            resource.setrlimit(kind, (cap, before[kind][1]))
        yield
    finally:
        for kind, limits in before.items():
            resource.setrlimit(kind, limits)


def main(names):
    for name in names:
        try:
            with capped():
                CASES[name][0]()
            outcome = "accepted"
        except Exception as error:
            outcome = str(error) if isinstance(error, LacunaError) else f"raised {type(error)}"
        print(json.dumps([name, outcome]), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or CASES)
