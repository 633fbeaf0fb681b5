"""A connectome in memory."""

import functools
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import scipy.sparse
from numpy.typing import NDArray

from fly.connectome.vocabulary import ANNOTATIONS, meaning_of
from fly.errors import InputError
from fly.roles import Selector

MAX_INPUT_SYNAPSES = 2**31 - 1  # the limit for one neuron, since the kernels sum them as int32
WEIGHT_REPORTS = {"BANC": "BANC responds too weakly", "MaleCNS": "taste makes MaleCNS run away"}


@dataclass(frozen=True, eq=False)
class Connectome:
    """A graph of neurons, with their signs, annotations and synapse counts.

    Neurons are numbered by their position in `ids`. The ids themselves stay on the host, because
    JAX would truncate them.
    """

    name: str
    evidence: str  # "measured", "synthetic", or "engineered" once it is shuffled
    ids: NDArray[np.int64]
    signs: NDArray[np.int8]
    annotations: Mapping[str, pa.Array]  # text, "" where there is none
    synapses: scipy.sparse.csr_array  # [pre, post]
    roles: Mapping[str, Selector | None] = field(default_factory=dict)
    # Warnings about its files, which are repeated each time it is loaded.
    warnings: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return len(self.ids)

    @functools.cached_property
    def index(self) -> "Index":
        return Index(self.ids)

    def annotation_name(self, name: str) -> str:
        """The name under which an annotation is stored. An alias such as `cell_type` works too."""
        meaning = meaning_of(name)
        return meaning if name not in self.annotations and meaning in ANNOTATIONS else name

    def annotation(self, name: str) -> NDArray[np.object_]:
        """An annotation's text for each neuron. All are "" if there is no such column."""
        if (name := self.annotation_name(name)) not in self.annotations:
            return np.full(self.size, "", object)
        return self.annotations[name].to_numpy(zero_copy_only=False)

    def numbers(self, name: str) -> NDArray[np.float64]:
        """An annotation as numbers, with NaN for a neuron that has no value."""
        try:
            return np.array([text or "nan" for text in self.annotation(name)], float)
        except ValueError as error:
            raise InputError(f"The annotation `{name}` must hold numbers: {error}.") from None

    def counts(self) -> dict[str, int]:
        synapses = int(self.synapses.data.sum(dtype=np.int64))
        return {"neurons": self.size, "connections": self.synapses.nnz, "synapses": synapses}

    def caveat(self) -> str:
        """The caveat that must accompany any result obtained on this graph."""
        if self.evidence == "synthetic":
            return "Synthetic connectome: this is no result about the fly."
        size = f"{self.size:,} neurons, {self.synapses.nnz:,} connections"
        return f"A result on the graph {self.name} ({size}).{self.weight_caveat()}"

    def weight_caveat(self) -> str:
        """A caveat if the default synaptic weight is reported not to suit this release, or ""."""
        for release, report in WEIGHT_REPORTS.items():
            if self.name.startswith(release):
                return (
                    " The default weight of a synapse, 0.275 mV, was fitted to FlyWire."
                    f" Others report that at that weight {report}."
                )
        return ""

    def digest(self) -> str:
        """The SHA-256 of the ids, signs and connections."""
        graph, digest = self.synapses, hashlib.sha256()
        for part in (self.ids, self.signs, graph.indptr, graph.indices, graph.data):
            digest.update(part.astype("<i8").data)
        return digest.hexdigest()

    def digests(self) -> dict[str, str]:
        """The SHA-256 of the graph and of each annotation, under the names that a run records."""
        found = {"connectome": self.digest()}
        for name in self.annotations:
            text = "\0".join(self.annotation(name))
            found[f"connectome's column {name}"] = hashlib.sha256(text.encode()).hexdigest()
        return found


def connect(size: int, pre: NDArray, post: NDArray, counts: NDArray) -> scipy.sparse.csr_array:
    """The matrix of synapse counts. Rows that name the same pair add up."""
    if np.bincount(post, counts, minlength=1).max() > MAX_INPUT_SYNAPSES:
        raise InputError(f"A neuron has over {MAX_INPUT_SYNAPSES:,} input synapses, the limit.")
    pairs = pre.astype(np.int32), post.astype(np.int32)
    matrix = scipy.sparse.csr_array((counts.astype(np.int32), pairs), shape=(size, size))
    matrix.eliminate_zeros()
    return matrix


class Index:
    """A lookup from ids to their indices in a list. A repeated id gives its first index."""

    def __init__(self, ids: NDArray[np.int64]) -> None:
        ordered, indices = np.unique(ids, return_index=True)
        self._ordered, self._places = np.append(ordered, -1), np.append(indices, -1)

    def find(self, wanted: NDArray[np.int64]) -> NDArray[np.intp]:
        """The index of each of the `wanted` ids, or -1 for an id that is not listed."""
        found = np.searchsorted(self._ordered[:-1], wanted)
        return np.where(self._ordered[found] == wanted, self._places[found], -1)


def indices_among(neurons: NDArray, size: int) -> NDArray[np.int32]:
    """For each neuron of a brain, its index in `neurons`, or -1 if it is not there."""
    indices = np.full(size, -1, np.int32)
    indices[neurons] = np.arange(len(neurons))
    return indices
