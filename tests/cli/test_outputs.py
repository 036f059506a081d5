"""Lacuna replaces only files that it wrote."""

import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure

import lacuna
from lacuna.cli.main import _dispatch
from lacuna.core.errors import LacunaError
from lacuna.core.files import PARTIAL, write_text
from lacuna.core.outputs import check_writable, is_own
from lacuna.core.record import RECORD
from lacuna.protocols.folder import check_run_folder, claimed
from lacuna.tracking.store import Store
from tests import TESTS
from tests.awkward import exhaustive
from tests.helpers import stored_runs, write_table

pytestmark = pytest.mark.usefixtures("quick_store")
TABLE = "dataset=table dataset.path=table.csv dataset.label=died"
QUICK = f"{TABLE} protocol.bootstrap_draws=5 cache_dir=null"
RUN = f"{QUICK} model=linear model.C=1 hydra.run.dir=proj"
GRID = f"-m {QUICK} model=linear model.C=0.1,1 hydra.sweep.dir=proj"
SEARCH = f"{QUICK} search=linear search.trials=2 hydra.sweep.dir=proj"
STUDY = f"{QUICK} experiment=malone2018 hydra.sweep.dir=proj"
IMPUTE = f"impute {TABLE} cache_dir=null out=proj/filled.csv"
PREDICT = "predict run=proj dataset.path=table.csv out=risks.csv"


@pytest.fixture(autouse=True)
def table(empty_working_directory, monkeypatch):
    monkeypatch.setattr("sys.argv", ["lacuna"])
    write_table()


def command(line):
    """The refusal, if there is one."""
    try:
        _dispatch(line.split())
    except LacunaError as error:
        return str(error)
    except SystemExit as stop:
        return str(stop.__context__)
    return None


def write(name, text="a week's work"):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def assert_refused_untouched(line, name):
    before = everything()
    assert name in (command(line) or "")
    assert everything() == before


@pytest.mark.parametrize(
    ("line", "name"),
    [
        (RUN, "config.yaml"),
        (GRID, "1/config.yaml"),
        exhaustive(SEARCH, "study.db"),
        exhaustive(STUDY, "report.html"),
        *(exhaustive(RUN, name) for name in ("report.html", "result.json", "figures")),
        exhaustive(RUN, "figures/roc.pdf"),
        exhaustive(RUN, ".hydra/config.yaml"),
        exhaustive(f"{RUN} report=false", "report.html"),
        *(exhaustive(GRID, name) for name in ("best.sh", "sweep.json", "1/error.txt")),
        exhaustive(GRID, "1/.hydra/hydra.yaml"),
        *(exhaustive(SEARCH, name) for name in ("search.json", "1/config.yaml")),
        exhaustive(SEARCH, "best-1/report.html"),
        *(exhaustive(STUDY, name) for name in ("study.json", "sweep.json")),
        exhaustive(STUDY, "comparisons/label-all-modalities/report.html"),
        (IMPUTE, "filled.csv"),
        exhaustive(f"{IMPUTE} draws=3", "filled_3.csv"),
        ("compare runs=[a,b] out=proj/page.html", "page.html"),
        exhaustive("compare runs=[a,b] out=proj/page.html", "page_figures/roc.svg"),
        exhaustive("compare runs=[a,b] out=proj/page.html", "page_figures/tests.json"),
    ],
    ids=lambda text: text.split()[-1],
)
def test_a_users_file_stops_the_command_before_anything_is_written(line, name):
    write(f"proj/{name}")
    assert_refused_untouched(line, name)


def test_python_refuses_a_folder_with_the_users_own_model():
    write("proj/model/pipeline.npz")
    before = everything()
    with pytest.raises(LacunaError, match="model exists, and Lacuna has no record"):
        lacuna.run_experiment(lacuna.Table(path="table.csv", label="died"), folder="proj")
    assert everything() == before


@pytest.mark.exhaustive
def test_a_run_and_its_predictions_are_replaced_until_the_user_changes_them():
    unrelated = ["notes.txt", ".lock", "figures/mine.pdf", ".hydra/mine", "previous_results/a"]
    files = [write(f"proj/{name}") for name in unrelated]
    ids = set()
    for _ in range(2):
        assert (command(RUN), command(PREDICT)) == (None, None)
        ids.add(json.loads(Path("proj/result.json").read_text())["run_id"])
    assert len(ids) == 2
    assert {file.read_text() for file in files} == {"a week's work"}
    assert "model.C=1" in Path("proj/.hydra/overrides.yaml").read_text()
    for line, name in [
        (PREDICT, "risks.csv"),
        (RUN, "proj/config.yaml"),
        (RUN, "proj/report.html"),
    ]:
        original = Path(name).read_text()
        write(name, f"{original}my remark\n")
        assert_refused_untouched(line, f"{name} was changed after Lacuna wrote it")
        write(name, original)
    write("proj/model/remarks.txt")
    assert_refused_untouched(RUN, "model was changed")


