"""Writing files so that a crash or a full disk never leaves a partial file that looks complete."""

import os
from pathlib import Path


def write_whole(path: Path, contents: bytes | memoryview) -> None:
    draft = path.with_name(f".{path.name}.flyloop-draft")
    try:
        draft.write_bytes(contents)
        flush(draft)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from None
    draft.replace(path)


def flush(path: Path) -> None:
    """Wait until a file, or each file below a folder, is on the disk."""
    for each in (path, *path.rglob("*")):
        if each.is_file():
            with each.open("rb+") as file:
                os.fsync(file.fileno())
