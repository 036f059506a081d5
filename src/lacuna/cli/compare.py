"""`lacuna compare [runs=[ID,...]] [out=FILE.html]`."""

import argparse
import re
from datetime import datetime
from pathlib import Path

from lacuna.config.compose import suggestion
from lacuna.core.errors import LacunaError
from lacuna.core.files import last_sweep

_KEYS = ("runs", "out")


def compare(arguments: list[str]) -> None:
    purpose = "Test runs on the same episodes against each other; by default, the last sweep's."
    parser = argparse.ArgumentParser("lacuna compare", description=purpose)
    parser.add_argument(
        "settings", nargs="*", help="runs=[ID,...] of runs or sweeps; out=FILE.html"
    )
    # Not Hydra's grammar, which would read an id such as 12e34 as a number.
    given = dict(setting.partition("=")[::2] for setting in parser.parse_args(arguments).settings)
    for key in given.keys() - set(_KEYS):
        raise LacunaError(
            f"compare takes runs=[ID,...] and out=FILE.html, not {key!r}{suggestion(key, _KEYS)}"
        )
    runs = (
        re.findall(r"[\w-]+", given["runs"]) if "runs" in given else [last_sweep("runs=[ID,...]")]
    )
    out = given.get("out") or f"outputs/{datetime.now():%Y-%m-%d/%H-%M-%S-%f}/report.html"
    page = Path(out.strip("'\"")).expanduser()

    from lacuna import api
    from lacuna.cli.terminal import print_comparison

    print_comparison(api.compare(runs, page))
    print(f"Report: {page}")
