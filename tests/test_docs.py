import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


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
