"""`lacuna predict run=ID dataset=... out=FILE.csv`."""

import argparse
import re
from pathlib import Path

from lacuna.config.compose import compose, dataset_named, quote_path, suggestion
from lacuna.config.overrides import group_of, key_of
from lacuna.core.errors import LacunaError

_KEYS = ("run", "out", "explain", "trusted")
_OWN_HEADER = re.compile(
    rb"episode_id,prediction,low,high(,\"?(outcome_low|probability_|moved_by).*)?"
)


def predict(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("lacuna predict", description="Score new patients.")
    parser.add_argument(
        "settings",
        nargs="*",
        help="run=ID, best or FOLDER; dataset=... and its keys; out=FILE.csv; explain=true",
    )
    parser.add_argument("--config-dir", help="a folder with config files of your own")
    options = parser.parse_intermixed_args(arguments)
    overrides = [quote_path(typed) for typed in options.settings if group_of(typed) == "dataset"]
    given = _own_settings([typed for typed in options.settings if group_of(typed) != "dataset"])

    from lacuna import api
    from lacuna.cli.terminal import progress_bars
    from lacuna.config.build import build_group
    from lacuna.core.spreadsheet import check_writable, csv_path, write_csv

    out = csv_path(given.get("out"), "predict")
    check_writable(out, [])
    if out.exists() and not _holds_predictions(out):
        raise LacunaError(f"out: {out} holds something other than predictions; choose another name")
    model = api.load_model(given["run"], re.findall(r"[\w.]+", given.get("trusted", "")))
    keys = list(map(key_of, overrides))
    if "dataset" not in keys:
        if (name := dataset_named(next(iter(model.intake.readers), None))) is None:
            raise LacunaError("lacuna predict needs dataset=NAME")
        overrides.insert(0, f"dataset={name}")
    source = build_group(compose(overrides, options.config_dir), "dataset")
    source.given = [key.removeprefix("dataset.") for key in keys]
    with progress_bars():
        scores = model.score(source, given.get("explain", "").lower() == "true")
    write_csv(scores.table.reset_index(), out)
    print(*scores.notices, f"Episodes scored: {len(scores.table):,}, in {out}", sep="\n")


def _holds_predictions(file: Path) -> bool:
    with file.open("rb") as content:
        header = content.readline(10_000).rstrip()
    return not header or bool(_OWN_HEADER.fullmatch(header))


def _own_settings(typed: list[str]) -> dict[str, str]:
    # Not Hydra's grammar, which would read an id such as 12e34 as a number.
    given = {key: value.strip("'\"") for key, _, value in (each.partition("=") for each in typed)}
    for key in given.keys() - set(_KEYS):
        hint = suggestion(key, [*_KEYS, "dataset"]) or "; the rest comes from the saved run"
        raise LacunaError(f"predict takes {', '.join(_KEYS)} and dataset, not {key!r}{hint}")
    if not given.get("run"):
        raise LacunaError("lacuna predict needs run=ID, run=best or run=FOLDER")
    if given.get("explain", "false").lower() not in ("true", "false"):
        raise LacunaError(f"explain must be true or false, not {given['explain']!r}")
    return given
