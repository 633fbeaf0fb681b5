"""The user's cache of downloads and converted connectomes, which many jobs may share at once."""

import dataclasses
import hashlib
import logging
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import filelock
import pooch

from fly.connectome.graph import Connectome
from fly.connectome.releases import File, Release
from fly.connectome.store import open_store, write_store
from fly.errors import InputError

log = logging.getLogger(__name__)


def cache_folder() -> Path:
    return Path(os.environ.get("FLYLOOP_DATA") or pooch.os_cache("flyloop")).expanduser()


def is_writable(folder: Path) -> bool:
    """Whether it can be written or made. A cache that a lab shares may be read-only."""
    return os.access(next(x for x in (folder, *folder.absolute().parents) if x.exists()), os.W_OK)


def open_release(release: Release, folder: Path | None = None) -> Connectome:
    """From the official files in `folder`, or else from downloads."""
    if folder is None:
        identity = [file.sha256 for file in release.files]
        connectome = converted(release.name, identity, lambda: release.convert(*_fetch(release)))
    else:
        paths = [folder / file.name for file in release.files]
        if missing := [file for file in release.files if not (folder / file.name).is_file()]:
            raise InputError(f"Files of {release.name} are missing. {_where(missing, folder)}")
        connectome = converted(release.name, identify(paths), lambda: _convert(release, paths))
    counts = connectome.counts()
    for name, (published, rounding) in release.published.items():
        if abs(counts[name] - published) > rounding:
            found = f"{connectome.name} has {counts[name]:,} {name}"
            log.warning("%s, but the published count is %s.", found, f"{published:,}")
    return connectome


def identify(paths: Sequence[Path]) -> list[str]:
    """What changes when a user's files do, found without reading a gigabyte."""
    return [f"{x.resolve()} {x.stat().st_size} {x.stat().st_mtime_ns}" for x in paths]


def converted(name: str, identity: Sequence[str], convert: Callable[[], Connectome]) -> Connectome:
    """Convert once. A store takes its name only when it is whole, so reading needs no lock."""
    key = hashlib.sha256(os.fsencode("\n".join(identity))).hexdigest()[:16]
    store = cache_folder() / "stores" / f"{name}-{key}"
    if not store.is_dir():
        try:
            store.parent.mkdir(parents=True, exist_ok=True)
            _fill(store, convert)
        except OSError as error:
            raise InputError(
                f"Can't fill the cache {cache_folder()}: {error}. FLYLOOP_DATA moves it."
            ) from None
    return open_store(store)


def _fill(store: Path, convert: Callable[[], Connectome]) -> None:
    log.warning("Preparing %s, once. If another job is at it, this one waits.", store)
    with filelock.FileLock(f"{store}.lock"):
        if store.is_dir():
            return
        draft = Path(f"{store}.part")
        shutil.rmtree(draft, ignore_errors=True)  # left by a job that was killed
        write_store(convert(), draft)
        draft.rename(store)


def _convert(release: Release, paths: Sequence[Path]) -> Connectome:
    """Other files than the pinned ones are read too, but results on them say so."""
    connectome = release.convert(*paths)
    if all(_is_sound(file, path) for file, path in zip(release.files, paths, strict=True)):
        return connectome
    return dataclasses.replace(connectome, name=f"{connectome.name} (not the pinned files)")


def _fetch(release: Release) -> list[Path]:
    folder = cache_folder() / "downloads" / release.name
    for leftover in folder.glob("tmp*"):  # of pooch, in a job that was killed
        leftover.unlink()
    download = pooch.HTTPDownloader(True, chunk_size=2**16, headers={"User-Agent": "flyloop"})
    for file in release.files:
        try:
            pooch.retrieve(file.url, file.sha256, file.name, folder, downloader=download)
        except (OSError, ValueError) as error:  # the errors of requests are OSErrors
            wanted = [each for each in release.files if not _is_sound(each, folder / each.name)]
            raise InputError(
                f"Can't download {file.name}: {error}\nRun `python -m eval.fetch` on a machine that"
                f" is online and shares FLYLOOP_DATA, or fetch by hand. {_where(wanted, folder)}"
            ) from None
    return [folder / file.name for file in release.files]


def _is_sound(file: File, path: Path) -> bool:
    return path.is_file() and pooch.file_hash(str(path)) == file.sha256


def _where(files: Sequence[File], folder: Path) -> str:
    lines = [f"Put these in {folder}:"]
    for file in files:
        wrong = " (the copy there has the wrong SHA-256)" if (folder / file.name).exists() else ""
        lines.append(f"  {file.name}{wrong}, from {file.url}")
    return "\n".join(lines)
