"""Tracking which files in a run's folder are its own. A run replaces and reports no others."""

import os
from collections.abc import Iterable
from pathlib import Path

from fly.batch.journal import Journal
from fly.errors import InputError

_PREFIX = "file "


def refuse_in_the_way(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        if os.path.lexists(folder / name):
            raise InputError(
                f"{folder / name} is in the way: this run did not make it, and would replace it."
                " Move it, or choose another out=."
            )


class OwnFiles:
    """The files that a run has written.

    The journal lists each file before it is written, so that a resumed run knows its own.
    """

    def __init__(self, folder: Path, journal: Journal) -> None:
        self._folder, self._journal = folder, journal
        keys = journal.keys()
        self._names = {key.removeprefix(_PREFIX) for key in keys if key.startswith(_PREFIX)}
        self._at_start = {path.name for path in folder.iterdir()}

    def check(self, names: Iterable[str]) -> None:
        refuse_in_the_way(self._folder, [name for name in names if name not in self._names])

    def claim(self, name: str) -> Path:
        """The path at which to write this file or folder, which is the run's own from now on."""
        if name not in self._names:
            self.check([name])
            self.adopt([name])
        return self._folder / name

    def adopt(self, names: Iterable[str]) -> None:
        for name in names:
            self._journal.put(_PREFIX + name, {})
            self._names.add(name)

    def appeared(self) -> set[str]:
        """What has come into the folder since this process took it, by whatever means."""
        return {path.name for path in self._folder.iterdir()} - self._at_start

    def names(self) -> list[str]:
        return sorted(name for name in self._names if (self._folder / name).exists())
