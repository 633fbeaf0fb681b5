"""Opening a connectome by the name of its source."""

import contextlib
import dataclasses
from pathlib import Path

from fly.connectome.cache import converted, identify, open_release
from fly.connectome.codex import codex_files, is_codex, read_codex
from fly.connectome.graph import Connectome
from fly.connectome.releases import RELEASES
from fly.connectome.selectors import mask_of, terms_of
from fly.connectome.store import MANIFEST, open_store
from fly.connectome.synthetic import synthetic_connectome
from fly.connectome.tables import read_tables
from fly.errors import InputError, require_choice
from fly.roles import CORD_ROLES, ROLES, Roles, Selector

SOURCES = ("synthetic", *RELEASES, "tables")


def load_connectome(
    source: str = "synthetic",
    path: str | Path | None = None,
    roles: Roles | None = None,
    extended: bool = False,
) -> Connectome:
    """One of `SOURCES`. `path` is a folder of its files; `roles` add to or replace its own.

    If `extended`, the synthetic graph also has steering, more senses and a nerve cord.
    """
    require_choice("The connectome", source, SOURCES)
    folder = None if path is None else Path(path).expanduser()
    if source == "synthetic":
        if folder:
            raise InputError("connectome.path is set, so add connectome=tables to read it.")
        connectome = synthetic_connectome(extended)
    elif folder and not folder.is_dir():
        raise InputError(f"{folder} is not a folder. connectome.path names the one with the files.")
    elif folder and (folder / MANIFEST).exists():
        connectome = open_store(folder)
    elif source in RELEASES:
        connectome = open_release(RELEASES[source], folder)
    elif not folder:
        raise InputError("connectome=tables needs connectome.path=FOLDER.")
    elif is_codex(folder):
        files = codex_files(folder)
        connectome = converted("codex", identify(files), lambda: read_codex(*files))
    else:
        connectome = read_tables(folder)
    usual = ROLES[source]
    chosen = {**usual, **(roles or {})}
    # Whether these two have a cord, or the extended graph's cells, shows only now.
    for role in {"synthetic": [*usual], "tables": CORD_ROLES}.get(source, ()):
        if chosen[role] == usual[role] and not _has_any(connectome, usual[role]):
            chosen[role] = None
    return dataclasses.replace(connectome, roles=chosen)


def _has_any(connectome: Connectome, selector: Selector | None) -> bool:
    for term in terms_of(selector):
        with contextlib.suppress(InputError):
            return mask_of(connectome, term).any().item()
    return False
