"""A connectome from a folder of tables: a user's own, or an export of Codex or neuPrint."""

import fnmatch
import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fly.connectome.annotations import (
    Annotations,
    annotations_of,
    first_filled,
    guessed_signs,
    looked_up,
    signs_of,
)
from fly.connectome.graph import Connectome, Index, connect
from fly.connectome.input_table import InputTable, read_table, rounding_hint
from fly.connectome.shiu import shiu_groups
from fly.connectome.vocabulary import ANNOTATIONS, plain_name
from fly.errors import InputError

# In the next three, a later entry is used only if the folder has no file for an earlier one.
SUFFIXES = (".parquet", ".feather", ".csv", ".csv.gz", ".tsv", ".tsv.gz"), (".xlsx", ".txt")
NEURONS = "neurons", "traced-neurons"
EDGES = "edges", "connections*", "*total-connections", "*roi-connections"
EXTRAS = "classification", "consolidated_cell_types"  # further tables in an export of Codex
EDGE_COLUMNS = "pre_id", "post_id", "synapses"
CHOOSABLE = "id", *ANNOTATIONS, *EDGE_COLUMNS


class Tables(NamedTuple):
    """The paths of the tables that were found in a folder."""

    edges: Path
    neurons: Path
    extras: tuple[Path, ...]

    @classmethod
    def in_folder(cls, folder: Path) -> "Tables":
        found = cls(_required(folder, *EDGES), _required(folder, *NEURONS), ())
        extras = (_find(folder, name) for name in EXTRAS if found.exported)
        return found._replace(extras=tuple(path for path in extras if path))

    @property
    def exported(self) -> bool:
        """Whether the tables are an export of Codex or neuPrint.

        Such exports are slow enough to read that they are worth converting and caching.
        """
        return not self.edges.name.lower().startswith("edges.")


def _find(folder: Path, *patterns: str) -> Path | None:
    """The table whose name, less its suffix and in any letter case, fits a shell pattern."""
    for suffixes, pattern in itertools.product(SUFFIXES, patterns):
        names, files = [pattern + suffix for suffix in suffixes], sorted(folder.iterdir())
        found = [x for x in files if any(fnmatch.fnmatchcase(x.name.lower(), y) for y in names)]
        if len(found) > 1:
            raise InputError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
        if found:
            return found[0]
    return None


def _required(folder: Path, *patterns: str) -> Path:
    if (found := _find(folder, *patterns)) is None:
        name = patterns[0]
        raise InputError(f"{folder} has no {name}.parquet, {name}.csv or {name}.xlsx.")
    return found


def read_tables(tables: Tables, columns: Mapping[str, str]) -> Connectome:
    """Read a connectome from its tables. Rows for the same pair of neurons add up.

    `columns` may say which column to use for any of the names in `CHOOSABLE`.
    """
    chosen, notes = {key: plain_name(name) for key, name in columns.items()}, list[str]()
    neurons, edges = read_table(tables.neurons), read_table(tables.edges, "pre_id")
    ends = [_edge_column(edges, name, chosen) for name in EDGE_COLUMNS]
    key = chosen.get("id") or _id_column(neurons, edges.ids(ends[0]))
    ids = distinct_ids(neurons, key)
    extras = [read_table(path) for path in tables.extras]
    for name in chosen.keys() & ANNOTATIONS:
        if not any(chosen[name] in each for each in extras):
            neurons.require(chosen[name])
    annotations = annotations_of(neurons, (key, "sign"), chosen, notes)
    for extra in extras:
        annotations |= _further(extra, ids, annotations, chosen, notes)
    if tables.exported:
        if "hemibrain_type" in annotations:
            annotations["type"] = first_filled(annotations, "type", "hemibrain_type")
        annotations["shiu_group"] = shiu_groups(ids)
    pre, post = (edge_ends(edges, x, Index(ids), tables.neurons.name) for x in ends[:2])
    signs = _signs(neurons, edges, pre, annotations.get("transmitter"), notes)
    synapses = connect(ids.size, pre, post, edges.counts(ends[2]))
    if not synapses.nnz:
        raise InputError(f"{edges.path} lists no connections.")
    name = tables.edges.parent.resolve().name
    return Connectome(name, "measured", ids, signs, annotations, synapses, warnings=(*notes,))