@pytest.mark.exhaustive
def test_a_grid_and_its_comparison_replace_their_own_files_and_log_no_others():
    unrelated = ["proj/2/config.yaml", "proj/multirun.yaml", "page_figures/patients.csv"]
    files = list(map(write, unrelated))
    for _ in range(2):
        assert (command(GRID), command("compare out=page.html")) == (None, None)
    assert {file.read_text() for file in files} == {"a week's work"}
    assert "model.C=0.1" in Path("proj/0/.hydra/overrides.yaml").read_text()
    sweep = stored_runs("sweep")[-1].info.run_id
    logged = Store().client.list_artifacts(sweep, "comparison/page_figures")
    assert [Path(file.path).name for file in logged] == ["tests.json"]


def test_a_filled_table_is_replaced_but_never_as_the_input():
    Path("proj").mkdir()
    Path("proj/filled.csv").touch()  # as mktemp leaves it
    for imputer in ("mean", "knn"):
        assert command(f"{IMPUTE} imputer={imputer}") is None
    assert_refused_untouched(IMPUTE.replace("table.csv", "proj/filled.csv"), "is the input")
    shutil.copy("proj/filled.csv", "proj/kept.csv")
    assert_refused_untouched(IMPUTE.replace("filled", "kept"), "kept.csv exists")


def test_the_record_outlives_a_torn_line_and_a_move_of_its_folder():
    write(f"first/{RECORD}", "0123abc")
    write_text(Path("first/é (1).csv"), "a\n")
    Path("first").rename("second")
    assert is_own(Path("second/é (1).csv"))


def write_old_run():
    """The beginnings of the files of a run from before the record."""
    write("proj/.lock", "")
    write("proj/config.yaml", "seed: 0\ntracking:\n  _target_: lacuna.config.build.Tracking\n")
    write("proj/odds_ratios.csv", "term,per,versus,odds_ratio,low,high\n")
    Path("proj/figures").mkdir()
    Figure((4.4, 3.3)).savefig("proj/figures/roc.pdf")
    Figure((4.4, 3.3)).savefig("proj/figures/roc.svg")
    Figure((8, 3.5)).savefig("proj/errors.png", dpi=200)
    for name in ("predictions.parquet", "episodes.parquet"):
        shutil.copy(TESTS / "saved_results/format_1" / name, "proj")
    write("proj/model/pipeline.npz", "PK")
    result = {"format_version": 1, "outcome": "classes", "constant_baseline": {}}
    write("proj/result.json", json.dumps(result, indent=2))


@pytest.mark.parametrize("finished", [True, False])
def test_a_run_from_before_the_record_is_replaced(finished):
    write_old_run()
    if not finished:
        for path in [*Path("proj").iterdir()]:
            if path.name not in (".lock", "config.yaml"):
                shutil.move(path, f"elsewhere-{path.name}")
    with claimed(Path("proj")):
        assert not any(Path("proj", name).exists() for name in ("config.yaml", "figures/roc.pdf"))
    assert not Path("proj/previous_results").exists()


@pytest.mark.parametrize(
    "name",
    [
        *("report.html", "odds_ratios.csv", "attrition.csv", "repeats.csv", "errors.png"),
        *("figures/roc.pdf", "figures/roc.svg", "predictions.parquet", "episodes.parquet"),
        *("model/a", "model/requirements.txt"),
    ],
)
def test_a_users_earlier_file_in_a_run_from_before_the_record_is_kept(name):
    write_old_run()
    path = write(f"proj/{name}")
    if path.suffix in (".pdf", ".svg", ".png"):
        Figure().savefig(path)
    elif path.suffix == ".parquet":
        pd.DataFrame({"episode_id": [1], "patient_id": [1], "age": [70]}).to_parquet(path)
    os.utime(path, (0, 0))
    before = everything()
    with pytest.raises(LacunaError, match=f"{name.split('/')[0]}.* no record"):
        check_run_folder(Path("proj"))
    assert everything() == before


def test_a_file_that_was_changed_after_a_run_from_before_the_record_is_kept():
    write_old_run()
    moment = Path("proj/result.json").stat().st_mtime + 60
    os.utime("proj/figures/roc.pdf", (moment, moment))
    assert_refused_untouched(RUN, "roc.pdf")


@pytest.mark.parametrize(
    ("more_columns", "is_replaced"),
    [
        ("", True),
        (",outcome_low,outcome_high", True),
        (',probability_a,"probability_b, c",moved_by,measure_next', True),
        (",moved_by,measure_next,checked_by", False),
    ],
)
def test_predictions_from_before_the_record_are_known_by_their_header(more_columns, is_replaced):
    path = write("risks.csv", f"episode_id,prediction,low,high{more_columns}\n1,0.5\n")
    if is_replaced:
        check_writable(path, [])
    else:
        with pytest.raises(LacunaError, match="no record"):
            check_writable(path, [])


def test_clearing_the_cache_leaves_the_other_files_in_its_folder():
    for name in ("cohort-2024.npz", ".gitignore", "data/a.csv", f"{PARTIAL}x/report.html"):
        write(f"proj/{name}")
    before = everything()
    assert command(f"describe {TABLE} cache_dir=proj") is None
    assert len(everything()) == len(before) + 1
    assert command("cache clear cache_dir=proj") is None
    assert everything() == before
