"""A folder of FlyWire Codex's downloads, as they come."""

from pathlib import Path

import pyarrow as pa

from fly.connectome.annotations import first_filled, looked_up, signs_of
from fly.connectome.graph import Connectome
from fly.connectome.sheet import read_sheet
from fly.connectome.shiu import shiu_groups
from fly.connectome.tables import distinct_ids, find_table, read_edges, tables_named

CONNECTIONS = "connections*"  # also connections_princeton, with or without _no_threshold
EXTRAS = ("classification", "consolidated_cell_types")


def is_codex(folder: Path) -> bool:
    return bool(tables_named(folder, CONNECTIONS)) and not tables_named(folder, "edges")


def codex_files(folder: Path) -> list[Path]:
    extras = [name for name in EXTRAS if tables_named(folder, name)]
    return [find_table(folder, name) for name in (CONNECTIONS, "neurons", *extras)]


def read_codex(connections: Path, neurons: Path, *extras: Path) -> Connectome:
    """The connections have a row for each pair and neuropil, and those of a pair add up."""
    listed = read_sheet(neurons)
    listed.require("root_id", "nt_type")
    ids, annotations = distinct_ids(listed, "root_id"), dict[str, pa.Array]()
    for sheet in (listed, *map(read_sheet, extras)):
        for name, values in looked_up(sheet, "root_id", ids).items():
            both = {"later": values, "earlier": annotations.get(name, values)}
            annotations[name] = first_filled(both, "later", "earlier")
    if "hemibrain_type" in annotations:
        annotations["type"] = first_filled(annotations, "type", "hemibrain_type")
    annotations["shiu_group"] = shiu_groups(ids)
    columns = "pre_root_id", "post_root_id", "syn_count"
    synapses = read_edges(read_sheet(connections), columns, ids, neurons.name)
    name, signs = connections.resolve().parent.name, signs_of(annotations["transmitter"])
    return Connectome(name, "measured", ids, signs, annotations, synapses)
