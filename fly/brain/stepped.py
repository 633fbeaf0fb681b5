"""A brain whose neurons are all updated together, several times in a tick."""

from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray
from numpy.typing import NDArray

from fly import clock
from fly.brain.brain import Spikes
from fly.brain.compiled_interventions import CompiledInterventions
from fly.brain.kernel import Strengths, Traits
from fly.errors import InputError
from fly.trees import choose

BYTES_PER_NEURON, BYTES_PER_EDGE = 64, 8  # generous; the native kernel needs none for edges


class Equations(Protocol):
    """A model's equations, and its constants as a pytree."""

    def init(self, key: PRNGKeyArray) -> Any: ...

    def run(
        self, state: Any, given: Float[Array, "update driven"], driven: Array, watched: Array
    ) -> tuple[Any, Float[Array, " watched"]]:
        """Run one update for each row of `given`. Return the state and the activity to report."""
        ...


class Activity(Spikes):
    """Graded activity in the form of `Spikes`: the counts that a readout takes for that rate."""

    def by_step(self, steps: int) -> Float[Array, "step watched"]:
        return jnp.zeros((steps, len(self.counts))).at[-1].set(self.counts)


class Adjustments(NamedTuple):
    """Interventions that may change at each call. The rate and the discrete model take them."""

    outputs: Float[ArrayLike, " neuron"]  # Each neuron's output is multiplied by this.
    # These neurons get this further input. A slot with no input may hold any neuron.
    neurons: Int[ArrayLike, " slot"]
    inputs: Float[ArrayLike, " slot"]


class SteppedState(struct.PyTreeNode):
    neurons: Any
    step: Int[Array, ""]


class Stepped(struct.PyTreeNode):
    """A brain that runs a model's `Equations`, and can stand in for a `Brain` in a closed loop."""

    cells: Equations
    driven: Int[Array, " driven"]
    watched: Int[Array, " watched"]
    size: int = struct.field(pytree_node=False)
    every: int = struct.field(pytree_node=False)  # the number of clock steps in one update
    fly_bytes: int = struct.field(pytree_node=False)
    adjustments: Adjustments | None = None

    @classmethod
    def of(
        cls,
        cells: Equations,
        step_ms: float,
        compiled: CompiledInterventions,
        watched: NDArray,
        backend: str,
        tick_steps: int,
    ) -> "Stepped":
        graph, every = compiled.connectome, clock.whole_steps("neuron.step_ms", step_ms)
        if tick_steps % every:
            tick = f"this body's tick of {tick_steps * clock.STEP_MS:g} ms"
            raise InputError(f"neuron.step_ms={step_ms} does not fit {tick}.")
        edges = graph.synapses.nnz * (backend != "native")
        sizes = graph.size, every, BYTES_PER_NEURON * graph.size + BYTES_PER_EDGE * edges
        return cls(cells, jnp.asarray(compiled.driven), jnp.asarray(watched), *sizes)

    def bytes_per_fly(self) -> int:
        return self.fly_bytes

    def init_as(self, key: PRNGKeyArray, traits: Traits, strengths: Strengths) -> SteppedState:
        """The initial state. Traits and strengths are unused, as the weights already hold them."""
        return SteppedState(self.cells.init(key), jnp.int32(0))

    def advance(
        self,
        state: SteppedState,
        steps: int,
        given: Float[Array, "channel driven"],
        gates: Bool[Array, "step channel"],
        active: Bool[ArrayLike, ""] = True,
        raster: bool = False,
    ) -> tuple[SteppedState, Activity]:
        """Run `steps` of the clock. Each update gets the input channels open at its start."""
        due = (gates[:: self.every, :, None] * given[None]).sum(axis=1)
        cells, driven = self.cells, self.driven
        if (more := self.adjustments) is not None:
            cells = cells.replace(outputs=more.outputs)  # type: ignore[attr-defined]
            driven = jnp.concatenate([driven, more.neurons])
            due = jnp.hstack([due, jnp.tile(more.inputs, (len(due), 1))])
        neurons, output = cells.run(state.neurons, due, driven, self.watched)
        after = choose(jnp.asarray(active), SteppedState(neurons, state.step + steps), state)
        output *= active
        bits = jax.lax.bitcast_convert_type(output, jnp.uint32)[None]
        return after, Activity(output * (steps * clock.STEP_S), bits)
