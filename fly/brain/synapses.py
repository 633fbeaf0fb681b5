"""Weighted sums over a connectome, for the models that step every neuron."""

import hashlib
from typing import Any

import jax
import jax.numpy as jnp
import numba
import numpy as np
import scipy.sparse
from flax import struct
from jax.experimental.buffer_callback import buffer_callback
from jaxtyping import Array, Float, Int
from numpy.typing import NDArray

from fly.brain.treatments import Treatments
from fly.errors import InputError


def signed_counts(treatments: Treatments, model: str) -> scipy.sparse.csr_array:
    """[pre, post], after the interventions. A silenced neuron's row is empty."""
    first = treatments.variants[0]
    if len(treatments) > 1:
        raise InputError(f"A batch of neuron={model} takes one set of interventions.")
    for name in ("activate", "gap", "adaptation"):
        if getattr(first, name):
            raise InputError(f"`{name}` is for neuron=shiu, not neuron={model}.")
    traits, strengths = treatments[0][:2]
    silenced, _, groups = map(np.asarray, traits)
    edges = treatments.connectome.synapses.tocoo()
    gains = np.asarray(strengths.gains)[groups[edges.row], groups[edges.col]] / strengths.gain_unit
    counts = scipy.sparse.csr_array(
        (edges.data * gains * ~silenced[edges.row], edges.coords), edges.shape
    )
    counts.eliminate_zeros()
    return counts


class XlaSynapses(struct.PyTreeNode):
    senders: Int[Array, " edge"]
    receivers: Int[Array, " edge"]  # in order
    weights: Array

    @classmethod
    def of(cls, weights: scipy.sparse.csr_array) -> "XlaSynapses":
        edges = weights.tocsc().tocoo()
        return cls(jnp.int32(edges.row), jnp.int32(edges.col), jnp.float32(edges.data))

    def __call__(self, output: Float[Array, " neuron"]) -> Float[Array, " neuron"]:
        sent = output[self.senders] * self.weights
        return jax.ops.segment_sum(sent, self.receivers, len(output), indices_are_sorted=True)


@jax.tree_util.register_static
class NativeSynapses:
    """Skips the neurons that have no output, which are nearly all."""

    def __init__(self, weights: scipy.sparse.csr_array) -> None:
        parts = (weights.indptr, "u8"), (weights.indices, "u4"), (weights.data, "f4")
        self.graph = tuple(np.ascontiguousarray(x, kind) for x, kind in parts)
        self._fingerprint = tuple(hashlib.sha256(x.data).digest() for x in self.graph)

    def __hash__(self) -> int:
        return hash(self._fingerprint)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NativeSynapses) and self._fingerprint == other._fingerprint

    def __call__(self, output: Float[Array, " neuron"]) -> Float[Array, " neuron"]:
        result = jax.ShapeDtypeStruct(output.shape, jnp.float32)
        return buffer_callback(self._run, result, vmap_method="broadcast_all")(jnp.float32(output))

    def _run(self, _context: Any, sums: Any, outputs: Any) -> None:
        size = len(self.graph[0]) - 1
        _add_up(*self.graph, *(np.asarray(x).reshape(-1, size) for x in (outputs, sums)))


@numba.njit(cache=True, nogil=True)
def _add_up(
    offsets: NDArray, receivers: NDArray, weights: NDArray, outputs: NDArray, sums: NDArray
) -> None:
    for fly in range(len(outputs)):
        own = sums[fly]
        own[:] = 0
        for sender, output in enumerate(outputs[fly]):
            if output:
                for edge in range(offsets[sender], offsets[sender + 1]):
                    own[receivers[edge]] += output * weights[edge]


Synapses = NativeSynapses | XlaSynapses


def synapses_of(weights: scipy.sparse.csr_array, backend: str) -> Synapses:
    return NativeSynapses(weights) if backend == "native" else XlaSynapses.of(weights)
