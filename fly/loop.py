"""The closed loop. Senses, brain and body live through the same ticks, on one clock."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt32

from fly import clock
from fly.backend import full_precision, platform
from fly.brain import LIF, Interventions, Spikes
from fly.brain.models import Model, brain_for
from fly.brain.treatments import Treatment, Treatments
from fly.connectome import Connectome
from fly.controls import Control
from fly.latency import Latency
from fly.motor.pilot import Intent, Pilot, PilotState
from fly.motor.readout import Reflex, Steering
from fly.motor.skill import Active
from fly.parts import Input, Mover, Senses, World
from fly.roles import Selector
from fly.senses.looming import Eye, EyeConfig, Looming, Sight
from fly.trees import choose, while_any

Record = TypeVar("Record")
M = TypeVar("M", bound=Mover)
Watch = Callable[[Record, "FlyState", "FlyState", Any], tuple[Record, Bool[Array, ""]]]


class Still(struct.PyTreeNode):
    """What a fly senses in open loop: itself as it began, in a world that it never moved in."""

    pilot: Any
    intent: Any
    world: Any

    def stepped(self, world: World, fly: "FlyState", motion: Any) -> "Still":
        """After the tick that led to `fly`."""
        frozen = fly.replace(pilot=self.pilot, intent=self.intent, world=self.world)
        changed, _ = world.step(self.world, frozen, jax.tree.map(jnp.zeros_like, motion))
        return self.replace(world=changed)


class FlyState(struct.PyTreeNode):
    """All of a fly but its brain, whose state must never be copied."""

    tick: Int[Array, ""]
    still: Still | None  # in open loop only
    world: Any
    sensory_line: Array  # input on its way to the brain
    motor_line: Array  # spikes on their way to the readout
    strongest_input: Input  # so far
    rates_hz: Any  # the readout's state
    reflex: Any
    moves: Int[Array, ""]  # that the reflex has begun
    intent: Any
    pilot: Any  # the mover's state
    key: PRNGKeyArray
    fired: Bool[Array, " neuron"]  # so far; empty unless the loop takes a census
    tape: Array | None  # of the input, if its arm needs one
    digest: UInt32[Array, ""]  # with a tape: of the watched neurons' spikes and their steps
    tick_s: float = struct.field(pytree_node=False)

    @property
    def time_s(self) -> Float[Array, ""]:
        return self.tick * self.tick_s

    @property
    def body(self) -> Any:
        return self.pilot.body


class Loop(struct.PyTreeNode, Generic[M]):
    """What a batch of flies shares. The world reaches the motor side through `brain` alone."""

    senses: Any  # `Senses`
    brain: Any  # a `Brain`, or that of another neuron model
    reflex: Any  # a `Reflex`
    pilot: M
    treatment: Treatment  # the first of `treatments`, until a sweep gives a fly another
    control: Control  # intact, likewise
    sense_places: Int[Array, " sensing"]  # among the driven neurons
    treatments: Treatments = struct.field(pytree_node=False)
    neuron: Model = struct.field(pytree_node=False)
    latency: Latency = struct.field(pytree_node=False)
    census: bool = struct.field(pytree_node=False)
    brain_kernel: str = struct.field(pytree_node=False)

    @staticmethod
    def build(
        connectome: Connectome,
        pilot: Pilot,
        reflex: Reflex,
        silence: Selector | None = None,
        neuron: LIF | None = None,
        eye: EyeConfig | None = None,
        interventions: Interventions | Sequence[Interventions] | None = None,
        census: bool = False,
        latency: Latency | None = None,
        brain_kernel: str | None = None,
    ) -> "Loop[Pilot]":
        """A spiking fly with an eye and its skills. A sweep runs each of several `interventions`.

        A `census` notes which neurons fire, at a cost for every neuron and tick.
        """
        if not isinstance(interventions, Sequence):
            interventions = [interventions or Interventions()]
        variants = [Interventions(silence) + each for each in interventions]
        parts = Eye.build(connectome, eye or EyeConfig()), neuron or LIF(), reflex, pilot
        return Loop.assemble(connectome, *parts, variants, latency, census, brain_kernel)

    @classmethod
    def assemble(
        cls,
        connectome: Connectome,
        senses: Senses,
        neuron: Model,
        reflex: Reflex,
        mover: M,
        variants: Sequence[Interventions] = (Interventions(),),
        latency: Latency | None = None,
        census: bool = False,
        brain_kernel: str | None = None,
    ) -> "Loop[M]":
        """Of any parts. `brain_kernel` is by default `auto`, or on a CPU the mover's backend."""
        brain_kernel = brain_kernel or (mover.backend if platform() == "cpu" else "auto")
        driven = np.asarray(senses.neurons)
        treatments = Treatments(connectome, variants, np.asarray(senses.sensory), driven.tolist())
        watched = None if census else np.asarray(reflex.readout.neurons)
        brain = brain_for(neuron, treatments, watched, brain_kernel, mover.tick_steps)
        places = jnp.asarray(np.searchsorted(treatments.driven, driven))
        first = jax.tree.map(jnp.asarray, treatments[0])
        fixed = treatments, neuron, latency or Latency(), census, brain_kernel
        return cls(senses, brain, reflex, mover, first, Control(), places, *fixed)

    @property
    def input_shape(self) -> tuple[int, int]:
        return len(self.senses.tunings), 2

    @property
    def tick_s(self) -> float:
        return self.pilot.tick_steps * clock.STEP_US / 1e6

    def under(self, more: Interventions, census: bool = False) -> "Loop[M]":
        """Built again, with `more` added to each of its interventions."""
        parts = self.treatments.unshuffled, self.senses, self.neuron, self.reflex, self.pilot
        variants = [each + more for each in self.treatments.variants]
        return self.assemble(
            *parts, variants, self.latency, census or self.census, self.brain_kernel
        )

    def init(
        self, world: World, start: Any, intent: Any, key: PRNGKeyArray
    ) -> tuple[Any, FlyState]:
        """A fly whose brain is at rest."""
        brain_key, key = jax.random.split(key)
        if tap := self.pilot.tap:
            tap("brain", True, jax.random.key_data(brain_key))
        readout, first_world = self.reflex.readout, world.begin(start.body)
        fly = FlyState(
            tick=jnp.int32(0),
            still=Still(start, intent, first_world) if self.control.open_loop else None,
            world=first_world,
            sensory_line=self.latency.no_input(self.input_shape, self.pilot.tick_steps),
            motor_line=self.latency.no_spikes(len(readout.neurons)),
            strongest_input=jnp.zeros(self.input_shape),
            rates_hz=readout.init(),
            reflex=self.reflex.init(),
            moves=jnp.int32(0),
            intent=intent,
            pilot=start,
            key=key,
            fired=jnp.zeros(self.brain.size * self.census, bool),
            tape=jax.tree.map(jnp.asarray, self.control.tape),
            digest=jnp.uint32(0),
            tick_s=self.tick_s,
        )
        return self.treatment.init(self.brain, brain_key), fly

    def think(
        self, brain: Any, line: Array, given: Input, active: Active, raster: bool
    ) -> tuple[Any, Array, Spikes]:
        """A tick of the brain, on the input that reaches it. Also gives the new sensory line."""
        line, steps = jnp.concatenate([line, given[None]]), self.pilot.tick_steps
        older_steps = self.latency.sensory_steps % steps
        due = jax.vmap(self.senses.spread)(line[: 2 if older_steps else 1])
        treatment = self.treatment.with_input(self.sense_places, due, older_steps, steps)
        brain, spikes = treatment.advance(self.brain, brain, steps, active=active, raster=raster)
        return brain, line[1:], spikes

    @full_precision
    def tick(
        self, brain: Any, fly: FlyState, world: World, steering: Steering, active: Active
    ) -> tuple[Any, FlyState, Any]:
        """Brain and body both live through the coming tick, so neither may know how it ends.

        The brain gets what is sensed as the tick begins. The body acts on the spikes of earlier
        ticks, or with a readout `by_step`, on each spike from its own step on.
        """
        control, tape, digest, readout = self.control, fly.tape, fly.digest, self.reflex.readout
        source = fly.still or fly
        seen, given = world.sense(source.world, source.pilot.body, source.pilot.felt, fly.tick)
        sensed = fly.world if fly.still else seen
        if tape is not None:
            tape, given = control.through(tape, fly.tick, given, active)
        raster = tape is not None or self.latency.motor_us > 0 or readout.by_step
        brain, sensory_line, spikes = self.think(brain, fly.sensory_line, given, active, raster)
        if tape is not None:
            digest = spikes.digest(digest)
        fired = fly.fired | (spikes.counts > 0) if self.census else fly.fired
        own = spikes.of(readout.neurons) if self.census else spikes
        motor_line, rates_hz = self._hear(fly, own)

        felt = world.feel(sensed, fly.pilot.felt)
        known_hz = rates_hz if readout.by_step else fly.rates_hz
        memory, intent, moved = self.reflex.react(fly.reflex, known_hz, felt, fly.intent, steering)
        intent = choose(jnp.asarray(control.connected), intent, fly.intent)
        moves = fly.moves + (moved & control.connected)
        if tap := self.pilot.tap:
            shown_hz = readout.shown(rates_hz)
            tap("loop", active, (world.shown(seen, fly.tick), given, own.counts, shown_hz, moves))
        noise_key = jax.random.fold_in(fly.key, fly.tick)
        pilot, motion = self.pilot.step(fly.pilot, intent, noise_key, active)
        fly = fly.replace(tape=None)  # too large to choose between two copies of
        after = fly.replace(
            tick=fly.tick + 1,
            sensory_line=sensory_line,
            motor_line=motor_line,
            strongest_input=jnp.maximum(fly.strongest_input, given),
            rates_hz=rates_hz,
            reflex=memory,
            moves=moves,
            intent=intent,
            pilot=pilot,
            fired=fired,
            digest=digest,
        )
        changed, pilot = world.step(sensed, after, motion)
        still = fly.still and fly.still.replace(world=seen).stepped(world, after, motion)
        after = after.replace(world=changed, pilot=pilot, still=still)
        return brain, choose(jnp.asarray(active), after, fly).replace(tape=tape), motion

    def _hear(self, fly: FlyState, spikes: Spikes) -> tuple[Array, Any]:
        """The new motor line, and the readout after the spikes that reach it in this tick."""
        readout, line, heard = self.reflex.readout, fly.motor_line, spikes.counts
        audible = ~jnp.asarray(self.treatment.traits.silenced)[readout.neurons]
        if self.latency.motor_us or readout.by_step:
            steps = self.pilot.tick_steps
            heard, line = jnp.split(jnp.concatenate([line, spikes.by_step(steps)]), [steps])
            heard = heard if readout.by_step else heard.sum(axis=0)
        heard = heard * jnp.broadcast_to(audible, heard.shape)
        return line, readout.update(fly.rates_hz, heard, self.tick_s)

    @full_precision
    def live(
        self,
        world: World,
        start: Any,
        intent: Any,
        record: Record,
        watch: Watch[Record],
        key: PRNGKeyArray,
        active: Bool[Array, ""],
        steering: Steering | None = None,
        beat_every: int = 0,
    ) -> tuple[FlyState, Record]:
        """Tick until `watch(record, before, after, motion)` says that the trial is over.

        Call it under `vmap(axis_name=BATCH_AXIS)`. It gives a `pulse` every `beat_every` ticks.
        """

        def advance(carry: tuple, active: Array) -> tuple[tuple, Array]:
            brain, fly, record = carry
            brain, after, motion = self.tick(brain, fly, world, steering or Steering(), active)
            updated, over = watch(record, fly, after, motion)
            return (brain, after, choose(active, updated, record)), over

        first = *self.init(world, start, intent, key), record
        _, fly, record = while_any(advance, first, active, beat_every)
        return fly, record

    def run(
        self,
        start: PilotState,
        intent: Intent,
        sight_at: Callable[[Float[Array, ""]], Sight],
        record: Record,
        watch: Watch[Record],
        key: PRNGKeyArray,
        active: Bool[Array, ""],
        steering: Steering | None = None,
    ) -> tuple[FlyState, Record]:
        """`live`, in a world of one object that the eye sees."""
        world = Looming(self.senses, sight_at)
        return self.live(world, start, intent, record, watch, key, active, steering)
