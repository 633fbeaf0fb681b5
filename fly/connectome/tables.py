"""A connectome from a folder of two tables: neurons and edges."""

import logging
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fly.connectome.graph import Connectome, connect, positions_of
from fly.connectome.sheet import Sheet, read_sheet
from fly.connectome.vocabulary import INHIBITORY, SPELLINGS, standard
from fly.errors import InputError

log = logging.getLogger(__name__)

SUFFIXES = (".parquet", ".csv", ".csv.gz", ".tsv", ".tsv.gz")


def read_tables(folder: Path) -> Connectome:
    """Read `neurons` (id, and transmitter or sign) and `edges` (pre_id, post_id, synapses)."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. It should hold the tables neurons and edges.")
    neurons = read_sheet(_find(folder, "neurons"))
    neurons.require("id")
    ids = neurons.ids("id")
    if not ids.size:
        raise InputError(f"{neurons.path} lists no neurons.")
    repeated = np.ones(ids.size, bool)
    repeated[np.unique(ids, return_index=True)[1]] = False
    neurons.refuse(repeated, "id", "is listed twice")

    names = [name for name in neurons.table.column_names if name not in ("id", "sign")]
    annotations = {name: _standardised(name, neurons.text(name)) for name in names}
    signs = _signs(neurons, annotations.get("transmitter"))

    edges = read_sheet(_find(folder, "edges"))
    edges.require("pre_id", "post_id", "synapses")
    pre, post = (positions_of(edges.ids(column), ids) for column in ("pre_id", "post_id"))
    edges.refuse(pre < 0, "pre_id", f"is not in {neurons.path.name}")
    edges.refuse(post < 0, "post_id", f"is not in {neurons.path.name}")
    synapses = connect(ids.size, pre, post, edges.counts("synapses"))
    return Connectome(folder.resolve().name, "measured", ids, signs, annotations, synapses)


def _find(folder: Path, stem: str) -> Path:
    names = [stem + suffix for suffix in SUFFIXES]
    found = sorted(path for path in folder.iterdir() if path.name.lower() in names)
    if not found:
        raise InputError(f"{folder} has no {stem}.parquet or {stem}.csv.")
    if len(found) > 1:
        raise InputError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
    return found[0]


def _standardised(column: str, values: pa.Array) -> pa.Array:
    if column not in SPELLINGS:
        return values
    coded = values.dictionary_encode()
    words = [standard(column, word) for word in coded.dictionary.to_pylist()]
    return pa.array(words, pa.string()).take(coded.indices)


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
    if strange := sorted(set(words[blank]) - {*SPELLINGS["transmitter"], "", "unknown"}):
        log.warning(
            "%s: these transmitters are not known, so they excite: %s",
            neurons.path,
            ", ".join(strange[:10]),
        )
    inhibits = np.isin(words, INHIBITORY)
    return np.where(blank, np.where(inhibits, -1, 1), signs).astype(np.int8)
