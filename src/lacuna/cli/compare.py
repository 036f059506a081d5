"""`lacuna compare [runs=[ID,...]] [out=FILE.html]`."""

import re

from lacuna.cli.arguments import own_settings, parse_arguments
from lacuna.core.files import last_sweep
from lacuna.core.outputs import new_folder, page_path


def compare(arguments: list[str]) -> None:
    """Test runs against each other, print the differences, and write a report."""
    purpose = "Test runs on the same episodes against each other; by default, the last sweep's."
    usage = "runs=[ID,...] of runs or sweeps; out=FILE.html"
    typed = parse_arguments("compare", arguments, purpose, usage).settings
    given = own_settings("compare", typed, ["runs", "out"])
    page = page_path(given.get("out", new_folder() / "report.html"))
    runs = (
        re.findall(r"[\w-]+", given["runs"]) if "runs" in given else [last_sweep("runs=[ID,...]")]
    )

    from lacuna import api
    from lacuna.cli.terminal import print_comparison

    print_comparison(api.compare(runs, page))
    print(f"Report: {page}")
