"""A toy spiking neuron in discrete time, as the robot demonstration microfly has it."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray
from numpy.typing import NDArray

from fly.brain.models import OtherModel
from fly.brain.stepped import Stepped
from fly.brain.synapses import Synapses, signed_counts, synapses_of
from fly.brain.treatments import Treatments
from fly.connectome.circuit import input_synapses
from fly.errors import require_range


@dataclass(frozen=True)
class Discrete(OtherModel):
    """v = decay v + gain x the signed share of its input synapses that fired in the last update.

    A driven neuron also gets `kick`, with a chance of `chance` x its stimulus. At v >= 1 a neuron
    fires, and stays at 0 for the next `refractory` updates. Its activity is the share of a tick's
    updates in which it fired.
    """

    model: str = "discrete"
    decay: float = 0.94
    gain: float = 3.0
    kick: float = 1.1
    chance: float = 0.6
    refractory: int = 3
    step_ms: float = 10.0

    def __post_init__(self) -> None:
        for name, most in [("decay", 1), ("chance", 1), ("gain", 1000), ("kick", 1000)]:
            require_range(f"neuron.{name}", getattr(self, name), 0, most)
        require_range("neuron.refractory", self.refractory, 0, 100)
        require_range("neuron.step_ms", self.step_ms, 0.1, 10_000)

    def brain(self, treatments: Treatments, watched: NDArray, backend: str, steps: int) -> Stepped:
        synapses = synapses_of(signed_counts(treatments, self.model), backend)
        gains = self.gain / np.maximum(input_synapses(treatments.connectome), 1)
        cells = _Cells(synapses, jnp.float32(gains), self)
        return Stepped.of(cells, self.step_ms, treatments, watched, backend, steps)


class _State(struct.PyTreeNode):
    v: Float[Array, " neuron"]
    wait: Int[Array, " neuron"]  # refractory + 1 in the update of a spike, then down to 0
    key: PRNGKeyArray


class _Cells(struct.PyTreeNode):
    synapses: Synapses  # of whole counts, whose sums don't depend on their order
    gains: Float[Array, " neuron"]
    config: Discrete = struct.field(pytree_node=False)

    def init(self, key: PRNGKeyArray) -> _State:
        return _State(jnp.zeros_like(self.gains), jnp.zeros_like(self.gains, jnp.int8), key)

    def run(
        self, state: _State, given: Array, driven: Array, watched: Array
    ) -> tuple[_State, Array]:
        config, fresh = self.config, jnp.int8(self.config.refractory + 1)
        key, draw_key = jax.random.split(state.key)
        kicks = config.kick * jax.random.bernoulli(draw_key, config.chance * given)

        def update(cells: tuple[Array, Array], kicks: Array) -> tuple[tuple[Array, Array], Array]:
            v, wait = cells
            v = config.decay * v + self.gains * self.synapses(wait == fresh)
            wait = jnp.maximum(wait - 1, 0)
            v = v.at[driven].add(kicks, indices_are_sorted=True, unique_indices=True)
            wait = jnp.where((v >= 1) & (wait == 0), fresh, wait)
            return (jnp.where(wait > 0, 0, v), wait), wait[watched] == fresh

        (v, wait), fired = jax.lax.scan(update, (state.v, state.wait), kicks)
        return _State(v, wait, key), fired.mean(axis=0)
