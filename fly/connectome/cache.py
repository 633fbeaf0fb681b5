"""The user's cache of downloads and converted connectomes, which many jobs may share at once."""

import dataclasses
import hashlib
import logging
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import filelock
import platformdirs

from fly.connectome.graph import Connectome
from fly.connectome.releases import File, Release
from fly.connectome.store import open_store, write_store
from fly.errors import InputError

log = logging.getLogger(__name__)


def cache_folder() -> Path:
    usual = platformdirs.user_cache_dir("flyloop")
    return Path(os.environ.get("FLYLOOP_DATA") or usual).expanduser()


def is_writable(folder: Path) -> bool:
    """Whether a folder can be written to or created. A lab's shared cache may be read-only."""
    return os.access(next(x for x in (folder, *folder.absolute().parents) if x.exists()), os.W_OK)


def open_release(release: Release, folder: Path | None = None) -> Connectome:
    """Open a release from its official files in `folder`, or else from downloads."""
    if folder is None:
        connectome = _downloaded(release)
    else:
        paths = [folder / file.name for file in release.files]
        if missing := [file for file in release.files if not (folder / file.name).is_file()]:
            raise InputError(f"Files of {release.name} are missing. {_where(missing, folder)}")
        identity = [*identify(paths), *_revision(release)]
        connectome = converted_if_possible(release.name, identity, lambda: _convert(release, paths))
    counts = connectome.counts()
    for name, (published, rounding) in release.published.items():
        if abs(counts[name] - published) > rounding:
            found = f"{connectome.name} has {counts[name]:,} {name}"
            log.warning("%s, but the published count is %s.", found, f"{published:,}")
    return connectome


def _revision(release: Release) -> list[str]:
    return [f"revision {release.revision}"] * (release.revision > 1)


def _downloaded(release: Release) -> Connectome:
    """Open a release from the cache, downloading and converting it if need be.

    If it can't be converted again, say for lack of the files, a store of its first revision is
    used.
    """
    hashes = [file.sha256 for file in release.files]
    identity, first = [*hashes, *_revision(release)], _store_of(release.name, hashes)
    try:
        return converted(release.name, identity, lambda: release.convert(*_fetch(release)))
    except InputError as error:
        if release.revision == 1 or not first.is_dir():
            raise
        log.warning("Using %s, which an earlier flyloop converted differently. %s", first, error)
        return open_store(first)


def identify(paths: Sequence[Path]) -> list[str]:
    """Identify files by path, size and modification time, to avoid reading gigabytes."""
    return [f"{x.resolve()} {x.stat().st_size} {x.stat().st_mtime_ns}" for x in paths]


def _store_of(name: str, identity: Sequence[str]) -> Path:
    key = hashlib.sha256(os.fsencode("\n".join(identity))).hexdigest()[:16]
    return cache_folder() / "stores" / f"{name}-{key}"


def converted_if_possible(
    name: str, identity: Sequence[str], convert: Callable[[], Connectome]
) -> Connectome:
    """Convert local files through the cache or, if that is read-only, for this job alone."""
    store = _store_of(name, identity)
    return converted(name, identity, convert) if store.is_dir() or is_writable(store) else convert()


def converted(name: str, identity: Sequence[str], convert: Callable[[], Connectome]) -> Connectome:
    """Open a connectome's store in the cache, converting it first if there is none.

    A store gets its final name only when it is complete, so reading needs no lock.
    """
    store = _store_of(name, identity)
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
    """Convert a release's files. If they are not the pinned ones, the connectome's name says so."""
    connectome = release.convert(*paths)
    if all(file.is_at(path) for file, path in zip(release.files, paths, strict=True)):
        return connectome
    return dataclasses.replace(connectome, name=f"{connectome.name} (not the pinned files)")


def _fetch(release: Release) -> list[Path]:
    from fly.connectome.download import download  # slow to import, and seldom needed

    folder = cache_folder() / "downloads" / release.name
    for file in release.files:
        try:
            download(file, folder)
        except OSError as error:  # the errors of requests are OSErrors
            wanted = [each for each in release.files if not each.is_at(folder / each.name)]
            raise InputError(
                f"Can't download {file.name}: {error}\nRun `python -m eval.fetch` on a machine that"
                f" is online and shares FLYLOOP_DATA, or fetch by hand. {_where(wanted, folder)}"
            ) from None
    return [folder / file.name for file in release.files]


def _where(files: Sequence[File], folder: Path) -> str:
    lines = [f"Put these in {folder}:"]
    for file in files:
        wrong = " (the copy there has the wrong SHA-256)" if (folder / file.name).exists() else ""
        lines.append(f"  {file.name}{wrong}, from {file.url}")
    return "\n".join(lines)
