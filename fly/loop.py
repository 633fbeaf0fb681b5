"""The closed loop. One tick: sense -> brain -> read out -> act -> physics."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt32

from fly import clock
from fly.body import BodyState, Motion
from fly.brain import LIF, Brain, BrainState, Interventions, Spikes
from fly.brain.treatments import Treatment, Treatments
from fly.connectome import Connectome
from fly.connectome.graph import Selector
from fly.controls import Control
from fly.latency import Latency
from fly.motor.pilot import Intent, Pilot, PilotState
from fly.motor.readout import Rates, Reflex, Steering
from fly.motor.skill import Active
from fly.senses.looming import Eye, EyeConfig, Input, Sight
from fly.trees import choose, while_any

Record = TypeVar("Record")


class FlyState(struct.PyTreeNode):
    """All of a fly but its brain, whose state must never be copied."""

    tick: Int[Array, ""]
    first_body: BodyState
    size_rad: Float[Array, ""]  # of the object, when the eye last looked
    sensory_line: Array  # input on its way to the brain
    motor_line: Array  # spikes on their way to the readout
    rates_hz: Rates
    reflex: Any
    moves: Int[Array, ""]  # that the reflex has begun
    intent: Intent
    pilot: PilotState
    key: PRNGKeyArray
    fired: Bool[Array, " neuron"]  # so far; empty unless the loop takes a census
    tape: Array | None  # of the input, if its arm needs one
    digest: UInt32[Array, ""]  # with a tape: of the watched neurons' spikes and their steps

    @property
    def time_s(self) -> Float[Array, ""]:
        return self.tick * clock.TICK_S

    @property
    def body(self) -> BodyState:
        return self.pilot.motor.body


class Loop(struct.PyTreeNode):
    """What a batch of flies shares. The world reaches the motor side through `brain` alone."""

    eye: Eye
    brain: Brain
    reflex: Reflex
    pilot: Pilot
    treatment: Treatment  # the first of `treatments`, until a sweep gives a fly another
    control: Control  # intact, likewise
    eye_places: Int[Array, " seeing"]  # among the driven neurons
    treatments: Treatments = struct.field(pytree_node=False)
    neuron: LIF = struct.field(pytree_node=False)
    latency: Latency = struct.field(pytree_node=False)
    census: bool = struct.field(pytree_node=False)

    @classmethod
    def build(
        cls,
        connectome: Connectome,
        pilot: Pilot,
        reflex: Reflex,
        silence: Selector | None = None,
        neuron: LIF | None = None,
        eye: EyeConfig | None = None,
        interventions: Interventions | Sequence[Interventions] | None = None,
        census: bool = False,
        latency: Latency | None = None,
    ) -> "Loop":
        """The brain runs on the body's backend. A sweep runs each of several `interventions`.

        A `census` notes which neurons fire, at a cost for every neuron and tick.
        """
        sense, neuron = Eye.build(connectome, eye or EyeConfig()), neuron or LIF()
        if not isinstance(interventions, Sequence):
            interventions = [interventions or Interventions()]
        variants = [Interventions(silence) + each for each in interventions]
        treatments = Treatments(connectome, variants, np.asarray(sense.neurons))
        watched = None if census else np.asarray(reflex.readout.neurons)
        brain = treatments.make_brain(watched, neuron, pilot.motor.body.backend)
        places = jnp.asarray(np.searchsorted(treatments.driven, sense.neurons))
        first = jax.tree.map(jnp.asarray, treatments[0])
        fixed = treatments, neuron, latency or Latency(), census
        return cls(sense, brain, reflex, pilot, first, Control(), places, *fixed)

    def under(self, more: Interventions, census: bool = False) -> "Loop":
        """Built again, with `more` added to each of its interventions."""
        parts = self.treatments.unshuffled, self.pilot, self.reflex, None, self.neuron
        variants = [each + more for each in self.treatments.variants]
        return self.build(*parts, self.eye.config, variants, census or self.census, self.latency)

    def init(
        self, start: PilotState, intent: Intent, sight: Sight, key: PRNGKeyArray
    ) -> tuple[BrainState, FlyState]:
        """A fly whose brain is at rest."""
        brain_key, key = jax.random.split(key)
        if tap := self.pilot.motor.tap:
            tap("brain", True, jax.random.key_data(brain_key))
        body, readout = start.motor.body, self.reflex.readout
        fly = FlyState(
            tick=jnp.int32(0),
            first_body=body,
            size_rad=sight.size_rad(body.position_cm),
            sensory_line=self.latency.no_input(self.eye.shape),
            motor_line=self.latency.no_spikes(len(readout.neurons)),
            rates_hz=readout.init(),
            reflex=self.reflex.init(),
            moves=jnp.int32(0),
            intent=intent,
            pilot=start,
            key=key,
            fired=jnp.zeros(self.brain.size * self.census, bool),
            tape=jax.tree.map(jnp.asarray, self.control.tape),
            digest=jnp.uint32(0),
        )
        return self.treatment.init(self.brain, brain_key), fly

    def think(
        self, brain: BrainState, line: Array, input_hz: Input, active: Active, raster: bool
    ) -> tuple[BrainState, Array, Spikes]:
        """A tick of the brain, on the input that reaches it. Also gives the new sensory line."""
        line = jnp.concatenate([line, input_hz[None]])
        older_steps = self.latency.sensory_steps % clock.STEPS_PER_TICK
        due_hz = jax.vmap(self.eye.spread)(line[: 2 if older_steps else 1])
        treatment = self.treatment.with_input(self.eye_places, due_hz, older_steps)
        steps = clock.STEPS_PER_TICK
        brain, spikes = treatment.advance(self.brain, brain, steps, active=active, raster=raster)
        return brain, line[1:], spikes

    def tick(
        self, brain: BrainState, fly: FlyState, sight: Sight, steering: Steering, active: Active
    ) -> tuple[BrainState, FlyState, Motion]:
        """The brain lives through the tick that the eye has just seen; the body, the next one."""
        control, tape, digest = self.control, fly.tape, fly.digest
        seen_from = choose(jnp.asarray(control.open_loop), fly.first_body, fly.body)
        size_rad, input_hz = self.eye.look(fly.size_rad, sight, seen_from)
        if tape is not None:
            tape, input_hz = control.through(tape, fly.tick, input_hz, active)
        raster = tape is not None or self.latency.motor_us > 0
        brain, sensory_line, spikes = self.think(brain, fly.sensory_line, input_hz, active, raster)
        if tape is not None:
            digest = spikes.digest(digest)
        fired = fly.fired | (spikes.counts > 0) if self.census else fly.fired
        own = spikes.of(self.reflex.readout.neurons) if self.census else spikes
        motor_line, rates_hz = self._hear(fly, own)

        felt = fly.pilot.motor.sensed
        memory, intent, moved = self.reflex.react(fly.reflex, rates_hz, felt, fly.intent, steering)
        intent = choose(jnp.asarray(control.connected), intent, fly.intent)
        moves = fly.moves + (moved & control.connected)
        if tap := self.pilot.motor.tap:
            tap("loop", active, (sight, input_hz, own.counts, rates_hz, moves))
        noise_key = jax.random.fold_in(fly.key, fly.tick)
        pilot, motion = self.pilot.step(fly.pilot, intent, noise_key, active)
        fly = fly.replace(tape=None)  # too large to choose between two copies of
        after = fly.replace(
            tick=fly.tick + 1,
            size_rad=size_rad,
            sensory_line=sensory_line,
            motor_line=motor_line,
            rates_hz=rates_hz,
            reflex=memory,
            moves=moves,
            intent=intent,
            pilot=pilot,
            fired=fired,
            digest=digest,
        )
        return brain, choose(jnp.asarray(active), after, fly).replace(tape=tape), motion

    def _hear(self, fly: FlyState, spikes: Spikes) -> tuple[Array, Rates]:
        """The new motor line, and the readout after the spikes that reach it in this tick."""
        readout, line, counts = self.reflex.readout, fly.motor_line, spikes.counts
        if self.latency.motor_us:
            line = jnp.concatenate([line, spikes.by_step(clock.STEPS_PER_TICK)])
            counts, line = line[: clock.STEPS_PER_TICK].sum(axis=0), line[clock.STEPS_PER_TICK :]
        audible = ~jnp.asarray(self.treatment.traits.silenced)[readout.neurons]
        return line, readout.update(fly.rates_hz, counts * audible)

    def run(
        self,
        start: PilotState,
        intent: Intent,
        sight_at: Callable[[Float[Array, ""]], Sight],
        record: Record,
        watch: Callable[[Record, FlyState, FlyState, Motion], tuple[Record, Bool[Array, ""]]],
        key: PRNGKeyArray,
        active: Bool[Array, ""],
        steering: Steering | None = None,
    ) -> tuple[FlyState, Record]:
        """Tick until `watch(record, before, after, motion)` says that the trial is over.

        Call it under `vmap(axis_name=BATCH_AXIS)`.
        """

        def advance(carry: tuple, active: Array) -> tuple[tuple, Array]:
            brain, fly, record = carry
            sight = sight_at(fly.time_s)
            brain, after, motion = self.tick(brain, fly, sight, steering or Steering(), active)
            updated, over = watch(record, fly, after, motion)
            return (brain, after, choose(active, updated, record)), over

        first = *self.init(start, intent, sight_at(jnp.float32(0)), key), record
        _, fly, record = while_any(advance, first, active)
        return fly, record
