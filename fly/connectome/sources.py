"""Opening a connectome by the name of its source."""

import contextlib
import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path

from fly.connectome.cache import converted_if_possible, identify, open_release
from fly.connectome.graph import Connectome
from fly.connectome.releases import RELEASES
from fly.connectome.selectors import mask_of, terms_of
from fly.connectome.store import MANIFEST, open_store
from fly.connectome.synthetic import synthetic_connectome
from fly.connectome.tables import CHOOSABLE, Tables, read_tables
from fly.errors import InputError, require_choice
from fly.roles import CORD_ROLES, ROLES, Roles, Selector

log = logging.getLogger(__name__)

SOURCES = ("synthetic", *RELEASES, "tables")


def load_connectome(
    source: str = "synthetic",
    path: str | Path | None = None,
    roles: Roles | None = None,
    extended: bool = False,
    columns: Mapping[str, str | None] | None = None,
) -> Connectome:
    """Load the connectome that `source` names, which is one of `SOURCES`.

    `path` is a folder of its files. `roles` add to its own roles or replace them. If `extended`,
    the synthetic graph also has steering, more senses and a nerve cord. `columns` says which column
    of a user's tables to take for `transmitter`, `id` and so on.
    """
    require_choice("The connectome", source, SOURCES)
    folder = None if path is None else Path(path).expanduser()
    named = {key: name for key, name in (columns or {}).items() if name is not None}
    for key in named:
        require_choice("A key of connectome.columns", key, CHOOSABLE)
        if source != "tables" or (folder and (folder / MANIFEST).exists()):
            raise InputError(f"connectome.columns.{key} has an effect on a folder of tables only.")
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
    elif (tables := Tables.in_folder(folder)).exported:
        identity = [*identify([tables.edges, tables.neurons, *tables.extras]), repr(named)]
        connectome = converted_if_possible("export", identity, lambda: read_tables(tables, named))
    else:
        connectome = read_tables(tables, named)
    for warning in connectome.warnings:
        log.warning(warning)
    usual = ROLES[source]
    chosen = {**usual, **(roles or {})}
    # Only now is it known whether a user's tables have a nerve cord, or the synthetic graph has the
    # extended cells. Those default roles are unset if they match no neuron.
    for role in {"synthetic": [*usual], "tables": CORD_ROLES}.get(source, ()):
        if chosen[role] == usual[role] and not _has_any(connectome, usual[role]):
            chosen[role] = None
    return dataclasses.replace(connectome, roles=chosen)


def _has_any(connectome: Connectome, selector: Selector | None) -> bool:
    for term in terms_of(selector):
        with contextlib.suppress(InputError):
            return mask_of(connectome, term).any().item()
    return False
