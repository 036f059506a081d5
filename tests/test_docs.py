import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("page", "low", "high"), [("runs", 0.5, 1), ("imputation", 0.8, 1.15), ("classifiers", -1, 1)]
)
def test_the_python_example_runs(page, low, high, capsys):
    text = (ROOT / "docs" / f"{page}.md").read_text()
    [example] = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    exec(example, {})
    assert low < float(capsys.readouterr().out) < high
