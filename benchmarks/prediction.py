"""A saved model on PhysioNet 2012: the same numbers from raw files, one patient, and 100,000."""

import io
import re
import subprocess
import tarfile
import tempfile
from itertools import cycle, islice
from pathlib import Path

import pandas as pd

import lacuna
from benchmarks.figures import Figure
from benchmarks.timing import LACUNA, profiled, timed, with_peak_memory
from lacuna.sources.archives import read_text_files

DATA_SET = "physionet2012"
MODELS = ["epmd", "csvm"]
FEW, MANY, ALONE = 10_000, 100_000, 200


def write_records(records: list[bytes], count: int, path: Path) -> None:
    """Copies of these records, under new ids, in one archive."""
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:
        for number, record in enumerate(islice(cycle(records), count), 1):
            content = re.sub(rb"RecordID,\d+", b"RecordID,%d" % number, record)
            member = tarfile.TarInfo(f"{number}.txt")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def one_patient(name: str, run: Path, records: list[bytes]) -> list[Figure]:
    model, file = lacuna.load_model(run), run / "record.txt"
    expected = pd.read_parquet(run / "predictions.parquet").set_index("episode_id")["prediction"]
    rows = []
    for record in records[:ALONE]:
        file.write_bytes(record)
        source = lacuna.PhysioNet2012(path=str(file))
        [cohort] = source.new_episodes(model.pipeline.task.window, model.intake.conventions)
        forms = {"cohort": cohort, "request": model.request(cohort), "file": source}
        row = {}
        for form, episodes in forms.items():
            row[form], scores = timed(lambda given=episodes: model.score(given))
            [error] = (scores.table["prediction"] - expected[cohort.ids]).abs()
            row["error"] = max(error, row.get("error", 0))
        rows.append(row)
    found = pd.DataFrame(rows)
    milliseconds = (found[list(forms)].median() * 1000).to_dict()
    method = f"Median of {ALONE} patients, from a Cohort, with any range; peer: from other forms"
    return [
        Figure(f"alone_error_{name}", found["error"].max(), "The largest, of those", below=1e-5),
        Figure(
            f"one_patient_ms_{name}",
            milliseconds["cohort"],
            method,
            below=50,
            peer=milliseconds,
            profile=profiled(lambda: model.score(cohort)),
        ),
    ]


def many_patients(name: str, run: Path, archives: dict[int, Path]) -> list[Figure]:
    costs, out = {}, run / "scores.csv"
    for count, archive in archives.items():
        command = [*LACUNA, "predict", f"run={run}", f"dataset.path={archive}", f"out={out}"]
        costs[count] = with_peak_memory(command)
    expected = pd.read_parquet(run / "predictions.parquet")["prediction"]
    scored = pd.read_csv(out).sort_values("episode_id")["prediction"].to_numpy()
    error = abs(scored.reshape(-1, len(expected)) - expected.to_numpy()).max()
    seconds = {f"seconds_for_{count}": cost[0] for count, cost in costs.items()}
    growth = costs[MANY][0] / costs[FEW][0]
    method = f"lacuna predict on {MANY:,} raw records in one archive"
    return [
        Figure(f"together_error_{name}", error, method, below=1e-5),
        Figure(f"predict_growth_{name}", growth, f"{method}, over {FEW:,}", below=11, peer=seconds),
        Figure(f"predict_peak_gb_{name}", costs[MANY][1], method, below=2),
    ]


def run(data: Path):
    records = list(read_text_files(data / "set-b.tar.gz").values())
    with tempfile.TemporaryDirectory() as folder:
        archives = {count: Path(folder, f"{count}.tar.gz") for count in (FEW, MANY)}
        for count, archive in archives.items():
            write_records(records, count, archive)
        for name in MODELS:
            source = ["dataset=physionet2012", f"dataset.path={data}"]
            command = [*LACUNA, *source, f"model={name}", f"hydra.run.dir={name}", "report=false"]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
            yield from one_patient(name, Path(folder, name), records)
            yield from many_patients(name, Path(folder, name), archives)
