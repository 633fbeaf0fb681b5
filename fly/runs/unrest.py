"""Which cells keep a brain firing after its input has ended."""

from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from fly.brain.treatments import Treatment
from fly.connectome import Connectome
from fly.runs.statistics import groups

ITERATIONS = 300


def sustaining_types(
    connectome: Connectome, treatment: Treatment, rates_hz: NDArray[np.floating]
) -> list[dict[str, Any]]:
    """The types that still fire, by their share in the strongest loop of excitation among them.

    Many cells only follow, so rates can't tell. A cell's share is that of the loop's gain (the
    leading eigenvalue of the excitatory weights) that a weakening of its output would take away:
    the product of its entries in the left and right eigenvectors.
    """
    firing = np.flatnonzero(rates_hz)
    edges = connectome.synapses[firing][:, firing].tocoo()
    group, silenced = (
        np.asarray(x)[firing] for x in (treatment.traits.groups, treatment.traits.silenced)
    )
    gains = np.asarray(treatment.strengths.gains)[group[edges.row], group[edges.col]]
    weights = edges.data * gains.clip(0).astype(float) * ~silenced[edges.row]
    loops = scipy.sparse.csr_array((weights, edges.coords), edges.shape)
    shares = _leading(loops) * _leading(loops.T)
    types, ids = connectome.annotation("type")[firing], connectome.ids[firing].astype(str)
    cells = {
        "type": np.where(types == "", ids, types),
        "rate_hz": rates_hz[firing],
        "share": shares / (shares.sum() or 1),
    }
    rows = [
        label
        | {
            "firing_neurons": len(own["share"]),
            "rate_hz": float(own["rate_hz"].mean()),
            "loop_percent": float(100 * own["share"].sum()),
        }
        for label, own in groups(cells, ["type"])
    ]
    return sorted(rows, key=lambda row: (-row["loop_percent"], -row["rate_hz"]))


def _leading(matrix: scipy.sparse.sparray) -> NDArray[np.float64]:
    """By power iteration. Keeping half of the old vector stops it from circling round a ring."""
    vector = np.ones(matrix.shape[0])
    for _ in range(ITERATIONS):
        moved = matrix @ vector
        if not moved.any():
            return moved
        vector = vector / vector.sum() + moved / moved.sum()
    return vector
