"""Joining a brain with FlyWire's types to a nerve cord with MANC's, at the neck.

Each descending neuron is in both datasets: its dendrites in one animal, and its axon in another.
The join makes one cell of the two, and adds no connection.
"""

import csv
import dataclasses
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse
from numpy.typing import NDArray

from fly.connectome.graph import USER_SUPPLIED, Connectome, connect
from fly.connectome.positions import AXES, JOINED
from fly.errors import InputError

# From Stürner, Brooks et al. 2024. `manc_1_2` has a type's names in MANC 1.2, where those differ.
TYPES = Path(__file__).with_name("descending_types.csv")
MIRRORED = {"left": "right", "right": "left"}
UNJOINED = "unjoined_descending"  # the superclass of an axon that no cell of the brain takes


def joined(brain: Connectome, cord: Connectome) -> Connectome:
    """One graph, in which the brain's cells keep their places, ids, signs and annotations."""
    if "TTMn" in brain.annotation("type"):
        raise InputError(f"The graph {brain.name} has a nerve cord. Leave out connectome.cord.")
    owners = _owners(brain, cord)
    own = owners < 0  # These cells of the cord stay cells.
    if own.all():
        raise InputError(
            f"No descending type of the cord {cord.name} matches one of the brain {brain.name}. The"
            " join needs the annotations `type` and `side`, with MANC's names and FlyWire's."
        )
    ids = np.concatenate([brain.ids, cord.ids[own]])
    if (shared := np.intersect1d(brain.ids, cord.ids[own])).size:
        raise InputError(f"The brain and the cord both have a neuron {shared[0]}. Renumber one.")
    places, edges = np.where(own, brain.size + np.cumsum(own) - 1, owners), cord.synapses.tocoo()
    graph, shape = brain.synapses, (len(ids), len(ids))
    offsets = np.pad(graph.indptr, (0, own.sum()), "edge")
    synapses = scipy.sparse.csr_array((graph.data, graph.indices, offsets), shape)
    return dataclasses.replace(
        brain,
        name=f"{brain.name} + {cord.name}",
        evidence=USER_SUPPLIED if brain.evidence == "measured" else brain.evidence,
        ids=ids,
        signs=np.concatenate([brain.signs, cord.signs[own]]),
        annotations=_annotations(brain, cord, own),
        synapses=synapses + connect(len(ids), places[edges.row], places[edges.col], edges.data),
        joined_axons=int((~own).sum()),
    )


def _owners(brain: Connectome, cord: Connectome) -> NDArray[np.intp]:
    """For each cell of the cord, the brain's cell whose axon it is, or -1.

    FlyWire's side is the cell body's, and MANC's is the axon's at the neck. Within a type and side
    nothing says which cell is which, so the axons are dealt to the cells in order.
    """
    with TYPES.open(encoding="utf-8", newline="") as file:
        rows = [*csv.DictReader(file)]
    brains, cords = _by_type(brain), _by_type(cord)
    # MANC 1.2 gives two of the paper's names, DNg07 and DNg09, to other cells.
    older = any(x in cords for row in rows for x in {*row["manc_1_2"].split()} - {row["manc_type"]})
    cells, axons = defaultdict[tuple, list](list), defaultdict[tuple, set](set)
    for row in rows:
        # A type with no stated crossing lies on the midline, or has cells of both kinds.
        name, sided = row["manc_type"], bool(row["crosses"])
        for side, cell in brains.get(row["flywire_type"], ()):
            at_neck = MIRRORED.get(side, side) if row["crosses"] == "yes" else side
            cells[name, at_neck * sided].append((side, cell))
        for alias in row["manc_1_2"].split() * older or [name]:
            for side, axon in cords.get(alias, ()):
                axons[name, side * sided].add((side, axon))
    owners = np.full(cord.size, -1)
    for key in cells.keys() & axons:
        taken = [axon for _, axon in sorted(axons[key])]
        owners[taken] = np.resize([cell for _, cell in sorted(cells[key])], len(taken))
    return owners


def _by_type(graph: Connectome) -> dict[str, list[tuple[str, int]]]:
    """The side and the index of each type's cells. Those with no side are left out."""
    found, types, sides = defaultdict(list), graph.annotation("type"), graph.annotation("side")
    for index in np.flatnonzero(sides != "").tolist():
        found[types[index]].append((sides[index], index))
    return found


def _annotations(brain: Connectome, cord: Connectome, own: NDArray) -> dict[str, pa.Array]:
    """Both graphs' columns and `part`. The brain's types and descending cells gain no member."""
    # The cord's positions are in another animal's frame.
    theirs = {x: cord.annotation(x)[own] for x in cord.annotations if x not in (*AXES, *JOINED)}
    types, classes = theirs["type"], cord.annotation("superclass")[own]
    known = pc.is_in(pa.array(types, pa.string()), brain.annotations["type"].unique())
    theirs["type"] = np.where(np.asarray(known) & (types != ""), "cord_" + types, types)
    theirs["superclass"] = np.where(classes == "descending", UNJOINED, classes)
    theirs["part"] = np.full(own.sum(), "cord", object)
    ours = {**brain.annotations, "part": pa.repeat("brain", brain.size)}
    return {
        name: pa.concat_arrays(
            [
                ours.get(name, pa.repeat("", brain.size)).cast(pa.string()),
                pa.array(theirs.get(name, [""] * own.sum()), pa.string()),
            ]
        )
        for name in {**ours, **theirs}
    }
