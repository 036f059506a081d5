"""`lacuna cache [clear] [cache_dir=FOLDER]`."""

from pathlib import Path

from lacuna.cli.arguments import own_settings, parse_arguments
from lacuna.config.compose import compose
from lacuna.core import cache_folder
from lacuna.core.errors import LacunaError


def cache(arguments: list[str]) -> None:
    """Print how much the cache holds for each stage and, if asked, empty it."""
    usage = "clear, to empty it; cache_dir=FOLDER"
    typed = parse_arguments("cache", arguments, "Show the cache's size.", usage).settings
    given = own_settings("cache", typed, ["clear", "cache_dir"])
    if given.get("clear"):
        raise LacunaError("clear takes no value")
    if given.get("cache_dir") in ("", "null"):
        raise LacunaError("cache_dir must name a folder; leave it out for the default one")
    folder = Path(given.get("cache_dir") or compose([]).cache_dir).expanduser().absolute()
    sizes = {
        stage: [file.stat().st_size for file in files]
        for stage, files in cache_folder.entries(folder).items()
    }
    sizes["all"] = [size for own in sizes.values() for size in own]
    for stage, own in sizes.items():
        print(f"{stage:<12}{len(own):>7,} files{sum(own) / 1e6:>12,.1f} MB")
    if "clear" in given:
        cache_folder.clear(folder)
    print(f"{'Cleared' if 'clear' in given else 'Folder'}: {folder}")