def _edge_column(edges: InputTable, name: str, chosen: Mapping[str, str]) -> str:
    if name in chosen:
        edges.require(chosen[name])
        return chosen[name]
    first = edges.column(name)
    for other in edges.named(name)[1:] if first != name else ():
        if not edges.text(first).equals(edges.text(other)):
            raise InputError(
                f"In {edges.path}, `{first}` and `{other}` differ, and either could be {name}."
                f" Choose with connectome.columns.{name}={first} or ={other}."
            )
    return first


def _id_column(neurons: InputTable, senders: NDArray[np.int64]) -> str:
    """The neurons' column of ids. If there are several, take the one that the edges use."""
    first, fitting = neurons.column("id"), dict[bytes, str]()
    for name in neurons.named("id") if len(neurons.named("id")) > 1 else ():
        try:
            ids = distinct_ids(neurons, name)
        except InputError:
            continue
        if np.isin(senders, ids).all():
            fitting.setdefault(ids.tobytes(), name)
    names = [*fitting.values()] or [first]
    if len(names) > 1 and "id" not in names:
        raise InputError(
            f"In {neurons.path}, `{names[0]}` and `{names[1]}` differ, and the edges fit both."
            f" Choose with connectome.columns.id={names[0]} or ={names[1]}."
        )
    return names[0]


def _further(
    extra: InputTable,
    ids: NDArray[np.int64],
    earlier: Annotations,
    chosen: Mapping[str, str],
    notes: list[str],
) -> Annotations:
    """The annotations of an extra table. Its filled cells replace the earlier annotations."""
    listed = extra.ids(key := extra.column("id"))
    unknown = ~np.isin(listed, ids)
    hint = rounding_hint(listed[unknown])
    if unknown.all() or hint:
        extra.refuse(unknown, key, "is not among the neurons", hint or " Is it of another release?")
    if unknown.any():
        notes.append(f"{extra.path}: {unknown.sum():,} rows are of unknown neurons, and left out.")
    if repeated := len(listed) - len(np.unique(listed)):
        notes.append(f"{extra.path}: {repeated:,} rows repeat an id, whose first row counts.")
    return {
        name: first_filled({"later": x, "earlier": earlier.get(name, x)}, "later", "earlier")
        for name, x in looked_up(extra, key, ids, chosen, notes).items()
    }


def distinct_ids(neurons: InputTable, column: str) -> NDArray[np.int64]:
    neurons.require(column)
    ids = neurons.ids(column)
    if not ids.size:
        raise InputError(f"{neurons.path} lists no neurons.")
    twice = Index(ids).find(ids) != np.arange(ids.size)
    neurons.refuse(twice, column, "is listed twice", rounding_hint(ids[twice]))
    return ids


def edge_ends(edges: InputTable, column: str, index: Index, listed_in: str) -> NDArray[np.int32]:
    found = index.find(ids := edges.ids(column))
    edges.refuse(found < 0, column, f"is not in {listed_in}", rounding_hint(ids[found < 0]))
    return found.astype(np.int32)


def _signs(
    neurons: InputTable,
    edges: InputTable,
    senders: NDArray,
    transmitters: pa.Array | None,
    notes: list[str],
) -> NDArray[np.int8]:
    """Each neuron's sign: its own `sign`, or else its edges' sign, or else its transmitter's."""
    signs = neurons.signs("sign") if "sign" in neurons else np.full(len(neurons.rows), np.nan)
    for column in edges.named("sign"):
        given = edges.signs(column)
        filled = ~np.isnan(given)
        stated, firsts = np.unique(senders[filled], return_index=True)
        signs[stated] = np.where(np.isnan(signs[stated]), given[filled][firsts], signs[stated])
        cause = "differs from the sign that its sender has in another row, or among the neurons"
        edges.refuse(filled & (given != signs[senders]), column, cause, " A neuron has one sign.")
    blank = np.isnan(signs)
    if transmitters is None:
        if blank.all():
            raise InputError(
                f"{neurons.path} needs a column `transmitter` or `sign`, or the setting"
                f" connectome.columns.transmitter. It has: {', '.join(neurons.arrow.column_names)}."
            )
        if "sign" in neurons:
            neurons.refuse(blank, "sign", "is blank, and there is no transmitter to go by")
        unsigned = blank[senders]
        edges.refuse(unsigned, edges.named("pre_id")[0], "has no sign and no transmitter")
        return np.nan_to_num(signs, nan=1).astype(np.int8)
    notes += [f"{neurons.path}: {x}" for x in guessed_signs(transmitters.filter(blank))]
    return np.where(blank, signs_of(transmitters), signs).astype(np.int8)
