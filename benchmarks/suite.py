"""The time that `make test` takes once Lacuna is installed."""

import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from benchmarks.figures import Figure
from benchmarks.timing import timed

DATA_SET = None


def run() -> list[Figure]:
    with tempfile.NamedTemporaryFile() as report:
        command = ["make", "test", f"ARGS=--quiet --junitxml={report.name}"]
        seconds, _ = timed(lambda: subprocess.run(command, cwd=Path(__file__).parents[1]))
        cases = ElementTree.parse(report.name).findall(".//testcase")
    by_file = Counter[str]()
    for case in cases:
        by_file[case.attrib["classname"]] += float(case.attrib["time"])
    failed = sum(case.find(kind) is not None for case in cases for kind in ("failure", "error"))
    method = (
        f"{len(cases):,} tests on two processes, of which {failed} failed; the profile adds up both"
    )
    return [
        Figure(
            "test_suite_seconds", seconds, method, below=180, profile=dict(by_file.most_common())
        )
    ]
