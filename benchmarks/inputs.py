"""Files of every source at a usual size, and at a multiple of it."""

import shutil
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from benchmarks.prediction import write_records
from lacuna.sources import sql
from lacuna.sources.archives import read_text_files
from lacuna.sources.simulated import Simulated

EPISODES, COLUMNS = 2000, 40
_DIALECT = "all_varchar = true, quote = '\"', escape = '\"'"
_IDS = "^(subject_id|hadm_id|icustay_id|stay_id|patientunitstayid|encounter_id|patient_nbr)$"


def simulated(folder: Path, times: int) -> list[str]:
    return [f"dataset.episodes={EPISODES * times}", "dataset.seed=7"]


def table(folder: Path, times: int) -> list[str]:
    rng, rows = np.random.default_rng(7), EPISODES * times
    latent = rng.normal(size=(rows, 5))
    numbers = np.exp(
        (latent @ rng.normal(size=(5, COLUMNS)) + rng.normal(size=(rows, COLUMNS))) / 4
    )
    gaps = rng.random(numbers.shape) < rng.uniform(0, 0.5, COLUMNS)
    frame = pd.DataFrame(numbers).mask(gaps).round(3).add_prefix("test_")
    frame["ward"] = rng.choice([*"abcdef"], rows)
    frame["died"] = (latent[:, 0] + rng.logistic(size=rows) > 2) * 1
    frame.to_csv(folder / "table.csv", index=False)
    return ["dataset=table", f"dataset.path={folder / 'table.csv'}", "dataset.label=died"]


def events(folder: Path, times: int) -> list[str]:
    cohort = Simulated(EPISODES * times, 7).load()
    stays = cohort.descriptors.assign(died=cohort.outcomes["died_in_hospital"])
    stays.to_csv(folder / "stays.csv", index_label="id")
    rows = cohort.events[["episode_id", "hour", "variable", "value"]].round(2)
    rows.to_csv(folder / "events.csv", index=False, header=["id", "time", "variable", "value"])
    files = [f"dataset.path={folder / 'stays.csv'}", f"dataset.events_path={folder / 'events.csv'}"]
    return ["dataset=events", *files, "dataset.label=died", "dataset.end=none", "task.hour=48"]


def meds(folder: Path, times: int) -> list[str]:
    cohort, start = Simulated(EPISODES * times, 7).load(), pd.Timestamp("2020-01-01")
    rows, died = cohort.events, cohort.outcomes["died_in_hospital"]
    data = {"subject_id": rows["episode_id"], "time": start + pd.to_timedelta(rows["hour"], "h")}
    data |= {"code": rows["variable"].astype("str"), "numeric_value": rows["value"]}
    labels = {"subject_id": cohort.ids, "prediction_time": start + pd.Timedelta(days=2)}
    (folder / "data").mkdir()
    pd.DataFrame(data).to_parquet(folder / "data/0.parquet")
    pd.DataFrame(labels | {"boolean_value": died == 1}).to_parquet(folder / "labels.parquet")
    files = [f"dataset.path={folder}", f"dataset.labels_path={folder / 'labels.parquet'}"]
    return ["dataset=meds", *files]


def physionet2012(original: Path, folder: Path, times: int) -> list[str]:
    records = [text for _, text in sorted(read_text_files(original / "set-a.tar.gz").items())]
    write_records(records, len(records) * times, folder / "set-a.tar.gz")
    outcomes = pd.concat([pd.read_csv(original / "Outcomes-a.txt").sort_values("RecordID")] * times)
    outcomes["RecordID"] = range(1, len(outcomes) + 1)
    outcomes.to_csv(folder / "Outcomes-a.txt", index=False)
    return ["dataset=physionet2012", f"dataset.path={folder}", "dataset.test=[]"]


def copies(dataset: str, original: Path, folder: Path, times: int) -> list[str]:
    """Each patient of a publisher's tables `times` over, under new ids."""
    for file in original.rglob("*.csv.gz"):
        (target := folder / file.relative_to(original)).parent.mkdir(exist_ok=True)
        names = pd.read_csv(file, nrows=0).columns
        changes = [
            f"{name}::BIGINT + copy * 1000000000 AS {name}"
            for name in names[names.str.lower().str.match(_IDS)]
        ] + ["uniquepid || copy AS uniquepid"] * ("uniquepid" in names)
        if not changes:
            shutil.copy(file, target)
            continue
        rows = f"read_csv({sql.file_list(file)}, {_DIALECT}), range({times}) copies(copy)"
        query = f"SELECT * EXCLUDE (copy) REPLACE ({', '.join(changes)}) FROM {rows}"
        duckdb.execute(f"COPY ({query}) TO {sql.text(str(target))}")
    return [f"dataset={dataset}", f"dataset.path={folder}"]
