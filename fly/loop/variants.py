"""Variants of a fly that share one batch: other interventions, senses or decoders."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import ArrayLike
from numpy.typing import NDArray

from fly.brain import CompiledInterventions, Interventions
from fly.brain.compiled_interventions import InterventionArrays
from fly.connectome import Connectome
from fly.errors import InputError
from fly.motor import Decoder
from fly.senses import Senses


@dataclass(frozen=True)
class Variant:
    """One version of a fly. Its senses and its decoder are the loop's, unless it has its own.

    Those must be of the loop's classes and use its neurons, so only their parameters differ.
    """

    interventions: Interventions = field(default_factory=Interventions)
    senses: Senses | None = None
    decoder: Decoder | None = None


class Parameters(NamedTuple):
    """All that sets one fly apart from the others of its batch."""

    interventions: InterventionArrays
    leaves: dict[int, ArrayLike]  # These replace arrays of the senses and the decoder, by index.


class Variants:
    """A loop's variants, compiled to arrays. `senses` and `decoder` are the first variant's."""

    def __init__(
        self,
        connectome: Connectome,
        senses: Senses,
        decoder: Decoder,
        variants: Sequence[Variant],
        tick_s: float,
    ) -> None:
        driven, sensory = np.asarray(senses.neurons).tolist(), np.asarray(senses.sensory)
        interventions = [each.interventions for each in variants]
        self.compiled = CompiledInterventions(connectome, interventions, sensory, driven)
        self.connectome, self.given = self.compiled.connectome, [*variants]
        self._differing: dict[int, NDArray] = {}
        if any(each.senses or each.decoder for each in variants):
            self.given = [
                Variant(x.interventions, x.senses or senses, x.decoder or decoder) for x in variants
            ]
            parts = [(x.senses or senses, _timed(x.decoder or decoder, tick_s)) for x in variants]
            self._differing = _differing_leaves(parts)
        first = self.given[0]
        self.senses, self.decoder = first.senses or senses, _timed(first.decoder or decoder, tick_s)
        if not np.array_equal(self.senses.neurons, driven):
            raise InputError(_MISMATCH)

    def __len__(self) -> int:
        return len(self.given)

    def parameters(self, indices: NDArray[np.integer]) -> Parameters:
        """The parameters of these variants, stacked with a row for each fly."""
        leaves: dict[int, ArrayLike] = {key: x[indices] for key, x in self._differing.items()}
        return Parameters(self.compiled.batch(indices), leaves)


_MISMATCH = (
    "The variants of a loop may differ only in the numbers of their senses and decoders, and not"
    " in their classes, their neurons or their fixed settings."
)


def _timed(decoder: Decoder, tick_s: float) -> Decoder:
    return decoder.replace(readout=decoder.readout.for_tick(tick_s))


def _differing_leaves(parts: Sequence[tuple[Senses, Decoder]]) -> dict[int, NDArray]:
    """The arrays that differ among the variants, stacked and keyed by their index as leaves.

    Only these are given to each fly. The others stay shared.
    """
    layouts = set()
    for each in parts:
        neurons = (tuple(x.tolist()) for x in (each[0].neurons, each[1].readout.neurons))
        layouts.add((jax.tree.structure(each), *map(np.shape, jax.tree.leaves(each)), *neurons))
    if len(layouts) > 1:
        raise InputError(_MISMATCH)
    columns = enumerate(zip(*map(jax.tree.leaves, parts), strict=True))
    return {i: np.array(x) for i, x in columns if not all(np.array_equal(x[0], y) for y in x)}
