import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from lacuna.cli import main
from lacuna.core.files import last_sweep
from tests.helpers import SMALL_GPLVM, made_small

ROOT = Path(__file__).parents[1]
COMMANDS = main.COMMANDS | {"": main.run_experiments}


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text(), re.DOTALL)


@pytest.mark.parametrize(
    ("page", "low", "high"), [("imputation", 0.8, 1.15), ("classifiers", -1, 1)]
)
def test_the_python_example_runs(page, low, high, capsys):
    [example] = examples(page)
    exec(example, {})
    assert low < float(capsys.readouterr().out) < high


@pytest.mark.usefixtures("quick_store")
def test_the_tutorial_runs_and_shows_what_it_says():
    exec("\n".join(examples("tutorial")), names := {})
    known, unknown = names["risks"].to_dict("records")
    assert names["result"].metrics["auroc"] > 0.7
    assert known["low"] == known["prediction"] == known["high"] > 0.5
    assert unknown["high"] - unknown["low"] > 0.5
    assert unknown["measure_next"].startswith("lactate")
    assert min(names["accuracy"]) > 0.7


def test_the_estimators_import_neither_hydra_nor_mlflow():
    imports = re.findall(r"from .* import .*", examples("tutorial")[-1])
    check = "import sys; assert not {'hydra', 'mlflow'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", "\n".join([*imports, check])]).returncode == 0


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    for line in "".join(blocks).replace("\\\n", "").replace("&&", "\n").splitlines():
        words = shlex.split(line, comments=True) if re.match(" *(lacuna|make run)", line) else []
        if words[:1] == ["lacuna"]:
            yield words[1:]
        elif words:
            yield "".join(words[2:]).removeprefix("ARGS=").split()


PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
FILES = {
    "my.xlsx new.xlsx patients.xlsx": "table/table.xlsx",
    "my.csv": "table/table.csv",
    "stays.csv": "events/stays.csv",
    "labs.csv": "events/labs.csv",
    "testset.csv": "mimic3/testset.csv",
    "edges.csv": "edges.csv",
    "ROOT": "meds",
}
SMALL_STUDY = [
    *SMALL_GPLVM[1:], "features.max_variables=2", "protocol.bootstrap_draws=5", "protocol.repeats=2"
]  # fmt: skip


def run_as_written(arguments, made_up):
    """With made-up files for the reader's own, and few episodes, steps and trials."""
    root, sources = made_up
    given = dict(argument.partition("=")[::2] for argument in arguments)
    group = "dataset@external" if "external.path" in given else "dataset"
    folder = root / given.get(group, "")
    arguments = [each.replace("=FOLDER", f"={folder}") for each in arguments]
    if "predict" in given:
        source = given.get("dataset", "table")
        grid = ["-m", f"dataset={source}", *sources[source], "model=linear", "report=false"]
        COMMANDS[""](grid)
        run_id = last_sweep("")
        return COMMANDS["predict"]([each.replace("=ID", f"={run_id}") for each in arguments[1:]])
    if arguments and arguments[0] in ("compare", "cache"):
        return COMMANDS[arguments[0]](arguments[1:])
    if "dataset.path" not in given:
        arguments += sources[given.get("dataset", "simulated")]
    command = arguments.pop(0) if arguments[0] in COMMANDS else ""
    if "experiment" in given:
        own = [
            "task=mortality",
            "model.steps=2",
            "model.graph.least_words=100",
            "protocol.sizes=[20]",
        ]
        small = SMALL_STUDY[4:] + own if given["experiment"] == "malone2018" else SMALL_STUDY
        arguments += [*small, *["model.draws=3", "model.steps=1"] * (small is SMALL_STUDY)]
    elif "search" in given:
        arguments += ["search.trials=1", "model.steps=2"]
    elif "hydra/sweeper" in given:
        arguments += ["hydra.sweeper.n_trials=1", "features=summary"]
    elif "-m" in given:
        arguments += ["protocol.repeats=2", "features=summary"]
    else:
        arguments = made_small(arguments)
    if command == "impute":  # it refuses a run's settings
        arguments = [each for each in arguments if not each.startswith(("model.", "protocol."))]
    return COMMANDS[command]([*arguments, "report=false"])


@pytest.mark.usefixtures("quick_store")
@pytest.mark.parametrize("page", [page for page in PAGES if any(True for _ in commands(page))])
def test_the_commands_run(page, made_up, capsys):
    for names, file in FILES.items():
        for name in names.split():
            Path(name).symlink_to(made_up[0] / file)
    for arguments in commands(page):
        # test_runs.py starts the UI, and no test has a cluster.
        if "ui" not in arguments and "hydra/launcher=submitit_slurm" not in arguments:
            run_as_written(arguments, made_up)
            printed = capsys.readouterr().out
            assert re.search("Folder: |Report: |Cleared: |scored: |filled: |Gaps at", printed)
            assert "could not run" not in printed


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
