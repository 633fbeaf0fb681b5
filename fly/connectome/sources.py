"""Opening a connectome by the name of its source."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

from fly.connectome.graph import Connectome, Selector
from fly.connectome.roles import FLYWIRE_ROLES
from fly.connectome.synthetic import synthetic_connectome
from fly.connectome.tables import read_tables
from fly.errors import InputError, require_choice


def load_connectome(
    source: str = "synthetic",
    path: str | Path | None = None,
    roles: Mapping[str, Selector | None] | None = None,
) -> Connectome:
    """`synthetic`, or `tables` in the folder `path`. `roles` add to or replace FlyWire's."""
    require_choice("The connectome", source, ("synthetic", "tables"))
    if source == "tables":
        if path is None:
            raise InputError("connectome=tables needs connectome.path=FOLDER.")
        connectome = read_tables(Path(path).expanduser())
    elif path is not None:
        raise InputError("connectome.path is set, so add connectome=tables to read it.")
    else:
        connectome = synthetic_connectome()
    return dataclasses.replace(connectome, roles={**FLYWIRE_ROLES, **(roles or {})})
