"""Joining a nerve cord to a brain."""

import numpy as np
import pandas as pd
import pytest

from fly.connectome import load_connectome, select
from fly.errors import InputError

SIDES = "left", "right"


def tables(folder, first_id, cells, edges=()):
    """`cells` are types with sides, and `edges` go between their places in that list."""
    folder.mkdir()
    neurons = pd.DataFrame(cells, columns=["type", "side"]).assign(transmitter="ach")
    neurons["superclass"] = np.where(neurons["type"].str.startswith("DN"), "descending", "other")
    neurons.assign(id=first_id + neurons.index).to_csv(folder / "neurons.csv", index=False)
    rows = [(first_id + x, first_id + y, count) for x, y, count in edges or [(0, 1, 1)]]
    edges = pd.DataFrame(rows, columns=["pre_id", "post_id", "synapses"])
    edges.to_csv(folder / "edges.csv", index=False)
    return folder


def both(*types):
    return [(name, side) for name in types for side in SIDES]


def join(tmp_path, brain, axons, first_id=1000):
    """Each axon has its own number of synapses, 1, 2 and so on, onto the cord's last cell."""
    edges = [(index, len(axons), index + 1) for index in range(len(axons))]
    cord = tables(tmp_path / "cord", first_id, [*axons, ("TTMn", "left")], edges)
    return load_connectome("tables", tables(tmp_path / "brain", 1, brain), cord=cord)


def onto_ttmn(graph, selector):
    return graph.synapses[select(graph, selector)][:, select(graph, "role:jump")].sum()


def test_an_axon_that_crosses_belongs_to_the_cell_of_the_other_side(tmp_path):
    graph = join(tmp_path, both("DNp01", "DNp03"), both("DNp01", "DNp03"))
    found = [onto_ttmn(graph, f"{x}@side:{y}") for x, y in both("DNp01", "DNp03")]
    assert found == [1, 2, 4, 3]
    assert graph.ids.tolist() == [1, 2, 3, 4, 1004]
    assert graph.synapses.sum() == 1 + 10  # Nothing is added or lost.
    assert [*graph.join_labels().values()] == ["engineered"]


def test_subtypes_share_a_types_axons_and_every_axon_has_one_owner(tmp_path):
    brain = [("DNg02_a", "left"), ("DNg02_b", "left"), ("DNg02_a", "right")]
    graph = join(tmp_path, brain, [("DNg02", "left")] * 3)
    assert [onto_ttmn(graph, x) for x in (1, 2, 3)] == [1 + 3, 2, 0]


def test_a_name_that_release_1_2_gives_to_other_cells_is_not_joined(tmp_path):
    graph = join(tmp_path, both("DNg07"), [("DNg07", "left"), ("DNut034", "left")])
    assert [onto_ttmn(graph, f"DNg07@side:{x}") for x in SIDES] == [0, 2]
    assert onto_ttmn(graph, "cord_DNg07") == 1
    assert select(graph, "role:descending").tolist() == select(graph, "part:brain").tolist()


def test_a_cord_with_the_papers_names_is_joined_by_those(tmp_path):
    graph = join(tmp_path, both("DNg07", "DNp36"), [("DNg07", "left"), ("pIP9", "right")])
    assert [onto_ttmn(graph, x) for x in ("DNg07@side:right", "DNp36@side:left")] == [1, 2]


@pytest.mark.parametrize(
    ("brain", "axons", "first_id", "message"),
    [
        (both("DNp01"), both("DNxn001"), 1000, "No descending type of the cord cord matches"),
        (both("DNp01"), [("DNp01", "")], 1000, "needs the annotations `type` and `side`"),
        (both("DNp01", "TTMn"), both("DNp01"), 1000, "has a nerve cord"),
        (both("DNp01", "LC4"), both("DNp01"), 1, "both have a neuron 3"),
    ],
)
def test_what_cannot_be_joined_is_refused(tmp_path, brain, axons, first_id, message):
    with pytest.raises(InputError, match=message):
        join(tmp_path, brain, axons, first_id)


def test_a_release_with_a_cord_of_its_own_is_refused_before_any_download(tmp_path):
    with pytest.raises(InputError, match="connectome=banc has a nerve cord"):
        load_connectome("banc", cord=tmp_path)
    with pytest.raises(InputError, match=r"connectome\.cord names"):
        load_connectome(cord=tmp_path / "none")


def test_real_cells_get_the_outputs_of_their_own_side_at_the_neck(
    partial_path, manc_path, neck_path
):
    """The paper's lists of single cells play no part in the join."""
    brain, cord = (load_connectome("tables", x) for x in (partial_path, manc_path))
    graph = load_connectome("tables", partial_path, cord=manc_path)
    assert (graph.synapses[: brain.size, : brain.size] != brain.synapses).nnz == 0
    assert np.array_equal(graph.signs[: brain.size], brain.signs)
    assert graph.synapses.sum() == brain.synapses.sum() + cord.synapses.sum()

    def outputs(name, column, source, into):
        cells = pd.read_csv(neck_path / f"{name}_descending.csv").dropna(subset=column)
        cells = cells[cells["id"].isin(source.ids)]
        cells["synapses"] = source.synapses[source.index.find(cells["id"])][:, into].sum(axis=1)
        return cells.groupby([column, "neck_side"])["synapses"].sum().rename_axis(["type", "side"])

    ours = outputs("flywire", "manc_type", graph, select(graph, "part:cord"))
    theirs = outputs("manc", "type", cord, np.arange(cord.size))
    ours, theirs = ours.align(theirs, join="inner")
    unlike = {*ours[ours != theirs].index.get_level_values("type")}
    # Three types have both cells on one side of the neck, and MANC 1.2 names two otherwise.
    assert len(ours) > 400
    assert unlike <= {"DNg24", "DNg27", "DNg57", "DNp16", "DNp17"}
