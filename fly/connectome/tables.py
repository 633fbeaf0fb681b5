"""A connectome from a folder of two tables: neurons and edges."""

import fnmatch
import logging
from pathlib import Path

import numpy as np
import pyarrow as pa
import scipy.sparse
from numpy.typing import NDArray

from fly.connectome.annotations import annotations_of, signs_of
from fly.connectome.graph import Connectome, Index, connect
from fly.connectome.sheet import Sheet, read_sheet
from fly.connectome.vocabulary import SPELLINGS
from fly.errors import InputError

log = logging.getLogger(__name__)

SUFFIXES = (".parquet", ".feather", ".csv", ".csv.gz", ".tsv", ".tsv.gz")


def read_tables(folder: Path) -> Connectome:
    """Read `neurons` (id, and transmitter or sign) and `edges` (pre_id, post_id, synapses)."""
    neurons = read_sheet(find_table(folder, "neurons"))
    ids = distinct_ids(neurons, "id")
    annotations = annotations_of(neurons, skip=("id", "sign"))
    signs = _signs(neurons, annotations.get("transmitter"))
    edges = read_sheet(find_table(folder, "edges"))
    synapses = read_edges(edges, ("pre_id", "post_id", "synapses"), ids, neurons.path.name)
    return Connectome(folder.resolve().name, "measured", ids, signs, annotations, synapses)


def tables_named(folder: Path, pattern: str) -> list[Path]:
    """The tables whose name, less its suffix and in any letter case, fits a shell pattern."""
    return sorted(
        path
        for path in folder.iterdir()
        if any(fnmatch.fnmatchcase(path.name.lower(), pattern + suffix) for suffix in SUFFIXES)
    )


def find_table(folder: Path, pattern: str) -> Path:
    found = tables_named(folder, pattern)
    if not found:
        raise InputError(f"{folder} has no {pattern}.parquet or {pattern}.csv.")
    if len(found) > 1:
        raise InputError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
    return found[0]


def distinct_ids(neurons: Sheet, column: str) -> NDArray[np.int64]:
    neurons.require(column)
    ids = neurons.ids(column)
    if not ids.size:
        raise InputError(f"{neurons.path} lists no neurons.")
    neurons.refuse(Index(ids).find(ids) != np.arange(ids.size), column, "is listed twice")
    return ids


def read_edges(
    edges: Sheet, columns: tuple[str, str, str], ids: NDArray[np.int64], listed_in: str
) -> scipy.sparse.csr_array:
    """`columns` are those of the sender, the receiver and the count."""
    edges.require(*columns)
    pre, post = (edge_ends(edges, column, Index(ids), listed_in) for column in columns[:2])
    return connect(ids.size, pre, post, edges.counts(columns[2]))


def edge_ends(edges: Sheet, column: str, index: Index, listed_in: str) -> NDArray[np.int32]:
    found = index.find(edges.ids(column))
    edges.refuse(found < 0, column, f"is not in {listed_in}")
    return found.astype(np.int32)


def _signs(neurons: Sheet, transmitters: pa.Array | None) -> NDArray[np.int8]:
    """`sign` where it is given, else by transmitter."""
    if "sign" not in neurons:
        if transmitters is None:
            raise InputError(f"{neurons.path} needs a column `transmitter` or `sign`.")
        signs = np.full(len(neurons.rows), np.nan)
    else:
        signs = neurons.numbers("sign")
    blank = np.isnan(signs)
    neurons.refuse(~blank & ~np.isin(signs, (-1, 0, 1)), "sign", "is not -1, 0 or 1")
    if transmitters is None:
        neurons.refuse(blank, "sign", "is blank, and there is no transmitter to go by")
        return signs.astype(np.int8)
    words = transmitters.to_numpy(zero_copy_only=False)
    if strange := sorted(set(words[blank]) - {*SPELLINGS["transmitter"], "", "unknown", "unclear"}):
        log.warning(
            "%s: these transmitters are not known, so they excite: %s",
            neurons.path,
            ", ".join(strange[:10]),
        )
    return np.where(blank, signs_of(transmitters), signs).astype(np.int8)
