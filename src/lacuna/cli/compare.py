"""`lacuna compare [runs=[ID,...]] [out=FILE.html]`."""

import argparse
import re

from lacuna.cli.settings import own_settings
from lacuna.core.files import last_sweep
from lacuna.core.outputs import new_folder, page_path


def compare(arguments: list[str]) -> None:
    """Test runs against each other, print the differences, and write a report."""
    purpose = "Test runs on the same episodes against each other; by default, the last sweep's."
    parser = argparse.ArgumentParser("lacuna compare", description=purpose)
    parser.add_argument(
        "settings", nargs="*", help="runs=[ID,...] of runs or sweeps; out=FILE.html"
    )
    given = own_settings("compare", parser.parse_args(arguments).settings, ["runs", "out"])
    page = page_path(given.get("out", new_folder() / "report.html"))
    runs = (
        re.findall(r"[\w-]+", given["runs"]) if "runs" in given else [last_sweep("runs=[ID,...]")]
    )

    from lacuna import api
    from lacuna.cli.terminal import print_comparison

    print_comparison(api.compare(runs, page))
    print(f"Report: {page}")
