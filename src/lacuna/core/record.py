"""The record of what Lacuna wrote: a hidden file of checksums and names in each output folder.

Lines are only ever added, so commands that write into one folder at once need no lock.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

RECORD = ".lacuna-written"


def add_to_record(path: Path, checksum: str) -> None:
    """Note in the record beside `path` that Lacuna wrote it with this checksum."""
    if checksum in recorded_checksums(path):
        return
    # In a shared folder, the record may be another user's. The file then counts as not Lacuna's.
    with suppress(PermissionError), path.with_name(RECORD).open("ab") as record:
        record.write(os.fsencode(f"{checksum}  {path.name}\n"))


def recorded_checksums(path: Path) -> set[str]:
    """Return the checksum of each version of this file or folder that Lacuna wrote."""
    try:
        lines = os.fsdecode(path.with_name(RECORD).read_bytes())
    except (FileNotFoundError, PermissionError):
        return set()
    # A line that a full disk cut short may stand before the checksum.
    return set(re.findall(f"([0-9a-f]{{64}})  {re.escape(path.name)}\n", lines))
